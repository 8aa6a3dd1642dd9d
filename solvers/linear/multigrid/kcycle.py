"""The coarse-level solve: Notay's K-cycle, two flexible conjugate-gradient steps on a level around the next."""

from typing import Any, NamedTuple

import numpy as np

from scalebridge.solvers.kernels.compiled import inlined, inner_kernel
from scalebridge.solvers.linear.multigrid.hierarchy import Graph, Hierarchy

# Steps lie near 2. A far larger one comes from rounding error along a periodic problem's constant mode.
_LONGEST_STEP = 20.0


class CoarseWork(NamedTuple):
    """Vectors over the nodes of all levels, and a zero after them; then each level's state, for a call stack."""

    right_side: np.ndarray
    solution: np.ndarray
    first_direction: np.ndarray
    product: np.ndarray
    awaits_second: np.ndarray
    first_curvature: np.ndarray
    first_length: np.ndarray


def coarse_work(hierarchy: Hierarchy, precision: type) -> CoarseWork:
    nodes, levels = len(hierarchy.parents) + 1, len(hierarchy.twice)
    vectors: list[np.ndarray] = [np.zeros(nodes, precision) for _ in range(4)]
    return CoarseWork._make([*vectors, np.zeros(levels, bool), np.zeros(levels), np.zeros(levels)])


@inlined
def _pull(graph: Graph, values: np.ndarray, node: int) -> float:
    """Σ w (v_other − v) − ground v. Differences first, or a weak edge beside a strong one would round away."""
    own = values[node]
    total = -graph.ground[node] * own
    for edge in range(graph.starts[node], graph.starts[node + 1]):
        total += graph.weights[edge] * (values[graph.neighbours[edge]] - own)
    return total


@inlined
def _descend(hierarchy: Hierarchy, work: CoarseWork, level: int) -> None:
    """A forward sweep from zero; what it leaves is the next level's right side."""
    graph, inverse, parents, first, _ = hierarchy
    b, z = work.right_side, work.solution
    low, high = np.uint64(first[level]), np.uint64(first[level + 1])
    for node in range(low, high):
        z[node] = 0
    for node in range(low, high):
        z[node] = (b[node] + _pull(graph, z, node)) * inverse[node]
    if level + 2 < len(first):
        for node in range(first[level + 1], first[level + 2]):
            b[node] = 0
        for node in range(low, high):
            if parents[node] >= 0:
                b[parents[node]] += b[node] + _pull(graph, z, node)


@inlined
def _ascend(hierarchy: Hierarchy, work: CoarseWork, level: int) -> None:
    """The next level's correction, and a backward sweep."""
    graph, inverse, parents, first, _ = hierarchy
    b, z = work.right_side, work.solution
    low, high = np.uint64(first[level]), np.uint64(first[level + 1])
    for node in range(low, high):
        if parents[node] >= 0:
            z[node] += z[parents[node]]
    for step in range(high - low):
        back: Any = high - np.uint64(1) - step
        z[back] += (b[back] + _pull(graph, z, back)) * inverse[back]


@inlined
def _step(hierarchy: Hierarchy, work: CoarseWork, level: int) -> None:
    """One conjugate-gradient step along the level's solution, which either finishes it or awaits a second."""
    b, z, v, q = work.right_side, work.solution, work.first_direction, work.product
    low, high = np.uint64(hierarchy.first[level]), np.uint64(hierarchy.first[level + 1])
    second = work.awaits_second[level]
    curvature = along = coupling = 0.0
    for node in range(low, high):
        product = -_pull(hierarchy.graph, z, node)
        curvature += np.float64(z[node]) * product
        along += np.float64(z[node]) * b[node]
        if second:
            coupling += np.float64(z[node]) * q[node]
        q[node] = product
    work.awaits_second[level] = hierarchy.twice[level] and not second
    length = along / curvature if abs(along) < _LONGEST_STEP * curvature else 1.0
    if second:
        conjugate = coupling / work.first_curvature[level] if work.first_curvature[level] > 0 else 0.0
        remaining = curvature - conjugate * coupling
        length = along / remaining if remaining > 1e-4 * curvature and abs(along) < _LONGEST_STEP * remaining else 0.0
        keep = work.first_length[level] - conjugate * length
        for node in range(low, high):
            z[node] = length * z[node] + keep * v[node]
    elif hierarchy.twice[level]:
        work.first_curvature[level], work.first_length[level] = curvature, length
        for node in range(low, high):
            v[node] = z[node]
            b[node] -= length * q[node]
    else:
        for node in range(low, high):
            z[node] *= length


@inner_kernel
def solve_coarse(hierarchy: Hierarchy, work: CoarseWork) -> None:
    """Approximate the first level's solution for its right side."""
    last, level = len(hierarchy.twice) - 1, 0
    while level >= 0:
        for deeper in range(level, last + 1):
            _descend(hierarchy, work, deeper)
        level = last
        while level >= 0:
            _ascend(hierarchy, work, level)
            _step(hierarchy, work, level)
            if work.awaits_second[level]:
                break
            level -= 1
