"""Random straight fibres in a cell that repeats. Lengths are in units of the image's first edge."""

from dataclasses import dataclass

import numpy as np

from scalebridge.geometry.bodies import Bodies, is_inside
from scalebridge.geometry.image import VoxelImage
from scalebridge.solvers.kernels.compiled import kernel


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

    def bodies(self) -> Bodies:
        edge = self.shape[0]
        return Bodies(self.centres * edge - 0.5, self.directions, self.radii * edge, self.length * edge / 2, True)

    def voxels(self) -> VoxelImage:
        return VoxelImage(1 - self.bodies().marks(self.shape, np.zeros((1, 3)), np.uint8))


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
                    copies[fibre] += is_inside(x, y, z, direction, radius, half)
    return np.maximum(copies, 1)
