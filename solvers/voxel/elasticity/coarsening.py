"""A coarser mesh of the same kind, in which only what is connected moves together.

Up to 2 × 2 × 2 elements become one, with their mean moduli. Parts of the solid that merely pass each other get
elements and nodes of their own at the same place, so every strut and grain keeps its rigid-body motions.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from scalebridge.geometry.connectivity import join, root
from scalebridge.solvers.kernels.compiled import inlined, kernel
from scalebridge.solvers.voxel.elasticity.element import BITS, CORNERS, per_lame, row_sums
from scalebridge.solvers.voxel.elasticity.mesh import HexMesh, node_scales

# Below 2, where Jacobi's step would stop converging.
_DAMPING = 1.8
_EVEN_ENOUGH = 1.5


class CellGrid(NamedTuple):
    """What only the making of the next level needs."""

    widths: list[np.ndarray]
    """Of the cells along each axis."""
    cells: np.ndarray
    """(elements,) their flat index."""
    lame: np.ndarray
    """(materials, 2) λ and μ, times the volume."""


class Transfer(NamedTuple):
    """Trilinear interpolation from a coarse mesh."""

    owners: np.ndarray
    """For each fine node, a coarse element that it lies in."""
    places: np.ndarray
    """For each fine node, its row of the next three."""
    counts: np.ndarray
    corners: np.ndarray
    """(places, 8): first those that have a weight."""
    weights: np.ndarray
    first_nodes: np.ndarray
    """The fine nodes of each coarse layer."""


def scales_of(corners: np.ndarray, materials: np.ndarray, matrices: np.ndarray, nodes: int, flat: tuple) -> np.ndarray:
    return node_scales(corners, materials, (np.abs(matrices) @ row_sums(flat)).max(axis=1), nodes, _DAMPING)


def coarsened(mesh: HexMesh, grid: CellGrid) -> tuple[HexMesh, CellGrid, Transfer]:
    finest = min(widths.mean() for widths in grid.widths if len(widths) > 1)
    # Point smoothing leaves the error rough along a long edge, which must wait for the others.
    groups = [_paired(each) if each.mean() <= _EVEN_ENOUGH * finest else np.arange(len(each)) for each in grid.widths]
    widths = [np.bincount(group, own) for group, own in zip(groups, grid.widths, strict=True)]
    # A single layer has become thin beside the other edges, and moves as one.
    flat = tuple(len(own) == 1 for own in grid.widths)
    shares, ends = zip(*map(_positions, groups, grid.widths, widths, strict=True), strict=True)
    counts, corners, weights = _interpolation(shares)
    strides = len(shares[1]) * len(shares[2]), len(shares[2]), 1
    ends = tuple(own * stride for own, stride in zip(ends, strides, strict=True))

    parents, cells = _merge(mesh.corners, grid.cells, tuple(groups))
    tied = int(np.dot(flat, BITS))
    owners, places, nodes = _connect(
        mesh.corners, len(mesh.walls), grid.cells, parents, len(cells), ends, counts, corners, tied
    )
    layers = np.arange(len(widths[0]) + 1)
    transfer = Transfer(owners, places, counts, corners, weights, mesh.first_nodes[np.searchsorted(groups[0], layers)])
    first_elements = np.searchsorted(cells, layers * len(widths[1]) * len(widths[2]))
    first_nodes = np.append(0, np.maximum.accumulate(nodes.max(axis=1)) + 1)[first_elements].astype(np.int64)

    sizes, classes = zip(*(np.unique(own, return_inverse=True) for own in widths), strict=True)
    factors = np.array([per_lame(edges) for edges in product(*(own.tolist() for own in sizes))])
    shapes = np.ravel_multi_index(np.ix_(*classes), [len(own) for own in sizes]).ravel()[cells]
    lame, matrices = _averaged(grid.lame, mesh.materials, parents, shapes, factors)
    materials, walls = np.arange(len(cells), dtype=np.int32), _walls(mesh.walls, transfer, nodes, first_nodes[-1])
    scales = scales_of(nodes, materials, matrices, len(walls), flat)
    coarse = HexMesh(nodes, materials, matrices, scales, walls, first_elements, first_nodes)
    return coarse, CellGrid(widths, cells, lame), transfer


def _paired(widths: np.ndarray) -> np.ndarray:
    """Each cell's coarse one. Of an odd number the widest stays alone, so that no sliver lives on."""
    numbers = np.arange(len(widths))
    alone = 2 * np.argmax(widths[::2].round(9)) if len(widths) % 2 else len(widths)
    return (numbers + (numbers > alone)) // 2


