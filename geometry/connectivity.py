"""Which parts of a specimen reach from one side to the other. The kernels take any graph: of voxels, or of pieces."""

from typing import NamedTuple

import numpy as np

from scalebridge.solvers.kernels.compiled import inlined, kernel


class Reach(NamedTuple):
    """For each node of a graph."""

    spanning: np.ndarray
    level: np.ndarray
    """Of a node that does not span: 1 if it reaches the low end, else 0; or its periods from its cluster's root."""


@inlined
def root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@inlined
def join(parent: np.ndarray, first: int, second: int) -> None:
    """The lower root wins, so that a parent always comes before its children."""
    a, b = root(parent, first), root(parent, second)
    parent[max(a, b)] = min(a, b)


@kernel
def clusters(pairs: np.ndarray, nodes: int) -> np.ndarray:
    """For each node, the lowest node that it is connected to."""
    parent = np.arange(nodes).astype(np.int32)
    for edge in range(len(pairs)):
        join(parent, pairs[edge, 0], pairs[edge, 1])
    for node in range(nodes):
        parent[node] = root(parent, node)
    return parent


@kernel
def between_ends(cluster: np.ndarray, inlet: np.ndarray, outlet: np.ndarray) -> Reach:
    """`inlet` and `outlet` list the nodes at the low and the high end."""
    fed, drained = np.zeros(len(cluster), np.bool_), np.zeros(len(cluster), np.bool_)
    for node in inlet:
        fed[cluster[node]] = True
    for node in outlet:
        drained[cluster[node]] = True
    spans, level = np.empty(len(cluster), np.bool_), np.empty(len(cluster))
    for node in range(len(cluster)):
        spans[node], level[node] = fed[cluster[node]] and drained[cluster[node]], fed[cluster[node]]
    return Reach(spans, level)


@inlined
def _climb(parent: np.ndarray, offset: np.ndarray, node: int) -> tuple[int, float]:
    total = 0.0
    while parent[node] != node:
        above = parent[node]
        offset[node] += offset[above]
        parent[node] = parent[above]
        total += offset[node]
        node = parent[node]
    return node, total


@kernel
def around_period(cluster: np.ndarray, low: np.ndarray, high: np.ndarray) -> Reach:
    """A node spans if its cluster holds a loop around the period.

    `cluster` ignores the faces across the seam, which join `high` to `low`. Across it `low` lies one period
    on from `high`; where those offsets contradict each other, there is a loop.
    """
    parent, offset = np.arange(len(cluster)).astype(np.int32), np.zeros(len(cluster))
    loops = np.zeros(len(cluster), np.bool_)
    for face in range(len(low)):
        a, above_a = _climb(parent, offset, cluster[low[face]])
        b, above_b = _climb(parent, offset, cluster[high[face]])
        if a == b:
            loops[a] |= above_a - above_b != 1
        else:
            parent[a], offset[a] = b, above_b + 1 - above_a
            loops[b] |= loops[a]
    spans, level = np.empty(len(cluster), np.bool_), np.empty(len(cluster))
    for node in range(len(cluster)):
        top, level[node] = _climb(parent, offset, cluster[node])
        spans[node] = loops[top]
    return Reach(spans, level)
