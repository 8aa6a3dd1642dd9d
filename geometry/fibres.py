"""Random straight fibres in a cell that repeats. Lengths are in units of the image's first edge."""

from dataclasses import dataclass

import numpy as np

from scalebridge.geometry.image import VoxelImage
from scalebridge.solvers.kernels.compiled import kernel


def random_directions(rng: np.random.Generator, count: int, axis: int, spread: float) -> np.ndarray:
    """(count, 3) unit vectors, half of them within `spread` degrees of the axis: normal vectors, stretched along it."""
    stretch = np.full(3, np.sin(np.radians(spread)) / np.sqrt(3))
    stretch[axis] = np.cos(np.radians(spread))
    vectors = rng.standard_normal((count, 3)) * stretch
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def mean_count(porosity: float, radii: tuple[float, float], length: float, box: tuple[float, ...]) -> float:
    """Of the overlapping fibres that leave this porosity on average."""
    share = np.pi * np.mean(np.linspace(*radii, 1001) ** 2) * length / np.prod(box)
    return float(np.log(porosity) / np.log1p(-min(share, 0.9)))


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


@kernel
def _carve(pores: np.ndarray, centres: np.ndarray, directions: np.ndarray, radii: np.ndarray, half: float) -> None:
    """Layer by layer along each fibre's nearest axis. Lengths are in voxels, from the first voxel's centre."""
    place = np.empty(3, np.int64)
    for fibre in range(len(radii)):
        centre, direction, radius = centres[fibre], directions[fibre], radii[fibre]
        a = int(np.argmax(np.abs(direction)))
        b, c = (a + 1) % 3, (a + 2) % 3
        reach, width = half * abs(direction[a]) + radius, radius / abs(direction[a])
        for i in range(int(np.ceil(centre[a] - reach)), int(np.floor(centre[a] + reach)) + 1):
            x = i - centre[a]
            middle_b, middle_c = (
                centre[b] + x * direction[b] / direction[a],
                centre[c] + x * direction[c] / direction[a],
            )
            for j in range(int(np.ceil(middle_b - width)), int(np.floor(middle_b + width)) + 1):
                for k in range(int(np.ceil(middle_c - width)), int(np.floor(middle_c + width)) + 1):
                    y, z = j - centre[b], k - centre[c]
                    along = x * direction[a] + y * direction[b] + z * direction[c]
                    if abs(along) <= half and x * x + y * y + z * z - along * along <= radius * radius:
                        place[a], place[b], place[c] = i % pores.shape[a], j % pores.shape[b], k % pores.shape[c]
                        pores[place[0], place[1], place[2]] = False
