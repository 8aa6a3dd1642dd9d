"""Coarsening that respects connectivity: cells share an aggregate only if they are joined within their block.

Plain geometric coarsening would short-circuit pores that lie side by side but are far apart along the flow.
"""

import numpy as np

from scalebridge.solvers.compiled import inlined, kernel

_STRONG = 0.25
_DOMINANT = 4.0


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
def aggregate_cells(
    phase: np.ndarray, similar: np.ndarray, shape: tuple, strides: tuple, block: tuple, aggregate: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Number the connected pieces of each block in `aggregate`; return their blocks (n, 3) and cell counts (n,)."""
    layer = block[0] * shape[1] * shape[2]
    parent, number = np.empty(layer, np.int32), np.empty(layer, np.int32)
    origin = np.empty((layer, 2), np.int32)
    pieces = []
    count = 0
    for slab in range(0, shape[0], block[0]):
        labels = 0
        planes = min(block[0], shape[0] - slab)
        for i in range(planes):
            for j in range(shape[1]):
                row = (slab + i + 1) * strides[0] + (j + 1) * strides[1] + 1
                # Zero where the neighbour lies in another block.
                behind = strides[0] if i else 0
                above = strides[1] if j % block[1] else 0
                for start in range(0, shape[2], block[2]):
                    label, previous, seen_above, seen_behind = -1, 0, -1, -1
                    for cell in range(row + start, row + min(start + block[2], shape[2])):
                        own = phase[cell]
                        if own:
                            if not similar[own, previous]:
                                label, seen_above, seen_behind = -1, -1, -1
                            if above and aggregate[cell - above] != seen_above and similar[own, phase[cell - above]]:
                                seen_above = aggregate[cell - above]
                                if label < 0:
                                    label = seen_above
                                else:
                                    join(parent, label, seen_above)
                            if (
                                behind
                                and aggregate[cell - behind] != seen_behind
                                and similar[own, phase[cell - behind]]
                            ):
                                seen_behind = aggregate[cell - behind]
                                if label < 0:
                                    label = seen_behind
                                elif label != seen_behind:
                                    join(parent, label, seen_behind)
                            if label < 0:
                                label, labels = labels, labels + 1
                                parent[label], origin[label, 0], origin[label, 1] = (
                                    label,
                                    j // block[1],
                                    start // block[2],
                                )
                            aggregate[cell] = label
                        previous = own

        found = np.zeros((labels, 4), np.int32)
        first = count
        for label in range(labels):
            if parent[label] == label:
                number[label] = count
                found[count - first, 0] = slab // block[0]
                found[count - first, 1], found[count - first, 2] = origin[label, 0], origin[label, 1]
                count += 1
            else:
                number[label] = number[parent[label]]
        for cell in range((slab + 1) * strides[0], (slab + planes + 1) * strides[0]):
            if aggregate[cell] >= 0:
                aggregate[cell] = number[aggregate[cell]]
                found[aggregate[cell] - first, 3] += 1
        pieces.append(found[: count - first])

    blocks, cells = np.empty((count, 3), np.int32), np.empty(count, np.int64)
    node = 0
    for found in pieces:
        for row in range(len(found)):
            blocks[node, 0], blocks[node, 1], blocks[node, 2], cells[node] = (
                found[row, 0],
                found[row, 1],
                found[row, 2],
                found[row, 3],
            )
            node += 1
    return blocks, cells


@kernel
def aggregate_nodes(
    starts: np.ndarray, neighbours: np.ndarray, weights: np.ndarray, ground: np.ndarray, blocks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Merge strongly joined nodes within blocks twice as large. Return each node's aggregate, and their blocks.

    A node left alone joins its strongest neighbour, so every level is at most half the size of the one before.
    A node that is held mainly by a fixed pressure gets no aggregate (−1): smoothing solves it, and merged with a
    neighbour it would pin a floating island that it barely touches.
    """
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
            if other < node and weights[edge] >= _STRONG * max(strongest[node], strongest[other]):
                apart = pinned[node] | pinned[other]
                for axis in range(3):
                    apart |= blocks[node, axis] >> 1 != blocks[other, axis] >> 1
                if not apart:
                    join(parent, node, other)
                    alone[node] = alone[other] = False
    for node in range(count):
        if alone[node] and not pinned[node]:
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
