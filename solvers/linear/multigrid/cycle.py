"""The preconditioner: red–black sweeps on the grid, around a K-cycle on the graphs of its connected pieces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from scalebridge.geometry.connectivity import clusters
from scalebridge.geometry.padding import Padding
from scalebridge.geometry.pieces import Contacts, Pieces, find_pieces
from scalebridge.solvers.kernels.compiled import inner_kernel
from scalebridge.solvers.kernels.crew import Crew
from scalebridge.solvers.kernels.lanes import WIDTH
from scalebridge.solvers.kernels.team import barrier, run_team, share
from scalebridge.solvers.kernels.wave import Wave, wave
from scalebridge.solvers.linear.multigrid import stencils
from scalebridge.solvers.linear.multigrid.hierarchy import Hierarchy, build_hierarchy
from scalebridge.solvers.linear.multigrid.kcycle import CoarseWork, coarse_work, solve_coarse
from scalebridge.solvers.linear.multigrid.stencils import Aggregates, Queue, Stencil

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

BLOCK = 4
# Of the half sweeps before the coarse correction. The first (red) and the last (black) are plain Gauss–Seidel.
RELAXATIONS = (1, 1.3, 1.3, 1)
LARGEST_CONTRAST_IN_SINGLE = 1e3
_LARGEST_CONTRAST_IN_A_SWEEP = 1e10
_CELLS_IN_A_PART, _CELLS_IN_A_LAYER = 2**15, 2**12
_PARTS_FOR_A_THREAD = 3
SMALLEST_CHUNK = 256


@dataclass(frozen=True)
class GridOperator:
    """A symmetric network of conductances on a padded grid, and the same network between its pieces."""

    padding: Padding
    stencil: Stencil
    ghosts: np.ndarray
    """(m, 2): periodic ghost cells, and the cells that they mirror."""
    pieces: Pieces
    block_planes: int
    edges: Contacts
    ground: np.ndarray
    """Each piece's conductance to cells that are not active."""
    contrast: float

    @classmethod
    def of(cls, active: np.ndarray, conductances: Sequence[np.ndarray], periodic: Sequence[int] = ()) -> Self:
        """For each axis, the conductances of the faces normal to it: one more than voxels along that axis.

        A face to a cell that is not `active`, or to the outside, ties a value to zero. Along a `periodic` axis the
        first face joins the two ends, and the last is not read.
        """
        padding = Padding(active.shape)
        cells, faces = padding.flat(active, np.uint8), np.zeros((padding.ndim, padding.size), np.float32)
        pieces = find_pieces(cells, np.eye(2, dtype=bool), padding.box((BLOCK,) * padding.ndim))
        ghosts, ends, weights = [np.empty((0, 2), np.int64)], [], []
        for axis, (own, stride) in enumerate(zip(faces, padding.strides, strict=True)):
            padding.view(own)[padding.faces_along(axis, 1)] = conductances[axis]
            number, low = pieces.number.copy(), padding.first_layer(axis)
            high = low + (active.shape[axis] - 1) * stride
            if axis in periodic:
                own[high + stride], number[low - stride] = 0, number[high]
            after = np.flatnonzero(own)
            ends.append(np.column_stack([number[after], number[after - stride]]))
            weights.append(own[after].astype(float))
            if axis in periodic:
                own[high + stride] = own[low]
                ghosts += [np.column_stack([low - stride, high]), np.column_stack([high + stride, low])]
        pairs, sums = np.concatenate(ends), np.concatenate(weights)
        joined, tied = (pairs >= 0).all(axis=1) & (pairs[:, 0] != pairs[:, 1]), (pairs >= 0).sum(axis=1) == 1
        edges = Contacts(pairs[joined], sums[joined])
        ground = np.bincount(pairs[tied].max(axis=1), sums[tied], len(pieces.sizes)).astype(float)
        stencil = Stencil.of(padding, faces, cells, (1.0,) * padding.ndim)
        ground = with_weak_ties(edges, ground, sums.min())
        return cls(padding, stencil, np.concatenate(ghosts), pieces, BLOCK, edges, ground, sums.max() / sums.min())

    @property
    def ignores_black(self) -> bool:
        """Black cells have no residual after their half sweep, and are overwritten by the next.

        That fails where an odd period puts two side by side, and where a sweep's rounding outweighs the weakest faces.
        """
        odd = np.count_nonzero((self.ghosts[:, 0] ^ self.ghosts[:, 1]) & 1)
        return not odd and self.contrast <= _LARGEST_CONTRAST_IN_A_SWEEP

    def of_red_cells(self, crew: Crew) -> Self:
        """Without the pieces' numbers that the cycle does not read."""
        assert self.ignores_black
        return replace(self, pieces=self.pieces._replace(number=crew.copy(self.pieces.number[1::2])))

    def aggregates(self) -> Aggregates:
        return Aggregates(self.pieces.number, 1 + self.ignores_black, int(len(self.pieces.number) < self.padding.size))


