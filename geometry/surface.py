"""The area of the surfaces between phases, and the directions that they face.

Counting voxel faces would give a sphere half as much again. Lines along a unit vector u cross ∫|n·u| dS / V surfaces
for each length, so crossings in the grid's 13 directions (4 in 2-D) tell how the area is spread over the normals n.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from scalebridge.geometry.image import VoxelImage

_NORMALS = {2: 180, 3: 400}
# Of the many spreads that give the same crossings, the most even one is taken.
_EVENNESS = 3e-3
_VOXELS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Surfaces:
    normals: np.ndarray
    """(n, d) in array-axis order."""
    areas: np.ndarray
    """(n,) for each volume of the specimen, in the inverse of the voxel's unit."""

    @property
    def specific(self) -> float:
        return float(self.areas.sum())

    @property
    def fabric(self) -> np.ndarray:
        """(d, d) the mean of n nᵀ."""
        return (self.normals.T * self.areas) @ self.normals / (self.specific or 1)

    def crossings(self, directions: np.ndarray) -> np.ndarray:
        """For each length, along unit vectors (m, d)."""
        return np.abs(directions @ self.normals.T) @ self.areas


def surfaces_of(image: VoxelImage) -> Surfaces:
    from scipy.optimize import nnls

    dimensions = len(image.shape)
    steps = [step for step in product((-1, 0, 1), repeat=dimensions) if step > (0,) * dimensions]
    vectors = np.multiply(steps, image.edges)
    lengths = np.linalg.norm(vectors, axis=1)
    lines, crossings = vectors / lengths[:, None], np.array([_changes(image, step) for step in steps]) / lengths
    normals = np.vstack([np.eye(dimensions), _all_directions(dimensions)])
    scale, seen = crossings.max() or 1.0, np.abs(lines @ normals.T)
    areas, _ = nnls(
        np.vstack([seen, _EVENNESS * (np.eye(len(normals)) - 1 / len(normals))]),
        np.r_[crossings / scale, np.zeros(len(normals))],
    )
    return Surfaces(normals[areas > 0], scale * areas[areas > 0])


def _changes(image: VoxelImage, step: tuple[int, ...]) -> float:
    """The share of the specimen's voxels whose neighbour at this step is another phase. A single slice is extruded."""
    moves = np.multiply(step, np.greater(image.shape, 1))
    here, there = (
        tuple(map(slice, np.maximum(way * moves, 0), image.shape + np.minimum(way * moves, 0), strict=True))
        for way in (-1, 1)
    )
    first, second, changed, pairs = image.labels[here], image.labels[there], 0, 0
    depth = max(_VOXELS_AT_ONCE // first[0].size, 1)
    for slab in (slice(start, start + depth) for start in range(0, len(first), depth)):
        differs = first[slab] != second[slab]
        if image.mask is not None:
            differs = differs[image.mask[here][slab] & image.mask[there][slab]]
        changed, pairs = changed + int(np.count_nonzero(differs)), pairs + differs.size
    return changed / max(pairs, 1)


def _all_directions(dimensions: int) -> np.ndarray:
    """Evenly over half the circle, or along a golden spiral over half the sphere."""
    places = np.arange(_NORMALS[dimensions]) + 0.5
    if dimensions == 2:
        return np.column_stack([np.cos(np.pi * places / len(places)), np.sin(np.pi * places / len(places))])
    height, angle = places / len(places), np.pi * (3 - np.sqrt(5)) * places
    return np.column_stack([height, *np.sqrt(1 - height**2) * [np.cos(angle), np.sin(angle)]])
