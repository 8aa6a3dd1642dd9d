"""The open share of each face of a grid. With it as conductance a flow errs in second order, not in first."""

from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np

from scalebridge.geometry.bodies import Bodies
from scalebridge.geometry.image import VoxelImage, Voxelisable

STEPS = 64
# Of the lattice of points on a square face: no two share a row or a column, and all lie far apart.
_GENERATOR = 27


class Shapes(Voxelisable, Protocol):
    """A specimen of solid bodies, with phase 1 between them."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def bodies(self) -> Bodies: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class CutImage(VoxelImage):
    """Its labels are 1 where a voxel has any open face."""

    apertures: tuple[np.ndarray, ...]
    """For each axis, how many of the STEPS are open in each face normal to it: one more than voxels along it."""
    porosity: float

    def share(self, label: int) -> float:
        return self.porosity if label else 1 - self.porosity


def cut(specimen: Shapes, repeats: bool) -> CutImage:
    """If the specimen `repeats`, its first and last faces are one, which is open where both are."""
    bodies, shape = specimen.bodies(), specimen.shape
    labels, apertures, volume = np.zeros(shape, np.uint8), [], 0.0
    for axis, length in enumerate(shape):
        faces = (*shape[:axis], length + (not bodies.wrapped), *shape[axis + 1 :])
        closed = bodies.marks(faces, _face_points(len(shape), axis), np.uint64).swapaxes(0, axis)
        shares = np.empty((length + 1, *closed.shape[1:]), np.uint8)
        shares[: len(closed)], shares[-1] = np.bitwise_count(closed), np.bitwise_count(closed[length % len(closed)])
        np.subtract(STEPS, shares, out=shares)
        volume += int(shares[1:-1].sum(dtype=np.uint64)) + int(shares[::length].sum(dtype=np.uint64)) / 2
        if repeats and not bodies.wrapped:
            shares[::length] = STEPS - np.bitwise_count(closed[0] | closed[-1])
        labels |= (shares[1:] | shares[:-1]).swapaxes(0, axis)
        apertures.append(shares.swapaxes(0, axis))
    porosity = volume / (STEPS * labels.size * len(shape))
    return CutImage((labels > 0).view(np.uint8), apertures=tuple(apertures), porosity=porosity)


@cache
def _face_points(dimensions: int, axis: int) -> np.ndarray:
    """(STEPS, 3) on the face before a voxel, from that voxel's centre."""
    points, numbers = np.zeros((STEPS, 3)), np.arange(STEPS)
    points[:, axis] = -0.5
    for other, step in zip(sorted(set(range(dimensions)) - {axis}), (1, _GENERATOR), strict=False):
        points[:, other] = (numbers * step % STEPS + 0.5) / STEPS - 0.5
    return points
