"""The coarse-level solve: Notay's K-cycle, two flexible conjugate-gradient steps on a level around the next."""

from typing import Any, NamedTuple

import numpy as np

from scalebridge.solvers.kernels.compiled import inlined, inner_kernel
from scalebridge.solvers.kernels.team import barrier, share
from scalebridge.solvers.linear.multigrid.graphs import Graph
from scalebridge.solvers.linear.multigrid.hierarchy import Hierarchy

# Steps lie near 2. A far larger one comes from rounding error along a periodic problem's constant mode.
_LONGEST_STEP = 20.0
# So that no two threads' stacks share a cache line.
_SPACING = 8


class CoarseWork(NamedTuple):
    """Vectors over the nodes of all levels, and a zero after them."""

    right_side: np.ndarray
    solution: np.ndarray
    left_over: np.ndarray
    first_direction: np.ndarray
    product: np.ndarray
    sums: np.ndarray
    """For each pair of chunks."""
    stacks: np.ndarray
    """(threads, levels, 3): whether a level awaits its second step, and the curvature and length of its first."""


def coarse_work(hierarchy: Hierarchy, precision: type, threads: int) -> CoarseWork:
    vectors: np.ndarray = np.zeros((5, len(hierarchy.parents) + 1), precision)
    levels = len(hierarchy.twice)
    stacks = np.zeros((threads, levels + _SPACING, 3))
    return CoarseWork._make([*vectors, np.zeros((levels, hierarchy.pairs.max(initial=1), 3)), stacks])


class _Level(NamedTuple):
    """As one thread sees it."""

    first: int
    nodes: int
    pairs: int
    own_pairs: tuple[int, int]


@inlined
def _level(team: np.ndarray, rank: int, hierarchy: Hierarchy, level: int) -> _Level:
    first, pairs = hierarchy.first[level], hierarchy.pairs[level]
    return _Level(first, hierarchy.first[level + 1] - first, pairs, share(team, rank, pairs))


