"""From a list of edges to each node's links, by a team whose threads each have a range of the nodes.

Every thread reads all edges. That is quick beside the writing, and keeps the order of their sums.
"""

from typing import NamedTuple

import numpy as np

from scalebridge.geometry.pieces import Contacts
from scalebridge.solvers.kernels.compiled import inner_kernel
from scalebridge.solvers.kernels.team import share, tally


class Graph(NamedTuple):
    """Symmetric, in CSR form."""

    starts: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    ground: np.ndarray
    """Each node's conductance to a fixed value."""


class Rows(NamedTuple):
    """Each node's links. Those of one thread's nodes lie together, with a gap after them."""

    ends: np.ndarray
    """For each node. On the way they are its count of links, and then the place for its next."""
    neighbours: np.ndarray
    weights: np.ndarray
    starts: np.ndarray
    """For each thread."""
    starts_without_gaps: np.ndarray
    latest: np.ndarray
    """(threads, nodes): where it last put a link to each node, or anything."""


def blank_rows(nodes: int, edges: int, threads: int) -> Rows:
    links = np.empty(2 * edges, np.uint32), np.empty(2 * edges, np.float32)
    starts = np.empty(threads, np.int64), np.empty(threads, np.int64)
    return Rows(np.empty(nodes, np.uint32), *links, *starts, np.empty((threads, nodes), np.uint32))


@inner_kernel
def fill_rows(team: np.ndarray, rank: int, edges: Contacts, nodes: int, rows: Rows) -> int:
    """Repeated edges are summed, and loops dropped. Gives the count of links, two for each edge that is left."""
    low, high = share(team, rank, nodes)
    start, _ = tally(team, rank, _count(edges, low, high, rows))
    _collect(edges, low, high, rows, start)
    before, links = tally(team, rank, _merge_repeats(low, high, rows, start, rows.latest[rank]))
    rows.starts[rank], rows.starts_without_gaps[rank] = start, before
    return int(links)


@inner_kernel
def _count(edges: Contacts, low: int, high: int, rows: Rows) -> int:
    """Each node's links, into `rows.ends`, and all of them."""
    pairs, counts, total = edges.pairs, rows.ends, 0
    counts[low:high] = 0
    for edge in range(len(pairs)):
        a, b = pairs[edge, 0], pairs[edge, 1]
        for node in (a, b):
            if (low <= node) & (node < high) & (a != b):
                counts[np.uint64(node)] += 1
                total += 1
    return total


@inner_kernel
def _collect(edges: Contacts, low: int, high: int, rows: Rows, start: int) -> None:
    (pairs, sums), (ends, neighbours, weights) = edges, rows[:3]
    for node in range(low, high):
        ends[node], start = start, start + ends[node]
    for edge in range(len(pairs)):
        a, b = pairs[edge, 0], pairs[edge, 1]
        for node, other in ((a, b), (b, a)):
            if (low <= node) & (node < high) & (a != b):
                link = ends[np.uint64(node)]
                neighbours[link], weights[link], ends[np.uint64(node)] = other, sums[edge], link + 1


@inner_kernel
def _merge_repeats(low: int, high: int, rows: Rows, start: int, latest: np.ndarray) -> int:
    """Gives how many links are left. Both ends of an edge add its repeats in one order, and so round alike."""
    ends, neighbours, weights = rows[:3]
    read = kept = np.uint64(start)
    for node in range(low, high):
        row, end = kept, np.uint64(ends[node])
        for link in range(read, end):
            other, weight = neighbours[link], weights[link]
            if row <= latest[other] < kept and neighbours[latest[other]] == other:
                weights[latest[other]] += weight
            else:
                latest[other], neighbours[kept], weights[kept] = kept, other, weight
                kept += np.uint64(1)
        read, ends[node] = end, kept
    return int(np.int64(kept) - start)
