"""Spheres that do not overlap, in a cube that repeats. No wall thins them out, and they pack densely."""

from typing import NamedTuple

import numpy as np

from scalebridge.geometry.coverage import Coverage, covered
from scalebridge.geometry.errors import GeometryError
from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.shapes import Obstacles
from scalebridge.solvers.kernels.compiled import inlined, kernel

_TRIES = 100
_MOST_SWEEPS, _SWEEPS_TO_GAIN = 2000, 40
# Spheres are pushed a little further than they must, or the pushing would never end.
_CLEARANCE = 1.01


class PeriodicCube(NamedTuple):
    """A specimen as shapes: spheres of the phases 1, 2, … in a matrix of phase 0. Lengths are in its edge."""

    phases: tuple[Obstacles, ...]
    shape: tuple[int, ...]
    """As voxels."""

    def voxels(self) -> VoxelImage:
        labels = np.zeros(self.shape, np.uint8)
        for label, spheres in enumerate(self.phases, start=1):
            labels[~spheres.pores(self.shape)] = label
        return VoxelImage(labels)

    def coverage(self) -> Coverage:
        edge = self.shape[0]
        shares = [covered(each.centres * edge, each.radii * edge, self.shape, True, False) for each in self.phases]
        return Coverage(np.array(shares))


def pack_periodically(radii: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Centres (n, 3) in the unit cube.

    From the largest down, each takes the first free place of some random ones. The few that find none take the least
    crowded, and then those that overlap push each other apart.
    """
    order = np.argsort(-radii, kind="stable")
    centres = np.empty((3, len(radii)), np.float32)
    sizes = radii[order].astype(np.float32)
    if not _pushed_apart(centres, sizes, _placed(centres, sizes, rng)):
        raise GeometryError(
            f"these spheres jam before they fill {4 / 3 * np.pi * (radii**3).sum():.3g} of the volume: "
            "lower the fraction, or widen the grading"
        )
    return centres.T[np.argsort(order)].astype(float)


@inlined
def _nearest(offset: np.float32) -> np.float32:
    return offset - np.rint(offset)


@inlined
def _overlaps(centres: np.ndarray, radii: np.ndarray, sphere: int, start: int, stop: int) -> int:
    count = 0
    x, y, z, radius = centres[0, sphere], centres[1, sphere], centres[2, sphere], radii[sphere]
    xs, ys, zs, others = centres[0, start:stop], centres[1, start:stop], centres[2, start:stop], radii[start:stop]
    for other in range(len(xs)):
        dx, dy, dz, reach = (
            _nearest(xs[other] - x),
            _nearest(ys[other] - y),
            _nearest(zs[other] - z),
            radius + others[other],
        )
        count += dx * dx + dy * dy + dz * dz < reach * reach
    return count


@kernel
def _placed(centres: np.ndarray, radii: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns which of them overlap another."""
    crowded = np.zeros(len(radii), np.bool_)
    for sphere in range(len(radii)):
        fewest, best = len(radii), centres[:, sphere].copy()
        for _ in range(_TRIES):
            for axis in range(3):
                centres[axis, sphere] = rng.random()
            count = 0
            for start in range(0, sphere, 256):
                count += _overlaps(centres, radii, sphere, start, min(start + 256, sphere))
                if count >= fewest:
                    break
            if count < fewest:
                fewest, best[:] = count, centres[:, sphere]
            if not fewest:
                break
        centres[:, sphere], crowded[sphere] = best, fewest > 0
    return crowded


@kernel
def _pushed_apart(centres: np.ndarray, radii: np.ndarray, moved: np.ndarray) -> bool:
    offset = np.empty(3, np.float32)
    pushed, before = 0.0, np.inf
    for sweep in range(1, _MOST_SWEEPS):
        if not moved.any():
            return True
        if sweep % _SWEEPS_TO_GAIN == 0:
            if pushed > 0.9 * before:
                return False
            pushed, before = 0.0, pushed
        for sphere in np.flatnonzero(moved):
            moved[sphere] = False
            for start in range(0, len(radii), 64):
                stop = min(start + 64, len(radii))
                if _overlaps(centres, radii, sphere, start, stop) == (start <= sphere < stop):
                    continue
                for other in range(start, stop):
                    if other == sphere or not _overlaps(centres, radii, sphere, other, other + 1):
                        continue
                    for axis in range(3):
                        offset[axis] = _nearest(centres[axis, other] - centres[axis, sphere])
                    distance = np.sqrt(offset[0] ** 2 + offset[1] ** 2 + offset[2] ** 2) + 1e-9
                    push = (radii[sphere] + radii[other]) * _CLEARANCE / distance - 1
                    pushed += push
                    # The smaller one gives way.
                    own = radii[other] ** 3 / (radii[sphere] ** 3 + radii[other] ** 3)
                    for axis in range(3):
                        centres[axis, sphere] = (centres[axis, sphere] - own * push * offset[axis]) % 1
                        centres[axis, other] = (centres[axis, other] + (1 - own) * push * offset[axis]) % 1
                    moved[sphere] = moved[other] = True
    return False