def _positions(group: np.ndarray, fine: np.ndarray, coarse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct shares of a coarse cell at which fine nodes lie; and for both ends of each fine cell, which."""
    is_first, is_last = np.diff(group, prepend=-1) > 0, np.diff(group, append=len(coarse)) > 0
    ends = np.where(is_first, 0, np.roll(fine, 1) / coarse[group]), np.where(is_last, 1, fine / coarse[group])
    shares, which = np.unique(np.column_stack(ends), return_inverse=True)
    return shares, which.reshape(-1, 2)


def _interpolation(shares: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    places = np.array(list(product(*shares)))[:, None]
    weights = np.where(CORNERS, places, 1 - places).prod(axis=2)
    corners = np.argsort(weights == 0, axis=1, kind="stable")
    return np.count_nonzero(weights, axis=1), corners, np.take_along_axis(weights, corners, 1).astype(np.float32)


@inlined
def _indices(cell: int, rows: int, columns: int) -> tuple[int, int, int]:
    line = np.uint32(cell) // np.uint32(columns)
    layer = np.uint32(line) // np.uint32(rows)
    return int(layer), int(line) - int(layer) * rows, cell - int(line) * columns


@kernel
def _merge(corners: np.ndarray, cells: np.ndarray, groups: tuple) -> tuple[np.ndarray, np.ndarray]:
    """Each element's coarse one, and the cells of those."""
    rows, columns = groups[1][-1] + 1, groups[2][-1] + 1
    count = len(cells)
    # Each coarse cell's elements, as a list through `following`.
    heads, following = np.full((groups[0][-1] + 1) * rows * columns, -1, np.int32), np.empty(count, np.int32)
    for element in range(count - 1, -1, -1):
        i, j, k = _indices(cells[element], len(groups[1]), len(groups[2]))
        cell = (groups[0][i] * rows + groups[1][j]) * columns + groups[2][k]
        following[element], heads[cell] = heads[cell], element
    links, parents, coarse = np.arange(count).astype(np.int32), np.empty(count, np.int32), np.empty(count, np.int32)
    made = 0
    for cell in range(len(heads)):
        element = heads[cell]
        while element >= 0:
            earlier = heads[cell]
            while earlier != element:
                if root(links, earlier) != root(links, element) and _touch(corners, earlier, element):
                    join(links, earlier, element)
                earlier = following[earlier]
            element = following[element]
        element = heads[cell]
        while element >= 0:
            if root(links, element) == element:
                parents[element], coarse[made] = made, cell
                made += 1
            parents[element] = parents[root(links, element)]
            element = following[element]
    return parents, coarse[:made].copy()


@inlined
def _touch(corners: np.ndarray, first: int, second: int) -> bool:
    shared = False
    for corner in range(7, -1, -1):
        for other in range(8):
            shared |= corners[first, corner] == corners[second, other]
        if shared:
            break
    return shared


@kernel
def _connect(
    corners: np.ndarray, nodes: int, cells: np.ndarray, parents: np.ndarray, count: int, ends: tuple,
    counts: np.ndarray, weighted: np.ndarray, tied: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """Owners, places and the coarse elements' nodes. Those that share a fine node share the corners that move it."""
    owners, places = np.full(nodes, -1, np.int32), np.empty(nodes, np.int16)
    links, latest = np.arange(8 * count).astype(np.int32), np.empty(nodes, np.int32)
    for slot in range(8 * count if tied else 0):
        links[slot] = slot & ~tied
    for element in range(len(cells)):
        parent, (i, j, k) = parents[element], _indices(cells[element], len(ends[1]), len(ends[2]))
        for corner in range(8):
            node = corners[element, corner]
            place = ends[0][i, corner >> 2] + ends[1][j, corner >> 1 & 1] + ends[2][k, corner & 1]
            if owners[node] < 0:
                owners[node], places[node], latest[node] = parent, place, parent
            elif latest[node] != parent or (owners[node] == parent and places[node] != place):
                latest[node] = parent
                for each in range(counts[place]):
                    join(links, 8 * owners[node] + weighted[places[node], each], 8 * parent + weighted[place, each])
    made = 0
    for slot in range(8 * count):
        if links[slot] == slot:
            links[slot] = made
            made += 1
        else:
            links[slot] = links[links[slot]]
    return owners, places, links.reshape(count, 8)


@kernel
def _averaged(
    lame: np.ndarray, materials: np.ndarray, parents: np.ndarray, shapes: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    sums, matrices = np.zeros((len(shapes), 2)), np.empty((len(shapes), factors.shape[2]), np.float32)
    for element in range(len(parents)):
        for which in range(2):
            sums[parents[element], which] += lame[materials[element], which]
    for element in range(len(shapes)):
        own = factors[shapes[element]]
        for entry in range(factors.shape[2]):
            matrices[element, entry] = sums[element, 0] * own[0, entry] + sums[element, 1] * own[1, entry]
    return sums, matrices


@kernel
def _walls(fine: np.ndarray, transfer: Transfer, corners: np.ndarray, count: int) -> np.ndarray:
    """A coarse node is held only if it would move a fine one that is."""
    walls = np.zeros(count, np.uint8)
    for node in range(len(fine)):
        place = transfer.places[node]
        for each in range(transfer.counts[place] if fine[node] else 0):
            walls[corners[transfer.owners[node], transfer.corners[place, each]]] |= fine[node]
    return walls
