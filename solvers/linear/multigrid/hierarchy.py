"""The coarse levels: graphs whose nodes are aggregates and whose edge weights are summed conductances."""

from typing import NamedTuple

import numpy as np

from scalebridge.geometry.connectivity import join
from scalebridge.geometry.pieces import Contacts
from scalebridge.solvers.kernels.compiled import inlined, kernel

_STRONG = 0.25
_DOMINANT = 4.0
# A level is visited twice for each visit of its parent only if it is this much smaller, which bounds the work.
_SHRINKAGE_FOR_TWO_VISITS = 2.9
_TOO_FEW_FOR_TWO_VISITS = 40
MOST_PAIRS = 128


class Graph(NamedTuple):
    """Symmetric, in CSR form."""

    starts: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    ground: np.ndarray
    """Each node's conductance to a fixed value."""


class Hierarchy(NamedTuple):
    """All levels, down to where no edge is left, with one numbering of their nodes."""

    graph: Graph
    inverse: np.ndarray
    """Of each node's diagonal."""
    parents: np.ndarray
    """Each node's aggregate on the next level, or −1."""
    first: np.ndarray
    """Each level's first node, and at last the number of nodes."""
    twice: np.ndarray
    """For each level, whether it takes two steps on each visit."""
    pairs: np.ndarray
    """Each level is cut into twice as many equal chunks, joined only to the next ones around the ring that they form.

    Sweeps take the even chunks, in any order, and then the odd ones. From the first level with one pair on, all have.
    """
    first_child: np.ndarray
    children: np.ndarray
    """The inverse of `parents`, in CSR form."""


@kernel
def _contract(edges: Contacts, ground: np.ndarray) -> Graph:
    """A symmetric CSR graph from edges that may repeat. Loops are dropped."""
    (pairs, sums), nodes = edges, len(ground)
    ends = np.zeros(nodes + 2, np.int64)
    for edge in range(len(pairs)):
        a, b = pairs[edge, 0], pairs[edge, 1]
        if a != b:
            ends[a + 2] += 1
            ends[b + 2] += 1
    for node in range(nodes + 1):
        ends[node + 1] += ends[node]
    neighbours, weights = np.empty(ends[-1], np.int32), np.empty(ends[-1], np.float32)
    for edge in range(len(pairs)):
        a, b = pairs[edge, 0], pairs[edge, 1]
        if a != b:
            neighbours[ends[a + 1]], weights[ends[a + 1]] = b, sums[edge]
            neighbours[ends[b + 1]], weights[ends[b + 1]] = a, sums[edge]
            ends[a + 1] += 1
            ends[b + 1] += 1

    starts, place = np.zeros(nodes + 1, np.int64), np.full(nodes, -1, np.int64)
    count = 0
    for node in range(nodes):
        for edge in range(ends[node], ends[node + 1]):
            other, weight = neighbours[edge], weights[edge]
            if place[other] >= starts[node]:
                weights[place[other]] += weight
            else:
                place[other], neighbours[count], weights[count] = count, other, weight
                count += 1
        starts[node + 1] = count
    return Graph(starts, neighbours[:count], weights[:count], ground)


@inlined
def _in_one_block(blocks: np.ndarray, a: int, b: int) -> bool:
    return ((blocks[a, 0] ^ blocks[b, 0]) | (blocks[a, 1] ^ blocks[b, 1]) | (blocks[a, 2] ^ blocks[b, 2])) >> 1 == 0


