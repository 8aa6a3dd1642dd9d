"""Random discs and spheres, and their images. Lengths are in units of the image's first edge."""

import itertools
from dataclasses import dataclass

import numpy as np

from scalebridge.geometry.bodies import Bodies
from scalebridge.geometry.coverage import Coverage, covered
from scalebridge.geometry.image import VoxelImage


@dataclass(frozen=True, eq=False)
class Obstacles:
    """Discs or spheres, which may overlap."""

    centres: np.ndarray
    radii: np.ndarray
    wrapped: bool = True
    """Whether what sticks out on one side comes in on the other."""

    @classmethod
    def random(
        cls,
        rng: np.random.Generator,
        count: int,
        radii: tuple[float, float],
        box: tuple[float, ...],
        wrapped: bool = True,
    ) -> Obstacles:
        return cls(rng.random((count, len(box))) * box, rng.uniform(*radii, count), wrapped)

    @classmethod
    def nested(
        cls, rng: np.random.Generator, count: int, radii: tuple[float, float], box: tuple[float, ...], wrapped: bool
    ) -> Obstacles:
        """As random, but a larger count only adds to those of a smaller one."""
        numbers = rng.random((count, len(box) + 1))
        return cls(numbers[:, 1:] * box, np.interp(numbers[:, 0], (0, 1), radii), wrapped)

    def distance(self, points: np.ndarray) -> np.ndarray:
        """For points (n, d) of the unit cell, the distance to the nearest obstacle's surface; negative inside."""
        nearest = np.full(len(points), np.inf)
        for centre, radius in zip(self.centres, self.radii, strict=True):
            offsets = points - centre
            offsets -= np.round(offsets) * self.wrapped
            nearest = np.minimum(nearest, np.linalg.norm(offsets, axis=1) - radius)
        return nearest

    def rotated(self, degrees: float) -> Obstacles:
        """The unit square's view of the pattern, turned about its centre."""
        shifts = np.array(list(itertools.product((-1, 0, 1) if self.wrapped else (0,), repeat=2)))
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        centres = ((self.centres + shifts[:, None] - 0.5) @ np.array([[cos, sin], [-sin, cos]]) + 0.5).reshape(-1, 2)
        return Obstacles(centres, np.tile(self.radii, len(shifts)), wrapped=False)

    def pores(self, shape: tuple[int, ...]) -> np.ndarray:
        """True where a voxel's centre is outside all obstacles."""
        pores = np.ones(shape, bool)
        for centre, radius in zip(
            (self.centres * shape[0] - 0.5).tolist(), (self.radii * shape[0]).tolist(), strict=True
        ):
            pieces = [self._pieces(position, radius, length) for position, length in zip(centre, shape, strict=True)]
            for piece in itertools.product(*pieces):
                squared = piece[0][1]
                for _, along in piece[1:]:
                    squared = squared[..., None] + along
                pores[tuple(window for window, _ in piece)] &= squared > radius**2
        return pores

    def _pieces(self, position: float, radius: float, length: int) -> list[tuple[slice, np.ndarray]]:
        """Along one axis, each stretch of voxels that an obstacle or its copy reaches, and their squared distances."""
        pieces = []
        for shifted in (position, position - length, position + length) if self.wrapped else (position,):
            low, high = max(int(shifted - radius), 0), min(int(shifted + radius + 1), length)
            if low < high:
                pieces.append((slice(low, high), (np.arange(low, high) - shifted) ** 2))
        return pieces


@dataclass(frozen=True, eq=False)
class ObstacleCell:
    """A specimen as shapes. As voxels, the obstacles are phase 0 and the space between them is phase 1."""

    obstacles: Obstacles
    shape: tuple[int, ...]

    def voxels(self) -> VoxelImage:
        return VoxelImage.binary(self.obstacles.pores(self.shape))

    def bodies(self) -> Bodies:
        obstacles, edge = self.obstacles, self.shape[0]
        centres, directions = np.zeros((2, len(obstacles.radii), 3))
        centres[:, : len(self.shape)] = obstacles.centres * edge - 0.5
        return Bodies(centres, directions, obstacles.radii * edge, np.finfo(np.float32).max.item(), obstacles.wrapped)


@dataclass(frozen=True, eq=False)
class PoreCell:
    """The same with its phases exchanged: the obstacles are pores, phase 1, in a solid."""

    obstacles: Obstacles
    shape: tuple[int, ...]

    def voxels(self) -> VoxelImage:
        return VoxelImage.binary(~self.obstacles.pores(self.shape))

    def coverage(self) -> Coverage:
        pores, edge = self.obstacles, self.shape[0]
        return Coverage(covered(pores.centres * edge, pores.radii * edge, self.shape, pores.wrapped, True)[None])


def box_of(shape: tuple[int, ...]) -> tuple[float, ...]:
    return tuple(length / shape[0] for length in shape)


def count_to_cover(share: float, radii: tuple[float, float], box: tuple[float, ...]) -> tuple[int, float]:
    """How many random obstacles cover this share of a box on average, and a factor near 1 on their radii for that."""
    dimensions = len(box)
    volumes = (np.pi if dimensions == 2 else 4 / 3 * np.pi) * np.linspace(*radii, 1001) ** dimensions / np.prod(box)
    count = max(round(np.log1p(-share) / np.log1p(-min(volumes.mean(), 0.9))), 1)
    return count, float((-np.expm1(np.log1p(-share) / count) / volumes.mean()) ** (1 / dimensions))