@inlined
def _chunks(level: _Level, start: int, stop: int) -> tuple[Any, Any]:
    """The range of their nodes."""
    first, nodes, count = level.first, level.nodes, 2 * level.pairs
    return np.uint64(first + nodes * start // count), np.uint64(first + nodes * stop // count)


@inlined
def _own(level: _Level) -> tuple[Any, Any]:
    return _chunks(level, 2 * level.own_pairs[0], 2 * level.own_pairs[1])


@inlined
def _meet(team: np.ndarray, level: _Level) -> None:
    """One thread has the levels of one pair to itself, and the others go on to wait for it."""
    if level.pairs > 1:
        barrier(team)


@inlined
def _pull(graph: Graph, values: np.ndarray, node: int) -> float:
    """Σ w (v_other − v) − ground v. Differences first, or a weak edge beside a strong one would round away."""
    own = values[node]
    total = -graph.ground[node] * own
    for edge in range(graph.starts[node], graph.starts[node + 1]):
        total += graph.weights[edge] * (values[graph.neighbours[edge]] - own)
    return total


@inner_kernel
def _descend(team: np.ndarray, rank: int, hierarchy: Hierarchy, work: CoarseWork, depth: int) -> None:
    """A forward sweep from zero; what it leaves is the next level's right side."""
    graph, b, z, level = hierarchy.graph, work.right_side, work.solution, _level(team, rank, hierarchy, depth)
    for node in range(*_own(level)):
        z[node] = 0
    for odd in range(2):
        _meet(team, level)
        for pair in range(*level.own_pairs):
            for node in range(*_chunks(level, 2 * pair + odd, 2 * pair + odd + 1)):
                z[node] = (b[node] + _pull(graph, z, node)) * hierarchy.inverse[node]
    if depth + 1 < len(hierarchy.twice):
        _meet(team, level)
        for node in range(*_own(level)):
            work.left_over[node] = b[node] + _pull(graph, z, node)
        _meet(team, level)
        for node in range(*_own(_level(team, rank, hierarchy, depth + 1))):
            b[node] = 0
            for child in range(hierarchy.first_child[node], hierarchy.first_child[node + np.uint64(1)]):
                b[node] += work.left_over[hierarchy.children[child]]


@inner_kernel
def _ascend(team: np.ndarray, rank: int, hierarchy: Hierarchy, work: CoarseWork, depth: int) -> None:
    """The next level's correction, and a backward sweep."""
    graph, b, z, level = hierarchy.graph, work.right_side, work.solution, _level(team, rank, hierarchy, depth)
    _meet(team, level)
    for node in range(*_own(level)):
        z[node] += z[hierarchy.parents[node]]
    for odd in range(1, -1, -1):
        _meet(team, level)
        for pair in range(*level.own_pairs):
            low, high = _chunks(level, 2 * pair + odd, 2 * pair + odd + 1)
            for step in range(high - low):
                back = high - np.uint64(1) - step
                z[back] += (b[back] + _pull(graph, z, back)) * hierarchy.inverse[back]


@inlined
def _products(team: np.ndarray, level: _Level, graph: Graph, work: CoarseWork, sums: np.ndarray) -> tuple[float, ...]:
    """Of the solution: with A times itself, with the right side, and with A times the solution before it."""
    b, z, q = work.right_side, work.solution, work.product
    _meet(team, level)
    for pair in range(*level.own_pairs):
        curvature = along = coupling = 0.0
        for node in range(*_chunks(level, 2 * pair, 2 * pair + 2)):
            product = -_pull(graph, z, node)
            curvature += np.float64(z[node]) * product
            along += np.float64(z[node]) * b[node]
            coupling += np.float64(z[node]) * q[node]
            q[node] = product
        sums[pair, 0], sums[pair, 1], sums[pair, 2] = curvature, along, coupling
    _meet(team, level)
    curvature = along = coupling = 0.0
    for pair in range(level.pairs):
        curvature, along, coupling = curvature + sums[pair, 0], along + sums[pair, 1], coupling + sums[pair, 2]
    return curvature, along, coupling


@inner_kernel
def _step(team: np.ndarray, rank: int, hierarchy: Hierarchy, work: CoarseWork, depth: int) -> bool:
    """One conjugate-gradient step along the level's solution. Says whether the level awaits a second."""
    b, z, v, q = work.right_side, work.solution, work.first_direction, work.product
    level, state = _level(team, rank, hierarchy, depth), work.stacks[rank, depth]
    curvature, along, coupling = _products(team, level, hierarchy.graph, work, work.sums[depth])
    second, first_curvature, first_length = state[0], state[1], state[2]
    length = along / curvature if abs(along) < _LONGEST_STEP * curvature else 1.0
    state[0], state[1], state[2] = hierarchy.twice[depth] and not second, curvature, length
    if second:
        conjugate = coupling / first_curvature if first_curvature > 0 else 0.0
        remaining = curvature - conjugate * coupling
        length = along / remaining if remaining > 1e-4 * curvature and abs(along) < _LONGEST_STEP * remaining else 0.0
        keep = first_length - conjugate * length
        for node in range(*_own(level)):
            z[node] = length * z[node] + keep * v[node]
    elif hierarchy.twice[depth]:
        for node in range(*_own(level)):
            v[node] = z[node]
            b[node] -= length * q[node]
    else:
        for node in range(*_own(level)):
            z[node] *= length
    return bool(state[0])


@inner_kernel
def solve_coarse(team: np.ndarray, rank: int, hierarchy: Hierarchy, work: CoarseWork) -> None:
    """Approximate the first level's solution for its right side. The team meets before and after it."""
    last, depth = len(hierarchy.twice) - 1, 0
    while depth >= 0:
        for deeper in range(depth, last + 1):
            _descend(team, rank, hierarchy, work, deeper)
        depth = last
        while depth >= 0:
            _ascend(team, rank, hierarchy, work, depth)
            if _step(team, rank, hierarchy, work, depth):
                break
            depth -= 1
