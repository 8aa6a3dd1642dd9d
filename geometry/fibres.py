"""Random straight fibres in a cell that repeats. Lengths are in units of the image's first edge."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scalebridge.geometry.image import VoxelImage
from scalebridge.solvers.kernels.compiled import inlined, kernel


def random_directions(rng: np.random.Generator, count: int, axis: int, spread: float) -> np.ndarray:
    """(count, 3) unit vectors, half of them within `spread` degrees of the axis: normal vectors, stretched along it."""
    stretch = np.full(3, np.sin(np.radians(spread)) / np.sqrt(3))
    stretch[axis] = np.cos(np.radians(spread))
    vectors = rng.standard_normal((count, 3)) * stretch
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def mean_count(porosity: float, radii: tuple[float, float], length: float, box: tuple[float, ...]) -> float:
    """Of the overlapping fibres that leave this porosity on average, if none runs into itself."""
    share = np.pi * np.mean(np.linspace(*radii, 1001) ** 2) * length / np.prod(box)
    return float(np.log(porosity) / np.log1p(-min(share, 0.9)))


def own_share(directions: np.ndarray, radius: float, length: float, box: tuple[float, ...]) -> float:
    """The mean share of such a fibre's volume that is left, when it wraps around the box and runs into itself."""
    rng, count = np.random.default_rng(0), len(directions)
    across = np.cross(directions, rng.standard_normal((count, 3)))
    across *= radius * np.sqrt(rng.random((count, 1))) / np.linalg.norm(across, axis=1, keepdims=True)
    points = across + directions * length * (rng.random((count, 1)) - 0.5)
    return float(np.mean(1 / _copies_inside(points, directions, np.array(box), radius, length / 2)))


@dataclass(frozen=True, eq=False)
class FibreCell:
    """Cylinders, which may overlap. As voxels they are phase 0, and the space between them is phase 1."""

    centres: np.ndarray
    directions: np.ndarray
    radii: np.ndarray
    length: float
    shape: tuple[int, ...]

    def voxels(self) -> VoxelImage:
        pores, edge = np.ones(self.shape, bool), self.shape[0]
        _carve(pores, self.centres * edge - 0.5, self.directions, self.radii * edge, self.length * edge / 2)
        return VoxelImage.binary(pores)


@inlined
def _is_inside(x: float, y: float, z: float, direction: Any, radius: float, half: float) -> bool:
    along = x * direction[0] + y * direction[1] + z * direction[2]
    return abs(along) <= half and x * x + y * y + z * z - along * along <= radius * radius


@kernel
def _carve(pores: np.ndarray, centres: np.ndarray, directions: np.ndarray, radii: np.ndarray, half: float) -> None:
    """Layer by layer along each fibre's nearest axis. Lengths are in voxels, from the first voxel's centre."""
    place = np.empty(3, np.int64)
    for fibre in range(len(radii)):
        centre, direction, radius = centres[fibre], directions[fibre], radii[fibre]
        a = int(np.argmax(np.abs(direction)))
        b, c = (a + 1) % 3, (a + 2) % 3
        turned = direction[a], direction[b], direction[c]
        reach, width = half * abs(direction[a]) + radius, radius / abs(direction[a])
        for i in range(int(np.ceil(centre[a] - reach)), int(np.floor(centre[a] + reach)) + 1):
            x = i - centre[a]
            middle_b, middle_c = (
                centre[b] + x * direction[b] / direction[a],
                centre[c] + x * direction[c] / direction[a],
            )
            for j in range(int(np.ceil(middle_b - width)), int(np.floor(middle_b + width)) + 1):
                for k in range(int(np.ceil(middle_c - width)), int(np.floor(middle_c + width)) + 1):
                    if _is_inside(x, j - centre[b], k - centre[c], turned, radius, half):
                        place[a], place[b], place[c] = i % pores.shape[a], j % pores.shape[b], k % pores.shape[c]
                        pores[place[0], place[1], place[2]] = False


@kernel
def _copies_inside(
    points: np.ndarray, directions: np.ndarray, box: np.ndarray, radius: float, half: float
) -> np.ndarray:
    """How many periodic copies of each point lie in its own fibre, which is centred on the origin."""
    copies = np.zeros(len(points))
    for fibre in range(len(points)):
        point, direction = points[fibre], directions[fibre]
        reach = half * np.abs(direction) + radius
        low, high = np.ceil((-reach - point) / box), np.floor((reach - point) / box)
        for i in range(int(low[0]), int(high[0]) + 1):
            for j in range(int(low[1]), int(high[1]) + 1):
                for k in range(int(low[2]), int(high[2]) + 1):
                    x, y, z = point[0] + i * box[0], point[1] + j * box[1], point[2] + k * box[2]
                    copies[fibre] += _is_inside(x, y, z, direction, radius, half)
    return np.maximum(copies, 1)
