"""Geometric multigrid for one component of the velocity.

Every level has the same stencil, and knows the walls only as a drag. A wall is never further than a pore is wide, so
unlike the pressure's, this multigrid need not know what is connected.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from scalebridge.geometry.padding import Padding
from scalebridge.solvers.kernels.compiled import inner_kernel
from scalebridge.solvers.kernels.crew import ALONE, Crew
from scalebridge.solvers.kernels.lanes import WIDTH
from scalebridge.solvers.kernels.wave import wave
from scalebridge.solvers.voxel.stokes.stencil import NO_SOURCE, Layout, row_start, share_of
from scalebridge.solvers.voxel.stokes.sweeps import STAGES, Level, leg

_RELAXATION, _MOST_RELAXATION = 1.55, 1.15
# One closed face resists like a drag of this many weights, spread over its cell: the capacity of a point in a lattice.
_LARGEST_DRAG = 8.0
_HOLDING_DRAG = 0.5
_FACES_FOR_A_THREAD = 2**16
_NO_SUMS = np.empty((0, 2, WIDTH))


class ViscousCycle:
    """z ≈ A⁻¹r by one V-cycle. `r` must be 0 on closed faces and ghosts."""

    def __init__(self, layout: Layout, drag: np.ndarray, r: np.ndarray, crew: Crew) -> None:
        self.r, self.z, self._sums = r, np.zeros(len(r), r.dtype), np.zeros((layout.shape[0], 2, WIDTH))
        levels = [_level(layout, drag, r, self.z, self._sums)]
        # The level after the last only takes its residual.
        while len(levels) < 2 or _needs_coarser(levels[-2]):
            levels.append(_coarsened(levels[-1], crew if len(levels[-1].z) >= 2 * _FACES_FOR_A_THREAD else ALONE))
        down, up = ([_leg(*pair, rising, crew) for pair in pairwise(levels)] for rising in (False, True))
        self._passes = [each for own in [*down, *reversed(up)] for each in own]

    def run(self) -> tuple[float, float]:
        """Gives the best factor on z, and by how much that multiple lowers the energy."""
        for each in self._passes:
            each()
        along, curvature = self._sums.sum(axis=(0, 2)).tolist()
        factor = along / curvature if curvature > 0 else 0.0
        return factor, factor * along


def _needs_coarser(level: Level) -> bool:
    """Sweeps alone solve one cell, and cells that are all held by walls."""
    return any(level.halved) and level.drag.min() < _HOLDING_DRAG * sum(level.layout.weights)


def _leg(level: Level, coarse: Level, rising: bool, crew: Crew) -> list[Callable[[], object]]:
    # Only in a wave does one thread take both ends of an odd period, whose rows have the same colours.
    planes = level.layout.shape[0]
    threads = max(min(crew.size, len(level.z) // _FACES_FOR_A_THREAD, planes // (2 * STAGES)), 1)
    tasks, phases = wave(planes, STAGES, threads)
    if threads == 1:
        return [partial(leg, level, coarse, rising, tasks, phases[0], 0, 1)]
    return [partial(crew.share, threads, leg, level, coarse, rising, tasks, starts) for starts in phases]


def _level(layout: Layout, drag: np.ndarray, r: np.ndarray, z: np.ndarray, sums: np.ndarray = _NO_SUMS) -> Level:
    """Axes that couple weakly are left as they are, until the others have grown as coarse."""
    long = [weight * (length > 1) for weight, length in zip(layout.weights, layout.shape, strict=True)]
    halved = tuple(int(2 * weight > max(long)) for weight in long)
    # A row's faces move at once, and so must move less the more they hold each other.
    along_rows = layout.weights[2] / (sum(layout.weights) or 1)
    return Level(layout, drag, r, z, np.float32(min(_RELAXATION / (1 + along_rows), _MOST_RELAXATION)), halved, sums)


def _coarsened(level: Level, crew: Crew) -> Level:
    fine, axes = level.layout, (0, 1, 2) if level.layout.strides[1] else (0, 2)
    shape = tuple(-(-fine.shape[axis] >> level.halved[axis]) for axis in axes)
    sources = []
    for axis, length in zip(axes, shape, strict=True):
        low, high = fine.sources[2 * axis : 2 * axis + 2]
        wraps = (low, high) == (fine.shape[axis], 1) and fine.end_share == 1
        sources.append((low, high) if low == NO_SOURCE else (length, 1) if wraps else (1, length))
    padding = Padding(shape, whole_vectors=True)
    layout = Layout.of(padding, [fine.weights[axis] / 4 ** level.halved[axis] for axis in axes], sources)
    drag, (r, z) = np.full(padding.size, np.inf, np.float32), np.zeros((2, padding.size), np.float32)
    padding.view(drag)[padding.inside] = 0
    strongest = max(weight * halved for weight, halved in zip(fine.weights, level.halved, strict=True))
    crew.share(layout.shape[0], _gather_drag, level, np.float32(_LARGEST_DRAG * (strongest or 1)), layout, drag)
    return _level(layout, drag, r, z)


@inner_kernel
def _gather_drag(level: Level, largest: float, coarse: Layout, total: np.ndarray, start: int, stop: int) -> None:
    """The mean of each face's drag, in series with the `largest`, for these coarse planes."""
    layout, halved = level.layout, level.halved
    for plane in range(start << halved[0], min(stop << halved[0], layout.shape[0])):
        scale = largest * share_of(layout, plane) * np.float32(0.5 ** (halved[0] + halved[1] + halved[2]))
        for row in range(layout.shape[1]):
            drags = level.drag[row_start(layout, plane, row) :]
            means = total[row_start(coarse, plane >> halved[0], row >> halved[1]) :]
            for column in range(layout.shape[2]):
                means[np.uint64(column >> halved[2])] += scale / (np.float32(1) + largest / drags[column])
