"""The coarse levels: graphs whose nodes are aggregates and whose edge weights are summed conductances."""

from typing import NamedTuple

import numpy as np

from scalebridge.geometry.pieces import Contacts
from scalebridge.solvers.kernels.compiled import inner_kernel
from scalebridge.solvers.kernels.team import barrier, run_team, share, tally
from scalebridge.solvers.linear.multigrid import aggregation
from scalebridge.solvers.linear.multigrid.aggregation import Level, Nodes
from scalebridge.solvers.linear.multigrid.graphs import Graph, Rows, blank_rows, fill_rows

# A level is visited twice for each visit of its parent only if it is this much smaller, which bounds the work.
_SHRINKAGE_FOR_TWO_VISITS = 2.9
_TOO_FEW_FOR_TWO_VISITS = 40
_MOST_PAIRS = 128
# Links of all levels per link of the first. Where there are more, the arrays grow.
_USUAL_LINKS = 1.4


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


class _Scratch(NamedTuple):
    """For one level at a time."""

    rows: Rows
    nodes: Nodes
    edges: Contacts
    reaches: np.ndarray
    """For each thread, how far around the ring its longest link goes."""


def build_hierarchy(
    edges: Contacts, ground: np.ndarray, blocks: np.ndarray, smallest_chunk: int, threads: int
) -> Hierarchy:
    """From the first coarse level: its edges, and each node's ground and block. Threads change no bit.

    The nodes must come in the order of their blocks along axis 0, so that threads can merge them without locks.
    """
    rows = blank_rows(len(ground), len(edges.pairs), threads)
    links = run_team(threads, fill_rows, edges, len(ground), rows, interruptible=False)
    whole, scratch = _blank_hierarchy(ground, int(_USUAL_LINKS * links)), _blank_scratch(rows, blocks, links, threads)
    depth = 0
    while True:
        depth, links = run_team(threads, _build, depth, links, whole, scratch, smallest_chunk, interruptible=False)
        if whole.first[depth] == whole.first[depth + 1]:
            # Trimming may copy.
            del rows, scratch
            return _trimmed(whole, depth)
        filled = int(whole.graph.starts[whole.first[depth]])
        _resize(filled + int(_USUAL_LINKS * links), whole.graph.neighbours, whole.graph.weights)


def _blank_hierarchy(ground: np.ndarray, links: int) -> Hierarchy:
    """With room for the nodes of levels that only halve."""
    nodes, levels = 2 * len(ground), len(ground).bit_length() + 1
    starts, first_child = np.zeros(nodes + 1, np.uint32), np.zeros(nodes + 1, np.uint32)
    graph = Graph(starts, np.empty(links, np.uint32), np.empty(links, np.float32), np.zeros(nodes, np.float32))
    first = np.zeros(levels + 1, np.int64)
    graph.ground[: len(ground)], first[1] = ground, len(ground)
    inverse, parents, children = (np.empty(nodes, each) for each in (np.float32, np.int32, np.uint32))
    twice, pairs = np.zeros(levels, bool), np.ones(levels, np.int64)
    return Hierarchy(graph, inverse, parents, first, twice, pairs, first_child, children)