def with_weak_ties(edges: Contacts, ground: np.ndarray, weakest: float) -> np.ndarray:
    """One for each floating cluster, which keeps rounding errors from running away along its constant mode."""
    cluster = clusters(edges.pairs, len(ground))
    floating = (cluster == np.arange(len(ground))) & (np.bincount(cluster, ground, len(ground)) == 0)
    return ground + weakest * floating


class Layers(NamedTuple):
    """Ranges of whole vectors, and the order in which the stages of a leg take them."""

    bounds: np.ndarray
    first_ghost: np.ndarray
    """Of those that mirror each one's cells."""
    order: Wave


class Cycle(NamedTuple):
    """All that the kernel of one cycle needs."""

    stencil: Stencil
    ghosts: np.ndarray
    colours: np.ndarray
    """For each half sweep, the relaxation of the lanes that it updates."""
    parts: np.ndarray
    """Bounds of ranges made of whole vectors."""
    layers: Layers
    slabs: np.ndarray
    """Bounds of ranges that no piece crosses, so that sums need no locks."""
    aggregates: Aggregates
    queues: Queue
    """A row for each thread."""
    hierarchy: Hierarchy
    coarse: CoarseWork


class Multigrid:
    """z ≈ A⁻¹r. The K-cycle adapts to r, so this belongs in a flexible Krylov method. Threads change no bit."""

    def __init__(
        self, operator: GridOperator, threads: int = 1, double: bool = False, relaxations: Sequence[float] = RELAXATIONS
    ) -> None:
        self.padding = padding = operator.padding
        self.precision = np.float64 if double or operator.contrast > LARGEST_CONTRAST_IN_SINGLE else np.float32
        parts, slabs = _partition(padding.shape[0], padding.strides[0], operator.block_planes)
        self.threads = max(min(threads, (len(parts) - 1) // _PARTS_FOR_A_THREAD), 1)
        hierarchy = build_hierarchy(
            operator.edges, operator.ground, operator.pieces.blocks, SMALLEST_CHUNK, self.threads
        )
        queues = Queue(*(np.zeros((self.threads, stencils.QUEUE), each) for each in (self.precision, np.int32)))
        ghosts = operator.ghosts[np.argsort(operator.ghosts[:, 1], kind="stable")]
        self.cycle = Cycle(
            operator.stencil,
            ghosts,
            colours(tuple(relaxations)),
            parts,
            _layers(parts, padding.strides[0], ghosts, len(relaxations), self.threads),
            slabs,
            operator.aggregates(),
            queues,
            hierarchy,
            coarse_work(hierarchy, self.precision, self.threads),
        )

    def apply(self, r: np.ndarray, z: np.ndarray) -> None:
        """Both are flat and padded, in its precision."""
        z.fill(0)
        run_team(self.threads, run_cycle, self.cycle, 0, r, z, interruptible=False)

    def as_preconditioner(self) -> "LinearOperator":
        """For SciPy's solvers, on the active cells in C order."""
        from scipy.sparse.linalg import LinearOperator

        cells = np.flatnonzero(self.cycle.stencil.active)
        r, z = np.zeros((2, self.padding.size), self.precision)

        def apply(residual: np.ndarray) -> np.ndarray:
            r[cells] = residual.ravel()
            self.apply(r, z)
            return z[cells].astype(float)

        return LinearOperator((len(cells),) * 2, apply, dtype=float)


@cache
def colours(relaxations: tuple[float, ...]) -> np.ndarray:
    """Ranges start at even cells; red ones are odd."""
    lanes = [np.tile(np.roll([0, each], sweep), WIDTH // 2) for sweep, each in enumerate(relaxations)]
    return np.array(lanes, np.float32)


@lru_cache(maxsize=16)
def _partition(planes: int, stride: int, block: int) -> tuple[np.ndarray, np.ndarray]:
    first, last = stride + 1, (planes + 1) * stride
    slabs = (np.minimum(np.arange(0, planes + block, block), planes) + 1) * stride
    return _ranges(first, last, _CELLS_IN_A_PART), slabs


@lru_cache(maxsize=16)
def _ranges(first: int, last: int, cells: int) -> np.ndarray:
    count = max((last - first) // cells, 1)
    return first + -(-(last - first) // WIDTH) * np.arange(count + 1) // count * WIDTH


def _layers(parts: np.ndarray, plane: int, ghosts: np.ndarray, sweeps: int, threads: int) -> Layers:
    """A layer holds more than a plane, so that its cells' neighbours lie in the layers beside it."""
    stages = (sweeps + 1) * (2 if len(ghosts) else 1)
    bounds = _ranges(parts[0], parts[-1], max(plane + 2 * WIDTH, _CELLS_IN_A_LAYER))
    return Layers(bounds, np.searchsorted(ghosts[:, 1], bounds), wave(len(bounds) - 1, stages, threads))


@inner_kernel
def mirror(team: np.ndarray, rank: int, ghosts: np.ndarray, z: np.ndarray) -> None:
    """Wait for the pass before, and bring the periodic ghost cells up to date."""
    barrier(team)
    if len(ghosts):
        low, high = share(team, rank, len(ghosts))
        for ghost in range(low, high):
            z[np.uint64(ghosts[ghost, 0])] = z[np.uint64(ghosts[ghost, 1])]
        barrier(team)


@inner_kernel
def _leg(
    team: np.ndarray, rank: int, cycle: Cycle, rising: bool, first_sweep: int, r: np.ndarray, z: np.ndarray
) -> None:
    """The half sweeps before the coarse level; or, `rising`, its correction and the same sweeps backwards."""
    (bounds, first_ghost, (tasks, starts)), ghosts, sweeps = cycle.layers, cycle.ghosts, len(cycle.colours)
    for phase in range(len(starts)):
        for task in range(starts[phase, rank], starts[phase, rank + 1]):
            stage, layer = tasks[task, 0], tasks[task, 1]
            step, mirrors = (stage >> 1, stage & 1) if len(ghosts) else (stage, 0)
            if mirrors:
                for ghost in range(first_ghost[layer], first_ghost[layer + 1]):
                    z[np.uint64(ghosts[ghost, 0])] = z[np.uint64(ghosts[ghost, 1])]
            elif rising and step == 0:
                stencils.prolong(bounds[layer], bounds[layer + 1], cycle.coarse.solution, cycle.aggregates, z)
            elif rising or first_sweep <= step < sweeps:
                colour = cycle.colours[sweeps - step if rising else step]
                stencils.smooth(cycle.stencil, bounds[layer], bounds[layer + 1], r, z, colour)
        barrier(team)


@inner_kernel
def run_cycle(team: np.ndarray, rank: int, cycle: Cycle, first_sweep: int, r: np.ndarray, z: np.ndarray) -> None:
    """From z = 0; or, with a `first_sweep` of 1, from the red half sweep that the caller has already made."""
    coarse = cycle.coarse
    first_slab, last_slab = share(team, rank, len(cycle.slabs) - 1)
    for node in range(*share(team, rank, cycle.hierarchy.first[1])):
        coarse.right_side[node] = 0
    for rising in range(2):
        _leg(team, rank, cycle, rising == 1, first_sweep, r, z)
        if not rising:
            low, high = cycle.slabs[first_slab], cycle.slabs[last_slab]
            queue = Queue(cycle.queues.values[rank], cycle.queues.nodes[rank])
            stencils.restrict(cycle.stencil, low, high, r, z, cycle.aggregates, queue, coarse.right_side)
            barrier(team)
            solve_coarse(team, rank, cycle.hierarchy, coarse)
            barrier(team)
