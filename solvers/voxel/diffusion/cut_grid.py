"""The conductances of known shapes: each face conducts with the share of it that is open."""

import numpy as np

from scalebridge.geometry.apertures import STEPS, CutImage
from scalebridge.geometry.pieces import find_pieces
from scalebridge.solvers.voxel.diffusion.grid import END_FACTORS, Grid

# A cell's code is odd, and has a further bit for each of a box's axes along which the face before it is open.
_CODES = np.arange(16)
_JOINS = (_CODES[:, None] >> np.arange(1, 4)[:, None, None] & _CODES & 1).astype(bool)


class CutGrid(Grid):
    """Conductances count the open steps of a face, so that they are exact in a byte."""

    def _conduct(self, image: CutImage, permeabilities: tuple[float, ...]) -> None:  # type: ignore[override]
        self.unit_permeability, self.values = permeabilities[1] / STEPS, np.array([0.0, STEPS])
        self.phase, self.faces = self.flat(image.labels, np.uint8), np.zeros((self.ndim, self.size), np.uint8)
        codes, self._ends = self.phase.copy(), []
        for axis, (faces, apertures) in enumerate(zip(self.faces, image.apertures, strict=True)):
            self.view(faces)[self.faces_along(axis, 1)] = apertures
            codes |= (faces > 0).view(np.uint8) * self.phase << self.of_three(axis) + 1
            self._ends.append([apertures.take(end, axis).ravel() for end in (0, -1)])
        self.pieces = find_pieces(codes, _JOINS, self.box(self.block))
        self.inner_edges = self._inner_edges(False)

    @property
    def contrast(self) -> float:
        return STEPS

    @property
    def weakest(self) -> float:
        return 1.0

    def set_ends(self, axis: int, condition: str) -> tuple[np.ndarray, np.ndarray]:
        low, stride, (first, last) = self.first_layer(axis), self.strides[axis], self._ends[axis]
        high, factor = low + (self.shape[axis] - 1) * stride, abs(END_FACTORS[condition])
        self.faces[axis][low], self.faces[axis][high + stride] = factor * first, factor * last
        return low[factor * first > 0], high[factor * last > 0]
