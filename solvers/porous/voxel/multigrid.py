"""The tuned back end: flexible conjugate gradients, preconditioned by aggregation multigrid.

The pressure and its residual are kept in double precision and everything else, at moderate
contrast, in single. Sums run over fixed parts of the grid in a fixed order, so the result does not depend on
the number of threads.
"""

from functools import lru_cache

import numpy as np

from scalebridge.solvers.compiled import inlined, inner_kernel
from scalebridge.solvers.errors import NotConvergedError
from scalebridge.solvers.lanes import WIDTH
from scalebridge.solvers.porous.voxel import kcycle, stencils
from scalebridge.solvers.porous.voxel.clusters import clusters
from scalebridge.solvers.porous.voxel.graphs import build_hierarchy
from scalebridge.solvers.porous.voxel.system import System
from scalebridge.solvers.team import STOP, barrier, read, run_team, share

_MOST_ITERATIONS = 500
_LARGEST_CONTRAST_IN_SINGLE = 1e3
_CELLS_IN_A_PART = 2**15
_PARTS_FOR_A_THREAD = 3
# The estimate extrapolates the convergence so far, which tends to slow down: most of all at high contrast, where
# the errors within the better phase go first, and fast.
_SAFETY = 30.0
_SAFETY_AT_HIGH_CONTRAST = 300.0
_HIGH_CONTRAST = 10
# Relaxation of the half sweeps between the first (red) and the last (black), which are plain Gauss–Seidel.
_RELAXATIONS = (1.3, 1.3)


def _colours() -> np.ndarray:
    """Lane factors of the half sweeps before the coarse correction. Ranges start at even cells; red ones are odd."""
    factors = np.zeros((len(_RELAXATIONS) + 2, WIDTH), np.float32)
    for sweep, relaxation in enumerate((1, *_RELAXATIONS, 1)):
        factors[sweep, 1 - sweep % 2 :: 2] = relaxation
    return factors


_COLOURS = _colours()


