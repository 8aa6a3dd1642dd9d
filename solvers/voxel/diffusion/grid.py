"""An image's conductances, laid out for the kernels."""

from copy import copy
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.padding import Padding
from scalebridge.geometry.pieces import Contacts, contacts, find_pieces
from scalebridge.names import Boundary
from scalebridge.solvers.kernels.compiled import kernel
from scalebridge.solvers.kernels.crew import ALONE, Crew
from scalebridge.solvers.linear.multigrid.cg import LARGEST_CONTRAST_ESTIMATED
from scalebridge.solvers.linear.multigrid.cycle import BLOCK

# Neighbours whose permeabilities differ by more than this never share a piece.
_SIMILAR = 4.0
# The outer face is half a voxel away, a ghost cell's centre a whole one. A periodic face joins two real cells.
END_FACTORS = {"closed": 0, "sealed": 2, "brownian": 1, "periodic": -1}


def permeable_of(permeabilities: tuple[float, ...]) -> list[float]:
    return [value for value in permeabilities if value] or [1.0]


def contrast_of(permeabilities: tuple[float, ...]) -> float:
    return max(permeable_of(permeabilities)) / min(permeable_of(permeabilities))


class _Phases(NamedTuple):
    values: np.ndarray
    """The distinct relative permeabilities, from 0 up."""
    renumbered: np.ndarray | None
    """Each label's place among them, unless that is its own number."""
    between: np.ndarray
    """The conductance of a face between two of them, as the kernels take it."""
    exact_between: np.ndarray
    similar: np.ndarray


class Grid(Padding):
    """Permeabilities are in units of the largest, lengths in units of the shortest voxel edge."""

    def __init__(
        self,
        image: VoxelImage,
        permeabilities: tuple[float, ...],
        boundary: Boundary,
        crew: Crew = ALONE,
        whole_vectors: bool = False,
    ) -> None:
        super().__init__(image.shape, whole_vectors)
        self.boundary, self.volume, self.crew = boundary, image.count, crew
        self.unit_length = min(image.edges)
        self.edges = tuple(edge / self.unit_length for edge in image.edges)
        self.weights = tuple(edge**-2 for edge in self.edges)
        # Blocks are shorter along axes with long voxel edges, which couple weakly.
        self.block = tuple(max(round(BLOCK / edge), 1) for edge in self.edges)
        self._conduct(image, permeabilities)

    def _conduct(self, image: VoxelImage, permeabilities: tuple[float, ...]) -> None:
        self.unit_permeability = max(permeabilities) or 1.0
        self.values, renumbered, self.between, self.exact_between, similar = _phases(permeabilities)
        self.phase = self.flat(image.labels, np.uint8, self.crew)
        if renumbered is not None:
            self.crew.share(self.shape[0], _renumber, renumbered, self.view(self.phase)[self.inside])
        if image.mask is not None:
            self.view(self.phase)[self.inside] *= image.mask

        binary = len(self.values) <= 2
        self.faces = np.zeros((self.ndim, self.size), self.between.dtype)
        """faces[a, i] joins cell i to the one before it along axis a."""
        self.crew.share(self.size, self._set_faces, binary)
        self.pieces = find_pieces(self.phase, similar, self.box(self.block), self.crew)
        self.inner_edges = self._inner_edges(binary)
        """Between the pieces, for each axis: those that no boundary condition changes."""

    def _set_faces(self, binary: bool, start: int, stop: int) -> None:
        for faces, stride in zip(self.faces, self.strides, strict=True):
            low = min(max(start, stride), stop)
            own, before = self.phase[low:stop], self.phase[:-stride][low - stride :][: stop - low]
            if binary:
                np.bitwise_and(own, before, out=faces[low:stop])
            else:
                _look_up(self.between, own, before, faces[low:stop])

    def with_faces(self, faces: np.ndarray, regions: np.ndarray) -> Self:
        """With other conductances on the open faces, and pieces that each lie in one of the `regions`, 1 to 255."""
        grid = copy(self)
        grid.faces, grid.pieces = faces, find_pieces(regions, np.eye(256, dtype=bool), self.box(self.block), self.crew)
        grid.inner_edges = grid._inner_edges(False)
        return grid

    def _inner_edges(self, whole_blocks: bool) -> list[Contacts]:
        edges = []
        for axis, weight in enumerate(self.weights):
            pairs, sums = contacts(
                self.pieces, self.faces[axis], self.box(self.block), self.of_three(axis), whole_blocks, self.crew
            )
            edges.append(Contacts(pairs, sums * weight))
        return edges

    @property
    def weakest(self) -> float:
        """No open face conducts less."""
        return float(self.values[1] * min(self.weights))

    @property
    def contrast(self) -> float:
        return 1 / self.weakest

    @property
    def contrasting(self) -> bool:
        """Whether its faces differ so much that every back end must prove its error."""
        return self.contrast > LARGEST_CONTRAST_ESTIMATED

    @property
    def rounding(self) -> float:
        """The relative error of the faces' conductances."""
        return 2.0**-24 if self.faces.dtype == np.float32 else 0.0

    def end_conductances(self, axis: int, cells: np.ndarray) -> np.ndarray:
        """Without rounding, from cells at an end of the axis to its fixed pressure."""
        return self.weights[axis] * END_FACTORS[self.boundary] * self.values[self.phase[cells]]

    def set_ends(self, axis: int, condition: str) -> tuple[np.ndarray, np.ndarray]:
        """Give both ends of an axis their faces; return the cells there that have one.

        `condition` is `closed`, `periodic`, or the boundary whose fixed pressure applies.
        """
        layer, stride, factor = self.first_layer(axis), self.strides[axis], END_FACTORS[condition]
        return _set_ends(
            self.faces[axis], self.phase, layer, stride, self.shape[axis], self.between, self.values, factor
        )


@lru_cache(maxsize=16)
def _phases(permeabilities: tuple[float, ...]) -> _Phases:
    relative = np.array(permeabilities) / (max(permeabilities) or 1.0)
    values = np.union1d([0.0], relative)
    renumbered = None if np.array_equal(relative, values) else np.searchsorted(values, relative).astype(np.uint8)
    total = np.add.outer(values, values)
    between = 2 * np.outer(values, values) / np.where(total > 0, total, 1)
    similar = (values[:, None] <= _SIMILAR * values) & (values <= _SIMILAR * values[:, None])
    # With one permeable phase a face's conductance is 0, 1 or, on the boundary, 2: a byte is enough.
    return _Phases(values, renumbered, between.astype(np.uint8 if len(values) <= 2 else np.float32), between, similar)


def _renumber(numbers: np.ndarray, labels: np.ndarray, start: int, stop: int) -> None:
    labels[start:stop] = numbers[labels[start:stop]]


@kernel
def _set_ends(
    faces: np.ndarray,
    phase: np.ndarray,
    layer: np.ndarray,
    stride: int,
    length: int,
    between: np.ndarray,
    values: np.ndarray,
    factor: int,
) -> tuple[np.ndarray, np.ndarray]:
    lows, highs = np.empty_like(layer), np.empty_like(layer)
    open_low = open_high = 0
    for low in layer:
        high = low + (length - 1) * stride
        if factor < 0:
            faces[low] = faces[high + stride] = between[phase[low], phase[high]]
        else:
            faces[low], faces[high + stride] = factor * values[phase[low]], factor * values[phase[high]]
        lows[open_low], highs[open_high] = low, high
        open_low += faces[low] > 0
        open_high += faces[high + stride] > 0
    return lows[:open_low], highs[:open_high]


@kernel
def _look_up(table: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(out)):
        out[index] = table[rows[index], columns[index]]
