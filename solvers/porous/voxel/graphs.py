"""The coarse levels: graphs whose nodes are aggregates and whose edge weights are summed conductances."""

import numpy as np

from scalebridge.solvers.compiled import kernel
from scalebridge.solvers.porous.voxel.aggregation import aggregate_nodes

# A level is visited twice for each visit of its parent only if it is this much smaller, which bounds the work.
_SHRINKAGE_FOR_TWO_VISITS = 2.9
_TOO_FEW_FOR_TWO_VISITS = 40


@kernel
def inner_edges(
    aggregate: np.ndarray, faces: np.ndarray, nodes: int, shape: tuple, strides: tuple, block: tuple, binary: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of aggregates (m, 2) that touch along the first axis of `shape`, and the conductances between them.

    Faces in a row between the same two aggregates are summed at once; other repeats are left to `contract`.
    """
    pairs, sums = np.empty((2 * nodes + 16, 2), np.int32), np.empty(2 * nodes + 16)
    latest = np.full(nodes, -1, np.int64)
    count = 0
    # With one permeable phase, touching cells of one block are always in the same aggregate.
    step = block[0] if binary else 1
    for i in range(step, shape[0], step):
        if count + shape[1] * shape[2] > len(sums):
            pairs = np.concatenate((pairs, np.empty((count + shape[1] * shape[2], 2), np.int32)))
            sums = np.concatenate((sums, np.empty(count + shape[1] * shape[2])))
        count = _edges_of_layer(aggregate, faces, (i + 1) * strides[0], shape, strides, latest, pairs, sums, count)
    return pairs[:count], sums[:count]


@kernel
def _edges_of_layer(
    aggregate: np.ndarray,
    faces: np.ndarray,
    offset: int,
    shape: tuple,
    strides: tuple,
    latest: np.ndarray,
    pairs: np.ndarray,
    sums: np.ndarray,
    count: int,
) -> int:
    for j in range(1, shape[1] + 1):
        for k in range(1, shape[2] + 1):
            cell = offset + j * strides[1] + k * strides[2]
            if faces[cell]:
                own, other = aggregate[cell], aggregate[cell - strides[0]]
                if own != other:
                    if latest[own] < 0 or pairs[latest[own], 1] != other:
                        latest[own], pairs[count, 0], pairs[count, 1], sums[count] = count, own, other, 0.0
                        count += 1
                    sums[latest[own]] += faces[cell]
    return count


@kernel
def contract(pairs: np.ndarray, sums: np.ndarray, nodes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A symmetric CSR graph from edges that may repeat. Loops are dropped."""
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
    return starts, neighbours[:count], weights[:count]


@kernel
def build_hierarchy(pairs: np.ndarray, sums: np.ndarray, ground: np.ndarray, blocks: np.ndarray) -> tuple:
    """All levels, down to where no edge is left, in flat arrays with one numbering of the nodes.

    `ground` is each node's conductance to a fixed pressure. Returns the first node of each level, which levels are
    visited twice, the CSR graph, and each node's ground, inverse diagonal and aggregate.
    """
    levels = []
    total = edges = 0
    while len(blocks):
        starts, neighbours, weights = contract(pairs, sums, len(blocks))
        aggregate, blocks = aggregate_nodes(starts, neighbours, weights, ground, blocks)
        levels.append((starts, neighbours, weights, ground, aggregate))
        total, edges = total + len(aggregate), edges + len(neighbours)
        pairs, sums = np.empty((len(neighbours) // 2, 2), np.int32), np.empty(len(neighbours) // 2)
        coarse_ground = np.zeros(len(blocks))
        count = 0
        for node in range(len(aggregate)):
            if aggregate[node] < 0:
                continue
            coarse_ground[aggregate[node]] += ground[node]
            for edge in range(starts[node], starts[node + 1]):
                if aggregate[neighbours[edge]] < 0:
                    coarse_ground[aggregate[node]] += weights[edge]
                elif aggregate[neighbours[edge]] < aggregate[node]:
                    pairs[count, 0], pairs[count, 1] = aggregate[node], aggregate[neighbours[edge]]
                    sums[count] = weights[edge]
                    count += 1
        pairs, sums, ground = pairs[:count], sums[:count], coarse_ground

    first, twice = np.zeros(len(levels) + 1, np.int64), np.zeros(len(levels), np.bool_)
    all_starts, parents = np.zeros(total + 1, np.uint32), np.empty(total, np.int32)
    all_neighbours, all_weights = np.empty(edges, np.uint32), np.empty(edges, np.float32)
    grounds, inverse = np.empty(total, np.float32), np.empty(total, np.float32)
    reference = np.inf
    written = 0
    for level in range(len(levels)):
        starts, neighbours, weights, ground, aggregate = levels[level]
        offset, count = first[level], len(aggregate)
        first[level + 1] = offset + count
        if count > _TOO_FEW_FOR_TWO_VISITS and count * _SHRINKAGE_FOR_TWO_VISITS <= reference:
            twice[level], reference = True, count
        for node in range(count):
            diagonal = ground[node]
            for edge in range(starts[node], starts[node + 1]):
                all_neighbours[written], all_weights[written] = offset + neighbours[edge], weights[edge]
                diagonal += weights[edge]
                written += 1
            all_starts[offset + node + 1], grounds[offset + node] = written, ground[node]
            inverse[offset + node] = 1 / diagonal if diagonal > 0 else 0.0
            parents[offset + node] = offset + count + aggregate[node] if aggregate[node] >= 0 else -1
    return first, twice, all_starts, all_neighbours, all_weights, grounds, inverse, parents