def relax(system: System, tolerance: float, threads: int) -> tuple[float, float, int]:
    """Improve the pressure in place. Return the dissipation, its estimated relative error, and the iterations."""
    grid = system.grid
    pairs, sums = system.edges
    ground = np.bincount(grid.aggregate[system.fixed[:, 1]], system.fixed_conductances, len(grid.blocks))
    if grid.boundary == "periodic":
        # One weak tie for each cluster keeps rounding errors from running away along its constant mode.
        ground = (clusters(pairs, len(ground)) == np.arange(len(ground))) * grid.values[1] * min(grid.weights)
    if not system.flowing.all():
        carrying = system.flowing[pairs[:, 0]]
        pairs, sums = pairs[carrying], sums[carrying]
    graph = build_hierarchy(pairs, sums, ground * system.flowing.astype(float), grid.blocks)

    parts, slabs = _partition(grid.shape[0], grid.strides[0], grid.block[0])
    count = len(parts) - 1
    threads = max(min(threads, count // _PARTS_FOR_A_THREAD), 1)

    contrast = 1 / (grid.values[1] * min(grid.weights))
    precision = np.float32 if contrast <= _LARGEST_CONTRAST_IN_SINGLE else np.float64
    # Black cells have no residual after their half sweep, and are overwritten by the next, so the coarse level can
    # ignore them. That fails where an odd period puts two black cells side by side.
    step = 1 if ((system.ghosts[:, 0] ^ system.ghosts[:, 1]) & 1).any() else 2

    history = np.zeros(_MOST_ITERATIONS + 1)
    dissipation, error, iterations = run_team(
        threads,
        _iterate,
        (grid.faces.reshape(-1), system.active, grid.three(grid.strides, 0), grid.three(grid.weights, 0.0)),
        (parts, slabs, step, grid.aggregate, system.ghosts, system.fixed, system.fixed_conductances),
        graph,
        system.pressure,
        np.zeros((3, grid.size), precision),
        np.zeros((kcycle.ROWS, len(graph[-1]) + 1), precision),
        (
            np.zeros((len(graph[1]), 3)),
            np.zeros((count, 4, WIDTH)),
            np.zeros((threads, 4 * WIDTH), precision),
            history,
        ),
        _COLOURS,
        tolerance,
        _SAFETY if contrast < _HIGH_CONTRAST else _SAFETY_AT_HIGH_CONTRAST,
        interruptible=count > 1,
    )
    if not error <= tolerance:
        raise NotConvergedError(
            f"the flow solve along axis {system.axis} reached a relative error of {error:.1e}, not {tolerance:.1e}, "
            f"in {iterations} iterations: lower the contrast between the phases, or raise the tolerance"
        )
    return dissipation, error, iterations


@lru_cache(maxsize=16)
def _partition(planes: int, stride: int, block: int) -> tuple[np.ndarray, np.ndarray]:
    """Bounds of parts made of whole vectors, and of slabs that no aggregate crosses, so that sums need no locks."""
    first, last = stride + 1, (planes + 1) * stride
    count = max((last - first) // _CELLS_IN_A_PART, 1)
    parts = first + -(-(last - first) // WIDTH) * np.arange(count + 1) // count * WIDTH
    return parts, (np.minimum(np.arange(0, planes + block, block), planes) + 1) * stride


@inner_kernel
def _mirror(team: np.ndarray, rank: int, ghosts: np.ndarray, z: np.ndarray) -> None:
    """Wait for the pass before, and bring the periodic ghost cells up to date."""
    barrier(team)
    if len(ghosts):
        low, high = share(team, rank, len(ghosts))
        for ghost in range(low, high):
            z[np.uint64(ghosts[ghost, 0])] = z[np.uint64(ghosts[ghost, 1])]
        barrier(team)


@inlined
def _total(partial: np.ndarray, slot: int) -> float:
    total = 0.0
    for part in range(len(partial)):
        for lane in range(WIDTH):
            total += partial[part, slot, lane]
    return total


@inlined
def _estimate(drops: np.ndarray, done: int) -> float:
    """Each iteration lowers the dissipation by a known amount; sum the rest as a geometric series."""
    if done < 4:
        return np.inf
    ratio = max(drops[done] / drops[done - 1], drops[done - 1] / drops[done - 2])
    if ratio >= 1:
        ratio = (drops[done] / drops[done - 3]) ** (1 / 3)
    return drops[done] * ratio / (1 - ratio) if ratio < 1 else np.inf


@inner_kernel
def _iterate(
    team: np.ndarray,
    rank: int,
    stencil: tuple,
    layout: tuple,
    graph: tuple,
    x: np.ndarray,
    vectors: np.ndarray,
    coarse: np.ndarray,
    scratch: tuple,
    colours: np.ndarray,
    tolerance: float,
    safety: float,
) -> tuple[float, float, int]:
    parts, slabs, step, aggregate, ghosts, fixed, fixed_conductances = layout
    state, partial, lanes, drops = scratch
    r, z, p = vectors[0], vectors[1], vectors[2]
    first_part, last_part = share(team, rank, len(parts) - 1)
    first_slab, last_slab = share(team, rank, len(slabs) - 1)
    low, high = parts[first_part], parts[last_part]
    curvature, previous, done = 0.0, np.inf, 0
    while True:
        for part in range(first_part, last_part):
            stencils.residual(stencil, parts[part], parts[part + 1], x, r, z, colours[0], partial[part, 3])
        if rank == 0:
            # Only one thread looks, so that all decide alike.
            drops[0] = read(team, STOP)
            for node in range(graph[0][1]):
                coarse[kcycle.RIGHT_SIDE, node] = 0
        _mirror(team, rank, ghosts, z)
        dissipation = _total(partial, 3) / 2
        for face in range(len(fixed)):
            dissipation += fixed_conductances[face] * (x[fixed[face, 0]] - x[fixed[face, 1]]) ** 2 / 2
        # A step this small is rounding error: the start was exact.
        exact = done > 0 and drops[done] <= 1e-15 * dissipation
        error = 1e-15 if exact else safety * _estimate(drops, done) / dissipation
        if not dissipation <= previous * (1 + tolerance):
            return dissipation, np.inf, done
        if error <= tolerance or done == len(drops) - 1 or drops[0]:
            return dissipation, error, done
        previous = dissipation

        for sweep in range(1, len(colours)):
            stencils.smooth(stencil, low, high, r, z, colours[sweep])
            _mirror(team, rank, ghosts, z)
        stencils.restrict(
            stencil, slabs[first_slab], slabs[last_slab], step, r, z, aggregate, lanes[rank], coarse[kcycle.RIGHT_SIDE]
        )
        barrier(team)
        if rank == 0:
            kcycle.solve_coarse(graph, coarse, state)
        barrier(team)
        stencils.prolong(low, high, step, coarse[kcycle.SOLUTION], aggregate, z)
        _mirror(team, rank, ghosts, z)
        for sweep in range(len(colours) - 1, -1, -1):
            stencils.smooth(stencil, low, high, r, z, colours[sweep])
            _mirror(team, rank, ghosts, z)

        for part in range(first_part, last_part):
            stencils.products(stencil, parts[part], parts[part + 1], r, z, p, partial[part])
        barrier(team)
        coupling, along = -_total(partial, 1), _total(partial, 2)
        beta = -coupling / curvature if curvature > 0 else 0.0
        curvature = beta * coupling - _total(partial, 0)
        alpha = along / curvature if curvature > 0 else 0.0
        done += 1
        if rank == 0:
            drops[done] = alpha * along
        # The first and last threads also take the ghost planes.
        if rank == 0:
            for cell in range(low % WIDTH):
                p[cell] = z[cell] + p.dtype.type(beta) * p[cell]
                x[cell] += alpha * p[cell]
        start = low % WIDTH if rank == 0 else low
        stencils.advance(start, len(x) - WIDTH if last_part == len(parts) - 1 else high, alpha, beta, z, p, x)
        barrier(team)