def _blank_scratch(rows: Rows, blocks: np.ndarray, links: int, threads: int) -> _Scratch:
    nodes = Nodes(blocks.copy(), *(np.empty(len(blocks), each) for each in (np.float32, bool, bool, np.int32)))
    edges = Contacts(np.empty((links // 2, 2), np.int32), np.empty(links // 2, np.float32))
    return _Scratch(rows, nodes, edges, np.empty(threads, np.int64))


def _trimmed(whole: Hierarchy, levels: int) -> Hierarchy:
    graph, nodes = whole.graph, whole.first[levels]
    _resize(graph.starts[nodes], graph.neighbours, graph.weights)
    _resize(nodes, graph.ground, whole.inverse, whole.parents)
    _resize(whole.first_child[nodes], whole.children)
    _resize(nodes + 1, graph.starts, whole.first_child)
    _resize(levels, whole.twice, whole.pairs)
    _resize(levels + 1, whole.first)
    return whole


def _resize(length: int, *arrays: np.ndarray) -> None:
    """In place, which is safe while there are no views of them."""
    for array in arrays:
        array.resize(length, refcheck=False)


@inner_kernel
def _build(
    team: np.ndarray, rank: int, depth: int, links: int, whole: Hierarchy, scratch: _Scratch, smallest_chunk: int
) -> tuple[int, int]:
    """From the level whose `links` are in the scratch rows, for as long as there is room. Gives where it stopped."""
    graph, (rows, nodes, (pairs, sums), reaches) = whole.graph, scratch
    while whole.first[depth] < whole.first[depth + 1]:
        first, last = whole.first[depth], whole.first[depth + 1]
        if graph.starts[first] + links > len(graph.neighbours):
            break
        own = Graph(graph.starts[first:], graph.neighbours, graph.weights, graph.ground[first:last])
        level, (low, high) = Level(own, first, nodes), share(team, rank, last - first)
        downward, reaches[rank] = _enter(level, whole.inverse, rows, rank, low, high)
        place, count = tally(team, rank, downward)
        aggregation.merge_within_blocks(level, low, high)
        barrier(team)
        if rank == 0:
            _plan_visits(whole, depth, reaches, smallest_chunk)
            _begin_next(whole, level, depth)
        barrier(team)
        part = Contacts(pairs[place : place + downward], sums[place : place + downward])
        aggregation.list_coarse_edges(level, whole.parents, low, high, part)
        barrier(team)
        depth += 1
        links = fill_rows(team, rank, Contacts(pairs[:count], sums[:count]), whole.first[depth + 1] - last, rows)
    return depth, links


@inner_kernel
def _enter(level: Level, inverse: np.ndarray, rows: Rows, rank: int, low: int, high: int) -> tuple[int, int]:
    """Copy the thread's rows into the graph. Gives how many of their links go to lower nodes, and their reach."""
    (starts, neighbours, weights, ground), first, nodes = level
    downward = reach = 0
    read, written = np.uint64(rows.starts[rank]), np.uint64(starts[0] + rows.starts_without_gaps[rank])
    for node in range(low, high):
        total, strongest = 0.0, np.float32(0)
        for link in range(read, np.uint64(rows.ends[node])):
            other, weight = int(np.int64(rows.neighbours[link])), rows.weights[link]
            neighbours[written], weights[written] = first + other, weight
            total, strongest, written = total + weight, max(strongest, weight), written + np.uint64(1)
            downward += other < node
            reach = max(reach, min(abs(other - node), len(ground) - abs(other - node)))
        read, starts[node + 1], diagonal = np.uint64(rows.ends[node]), written, ground[node] + total
        inverse[first + node] = 1 / diagonal if diagonal > 0 else 0.0
        aggregation.begin_alone(nodes, node, ground[node], total, strongest)
    return downward, reach


@inner_kernel
def _plan_visits(whole: Hierarchy, depth: int, reaches: np.ndarray, chunk: int) -> None:
    first, reference = whole.first, np.inf
    for reach in reaches:
        chunk = max(chunk, reach)
    for above in range(depth):
        reference = first[above + 1] - first[above] if whole.twice[above] else reference
    count = first[depth + 1] - first[depth]
    whole.twice[depth] = count > _TOO_FEW_FOR_TWO_VISITS and count * _SHRINKAGE_FOR_TWO_VISITS <= reference
    if depth == 0 or whole.pairs[depth - 1] > 1:
        # Several are an even number, so that two threads get the same share.
        whole.pairs[depth] = max(min(count // (4 * chunk) * 2, _MOST_PAIRS), 1)


@inner_kernel
def _begin_next(whole: Hierarchy, level: Level, depth: int) -> None:
    """What one thread does alone: all of it goes through the nodes in order, and seldom along their links."""
    first, last = whole.first[depth], whole.first[depth + 1]
    parents = whole.parents
    aggregation.merge_lone_nodes(level)
    whole.first[depth + 2] = stop = last + aggregation.number_aggregates(level.nodes, parents[first:last], last)
    aggregation.sum_ground(level, parents, whole.graph.ground)
    _list_children(whole, first, last, stop)


@inner_kernel
def _list_children(whole: Hierarchy, first: int, last: int, stop: int) -> None:
    """Of the level from `last` to `stop`, among the nodes from `first` to `last`."""
    parents, ends = whole.parents, whole.first_child[1:]
    for node in range(first, last):
        if parents[node] >= 0:
            ends[parents[node]] += 1
    start = np.int64(ends[last - 1])
    for parent in range(last, stop):
        ends[parent], start = start, start + ends[parent]
    for node in range(first, last):
        if parents[node] >= 0:
            whole.children[ends[parents[node]]] = node
            ends[parents[node]] += 1