@kernel
def _aggregate(graph: Graph, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merge strongly joined nodes within blocks twice as large. Return each node's aggregate, and their blocks.

    A node left alone joins its strongest neighbour, so every level is at most half the size of the one before.
    A node that is held mainly by a fixed value gets no aggregate (−1): smoothing solves it, and merged with a
    neighbour it would pin a floating island that it barely touches.
    """
    starts, neighbours, weights, ground = graph
    count = len(blocks)
    strongest, pinned = np.zeros(count, np.float32), np.empty(count, np.bool_)
    for node in range(count):
        total = 0.0
        for edge in range(starts[node], starts[node + 1]):
            strongest[node], total = max(strongest[node], weights[edge]), total + weights[edge]
        pinned[node] = ground[node] >= _DOMINANT * total
    parent, alone = np.arange(count).astype(np.int32), np.ones(count, np.bool_)
    for node in range(count):
        for edge in range(starts[node], starts[node + 1]):
            other = neighbours[edge]
            if other > node or weights[edge] < _STRONG * max(strongest[node], strongest[other]):
                continue
            if _in_one_block(blocks, node, other) and not pinned[node] | pinned[other]:
                join(parent, node, other)
                alone[node] = alone[other] = False
    for node in range(count):
        if not alone[node] or pinned[node]:
            continue
        partner, best = -1, _STRONG * strongest[node]
        for edge in range(starts[node], starts[node + 1]):
            if weights[edge] > best and not pinned[neighbours[edge]]:
                partner, best = neighbours[edge], weights[edge]
        if partner >= 0:
            join(parent, node, partner)
            alone[node] = alone[partner] = False

    aggregate, coarse_blocks = np.full(count, -1, np.int32), np.empty((count // 2, 3), np.int32)
    coarse = 0
    for node in range(count):
        if parent[node] != node:
            aggregate[node] = aggregate[parent[node]]
        elif not alone[node]:
            aggregate[node] = coarse
            for axis in range(3):
                coarse_blocks[coarse, axis] = blocks[node, axis] >> 1
            coarse += 1
    return aggregate, coarse_blocks[:coarse]


@kernel
def _coarsen(graph: Graph, aggregate: np.ndarray, count: int) -> tuple[Contacts, np.ndarray]:
    """The edges between the aggregates, and their ground. A node without an aggregate counts as fixed."""
    starts, neighbours, weights, fine_ground = graph
    pairs, sums = np.empty((len(neighbours) // 2, 2), np.int32), np.empty(len(neighbours) // 2)
    ground = np.zeros(count)
    edges = 0
    for node in range(len(aggregate)):
        own = aggregate[node]
        if own < 0:
            continue
        ground[own] += fine_ground[node]
        for edge in range(starts[node], starts[node + 1]):
            other = aggregate[neighbours[edge]]
            if other < 0:
                ground[own] += weights[edge]
            elif other < own:
                pairs[edges, 0], pairs[edges, 1], sums[edges] = own, other, weights[edge]
                edges += 1
    return Contacts(pairs[:edges], sums[:edges]), ground


@kernel
def _children(parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ends, children = np.zeros(len(parents) + 2, np.uint32), np.empty(len(parents), np.uint32)
    for parent in parents:
        ends[parent + 2] += parent >= 0
    for node in range(len(parents)):
        ends[node + 2] += ends[node + 1]
    for node, parent in enumerate(parents):
        if parent >= 0:
            children[ends[parent + 1]] = node
            ends[parent + 1] += 1
    return ends, children


@kernel
def build_hierarchy(edges: Contacts, ground: np.ndarray, blocks: np.ndarray, smallest_chunk: int) -> Hierarchy:
    """From the first coarse level: its edges, and each node's ground and block."""
    levels = []
    nodes = links = 0
    while len(blocks):
        graph = _contract(edges, ground)
        aggregate, blocks = _aggregate(graph, blocks)
        levels.append((graph, aggregate))
        nodes, links = nodes + len(aggregate), links + len(graph.neighbours)
        edges, ground = _coarsen(graph, aggregate, len(blocks))

    whole = Graph(
        np.zeros(nodes + 1, np.uint32),
        np.empty(links, np.uint32),
        np.empty(links, np.float32),
        np.empty(nodes, np.float32),
    )
    inverse, parents = np.empty(nodes, np.float32), np.empty(nodes, np.int32)
    first, twice = np.zeros(len(levels) + 1, np.int64), np.zeros(len(levels), np.bool_)
    pairs, reference = np.ones(len(levels), np.int64), np.inf
    written = 0
    for level in range(len(levels)):
        graph, aggregate = levels[level]
        offset, count = first[level], len(aggregate)
        first[level + 1] = offset + count
        if count > _TOO_FEW_FOR_TWO_VISITS and count * _SHRINKAGE_FOR_TWO_VISITS <= reference:
            twice[level], reference = True, count
        reach = smallest_chunk
        for node in range(count):
            diagonal = graph.ground[node]
            for edge in range(graph.starts[node], graph.starts[node + 1]):
                whole.neighbours[written], whole.weights[written] = offset + graph.neighbours[edge], graph.weights[edge]
                diagonal += graph.weights[edge]
                written += 1
                apart = abs(graph.neighbours[edge] - node)
                reach = max(reach, min(apart, count - apart))
            whole.starts[offset + node + 1], whole.ground[offset + node] = written, graph.ground[node]
            inverse[offset + node] = 1 / diagonal if diagonal > 0 else 0.0
            parents[offset + node] = offset + count + aggregate[node] if aggregate[node] >= 0 else -1
        if level == 0 or pairs[level - 1] > 1:
            pairs[level] = max(min(count // (2 * reach), MOST_PAIRS), 1)
    return Hierarchy(whole, inverse, parents, first, twice, pairs, *_children(parents))
