"""Which nodes of a level merge, and the edges between their aggregates.

Strongly joined nodes merge within blocks twice as large. A node left alone joins its strongest neighbour, so every
level is at most half the size of the one before. A node that is held mainly by a fixed value gets no aggregate:
smoothing solves it, and merged with a neighbour it would pin a floating island that it barely touches.
"""

from typing import NamedTuple

import numpy as np

from scalebridge.geometry.connectivity import join
from scalebridge.geometry.pieces import Contacts
from scalebridge.solvers.kernels.compiled import inlined, inner_kernel
from scalebridge.solvers.linear.multigrid.graphs import Graph

_STRONG = 0.25
_DOMINANT = 4.0


class Nodes(NamedTuple):
    """Of one level, counted from its first."""

    blocks: np.ndarray
    """(n, 3), in the order of their slabs."""
    strongest: np.ndarray
    pinned: np.ndarray
    alone: np.ndarray
    leader: np.ndarray
    """A lower node of the same aggregate, or itself."""


class Level(NamedTuple):
    graph: Graph
    """Its nodes count from zero in `starts` and `ground`, but from `first` as neighbours."""
    first: int
    nodes: Nodes


@inlined
def begin_alone(nodes: Nodes, node: int, ground: float, total: float, strongest: float) -> None:
    nodes.strongest[node], nodes.pinned[node] = strongest, ground >= _DOMINANT * total
    nodes.alone[node], nodes.leader[node] = True, node


@inlined
def _in_one_block(blocks: np.ndarray, a: int, b: int) -> bool:
    return ((blocks[a, 0] ^ blocks[b, 0]) | (blocks[a, 1] ^ blocks[b, 1]) | (blocks[a, 2] ^ blocks[b, 2])) >> 1 == 0


@inner_kernel
def _start_of_slab(level: Level, node: int) -> int:
    """The first node from this one on that shares no larger block with an earlier one."""
    blocks = level.nodes.blocks
    while 0 < node < len(level.graph.ground) and blocks[node, 0] >> 1 == blocks[node - 1, 0] >> 1:
        node += 1
    return node


@inner_kernel
def merge_within_blocks(level: Level, low: int, high: int) -> None:
    """Of the larger blocks whose slab begins in this range of nodes."""
    (starts, neighbours, weights, _), first, (blocks, strongest, pinned, alone, leader) = level
    for node in range(_start_of_slab(level, low), _start_of_slab(level, high)):
        for link in range(starts[node], starts[node + 1]):
            other = neighbours[link] - first
            strong = weights[link] >= _STRONG * max(strongest[node], strongest[other])
            if (other < node) & strong & _in_one_block(blocks, node, other) & ~(pinned[node] | pinned[other]):
                join(leader, node, other)
                alone[node] = alone[other] = False


@inner_kernel
def merge_lone_nodes(level: Level) -> None:
    (starts, neighbours, weights, ground), first, (_, strongest, pinned, alone, leader) = level
    for node in range(len(ground)):
        if pinned[node] or not alone[node]:
            continue
        partner, best = -1, _STRONG * strongest[node]
        for link in range(starts[node], starts[node + 1]):
            if weights[link] > best and not pinned[neighbours[link] - first]:
                partner, best = neighbours[link] - first, weights[link]
        if partner >= 0:
            join(leader, node, partner)
            alone[node] = alone[partner] = False


@inner_kernel
def number_aggregates(nodes: Nodes, parents: np.ndarray, first: int) -> int:
    """From `first` on, and −1 for a node without one. Their blocks replace the nodes'. Gives how many there are."""
    blocks, _, _, alone, leader = nodes
    count = 0
    for node in range(len(parents)):
        # Without branches, which would be hard to predict.
        parents[node] = -1 if alone[node] else first + count
        parents[node] = parents[np.uint64(leader[node])]
        for axis in range(3):
            blocks[count, axis] = blocks[node, axis] >> 1
        count += (leader[node] == node) & ~alone[node]
    return count


@inner_kernel
def sum_ground(level: Level, parents: np.ndarray, coarse: np.ndarray) -> None:
    """Onto zeros. A node without an aggregate counts as fixed. `parents` and `coarse` are of all levels."""
    (starts, neighbours, weights, ground), first, _ = level
    for node in range(len(ground)):
        if parents[first + node] >= 0:
            coarse[parents[first + node]] += ground[node]
            continue
        for link in range(starts[node], starts[node + 1]):
            if parents[neighbours[link]] >= 0:
                coarse[parents[neighbours[link]]] += weights[link]


@inner_kernel
def list_coarse_edges(level: Level, parents: np.ndarray, low: int, high: int, edges: Contacts) -> None:
    """Of the links from these nodes to lower ones, for each of which `edges` has a place. The rest become loops."""
    (starts, neighbours, weights, ground), first, _ = level
    pairs, sums = edges
    coarse_first, count = first + len(ground), 0
    for node in range(low, high):
        own = parents[first + node]
        for link in range(starts[node], starts[node + 1]):
            other = parents[neighbours[link]]
            if (neighbours[link] < first + node) & (own != other) & (min(own, other) >= 0):
                pairs[count, 0], pairs[count, 1], sums[count] = own - coarse_first, other - coarse_first, weights[link]
                count += 1
    pairs[count:] = 0
