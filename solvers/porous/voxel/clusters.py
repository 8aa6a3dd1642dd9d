"""Which clusters of aggregates carry flow. The others have a constant pressure and take no part in the solve."""

import numpy as np

from scalebridge.solvers.compiled import inlined, kernel
from scalebridge.solvers.porous.voxel.aggregation import join, root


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
def between_ends(cluster: np.ndarray, inlet: np.ndarray, outlet: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per node: whether it reaches both ends, and otherwise its pressure, 1 if it reaches the inlet and 0 if not."""
    fed, drained = np.zeros(len(cluster), np.bool_), np.zeros(len(cluster), np.bool_)
    for node in inlet:
        fed[cluster[node]] = True
    for node in outlet:
        drained[cluster[node]] = True
    flowing, pressure = np.empty(len(cluster), np.bool_), np.empty(len(cluster))
    for node in range(len(cluster)):
        flowing[node], pressure[node] = fed[cluster[node]] and drained[cluster[node]], fed[cluster[node]]
    return flowing, pressure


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
def around_period(cluster: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per node: whether it belongs to a loop around the period, and otherwise its pressure.

    `cluster` ignores the faces across the seam, which join `high` to `low`. Without flow, the pressure stored for
    `low` is one period's drop above that for `high`; where those offsets contradict each other, there is a loop.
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
    flowing, pressure = np.empty(len(cluster), np.bool_), np.empty(len(cluster))
    for node in range(len(cluster)):
        top, pressure[node] = _climb(parent, offset, cluster[node])
        flowing[node] = loops[top]
    return flowing, pressure
