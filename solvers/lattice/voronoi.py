"""Voronoi facets of evenly spread points in the unit cube, clipped to the cube.

Each cell is cut out by its node's nearest neighbours alone. One that is more than twice as far as the cell's farthest
corner cannot cut it, which shows when enough of them have been tried. The cube's own corners must be nodes.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from scalebridge.solvers.kernels.compiled import inlined, kernel

_MOST_CORNERS = 256
_USUAL_NEIGHBOURS, _NODES_AT_ONCE = 36, 2**14
_WALLS = np.concatenate([-np.eye(3), np.eye(3)])
_SMALLEST_FACET = 1e-9


class _Cells(NamedTuple):
    centres: np.ndarray
    """(n, 3)."""
    spans: np.ndarray
    """(n, k, 3) from each centre to its neighbours, the nearest first."""


def facets(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Delaunay edges (m, 2), sorted and with the lower node first, and the areas (m,) of their facets."""
    tree, blocks = KDTree(points), np.array_split(np.arange(len(points)), -(-len(points) // _NODES_AT_ONCE))
    found = [part for nodes in blocks for part in _facets_of(nodes, tree, _USUAL_NEIGHBOURS)]
    low, high, areas = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(low * len(points) + high)
    return np.column_stack([low, high])[order], areas[order]


def _facets_of(nodes: np.ndarray, tree: KDTree, count: int) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Towards higher nodes: both ends and the area."""
    count, centres = min(count, tree.n - 1), tree.data[nodes]
    distances, neighbours = (each[:, 1:] for each in tree.query(centres, count + 1))
    areas, radii = np.zeros(neighbours.shape), np.zeros(len(nodes))
    _cut_cells(_Cells(centres, tree.data[neighbours] - centres[:, None]), _WALLS, areas, radii)
    is_whole = (2 * radii <= distances[:, -1]) | (count == tree.n - 1)
    present = (areas > _SMALLEST_FACET * distances**2) & (neighbours > nodes[:, None]) & is_whole[:, None]
    found = np.repeat(nodes, present.sum(axis=1)), neighbours[present], areas[present]
    return [found, *([] if is_whole.all() else _facets_of(nodes[~is_whole], tree, 2 * count))]


@kernel
def _cut_cells(cells: _Cells, walls: np.ndarray, areas: np.ndarray, radii: np.ndarray) -> None:
    """Cut a large square in each bisector plane by the walls and the other bisectors. `radii` reach the corners."""
    polygon, count = np.empty((2, _MOST_CORNERS, 2)), cells.spans.shape[1]
    for node in range(len(radii)):
        spans, centre = cells.spans[node], cells.centres[node]
        for own in range(count):
            along = _vector(spans, own)
            first, second = _across(along)
            for corner in range(4):
                polygon[0, corner, 0] = 2.0 if corner < 2 else -2.0
                polygon[0, corner, 1] = 2.0 if 0 < corner < 3 else -2.0
            corners, side, squared_reach = 4, 0, np.inf
            for cut in range(count + len(walls)):
                normal = _vector(spans, cut) if cut < count else _vector(walls, cut - count)
                if cut >= count:
                    level = max(_dot(normal, (1.0, 1.0, 1.0)), 0.0) - _dot(normal, (centre[0], centre[1], centre[2]))
                    is_clear = level * level > squared_reach
                else:
                    level = _dot(normal, normal) / 2
                    is_clear = cut == own or level > 2 * squared_reach
                if is_clear:
                    continue
                a, b, c = _dot(normal, first), _dot(normal, second), level - _dot(normal, along) / 2
                corners, squared_radius = _clip(polygon, side, corners, a, b, c)
                side, squared_reach = 1 - side, squared_radius + _dot(along, along) / 4
                if not corners:
                    break
            if corners:
                areas[node, own], radii[node] = _area(polygon, side, corners), max(radii[node], np.sqrt(squared_reach))


@inlined
def _vector(rows: np.ndarray, row: int) -> tuple[float, float, float]:
    return rows[row, 0], rows[row, 1], rows[row, 2]


@inlined
def _dot(a: tuple[float, float, float], b: tuple[float, float, float]) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def _across(along: tuple[float, float, float]) -> tuple[tuple[float, float, float], tuple[float, float, float]]:
    """Two unit vectors at right angles to it and to each other."""
    x, y, z = along
    u, v, w = (-y, x, 0.0) if abs(x) > abs(z) else (0.0, -z, y)
    first = 1 / np.sqrt(u * u + v * v + w * w)
    second = first / np.sqrt(_dot(along, along))
    return (first * u, first * v, first * w), (
        second * (y * w - z * v),
        second * (z * u - x * w),
        second * (x * v - y * u),
    )


@inlined
def _clip(polygon: np.ndarray, side: int, corners: int, a: float, b: float, c: float) -> tuple[int, float]:
    """Copy the part with a u + b v ≤ c to the other side. Gives its corners, and their largest u² + v²."""
    kept, squared_radius = 0, 0.0
    u0, v0 = polygon[side, corners - 1, 0], polygon[side, corners - 1, 1]
    for corner in range(corners):
        u1, v1 = polygon[side, corner, 0], polygon[side, corner, 1]
        beyond0, beyond1 = a * u0 + b * v0 - c, a * u1 + b * v1 - c
        if (beyond0 <= 0) != (beyond1 <= 0):
            share = beyond0 / (beyond0 - beyond1)
            u, v = u0 + share * (u1 - u0), v0 + share * (v1 - v0)
            polygon[1 - side, kept, 0], polygon[1 - side, kept, 1] = u, v
            kept, squared_radius = kept + 1, max(squared_radius, u * u + v * v)
        if beyond1 <= 0:
            polygon[1 - side, kept, 0], polygon[1 - side, kept, 1] = u1, v1
            kept, squared_radius = kept + 1, max(squared_radius, u1 * u1 + v1 * v1)
        u0, v0 = u1, v1
    return kept, squared_radius


@inlined
def _area(polygon: np.ndarray, side: int, corners: int) -> float:
    twice = 0.0
    for corner in range(corners):
        following = (corner + 1) % corners
        twice += polygon[side, corner, 0] * polygon[side, following, 1]
        twice -= polygon[side, corner, 1] * polygon[side, following, 0]
    return abs(twice) / 2
