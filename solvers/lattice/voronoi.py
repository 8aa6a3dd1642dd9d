"""Voronoi facets of points in the unit cube, clipped to the cube."""

import itertools

import numpy as np
from scipy.spatial import Delaunay

from scalebridge.solvers.kernels.compiled import kernel

_MOST_CORNERS = 256


def facets(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Delaunay edges (m, 2), sorted and with the lower node first, and the areas (m,) of their facets."""
    # Distant corners keep the coplanar wall nodes off the hull; their cells do not reach the cube.
    padded = np.concatenate([points, list(itertools.product((-2.0, 3.0), repeat=3))])
    starts, neighbours = (each.astype(np.int64) for each in Delaunay(padded).vertex_neighbor_vertices)
    edges = np.column_stack([np.repeat(np.arange(len(padded)), np.diff(starts)), neighbours])
    edges = edges[(edges[:, 0] < edges[:, 1]) & (edges[:, 1] < len(points))]
    edges = edges[np.lexsort(edges.T[::-1])]

    along = padded[edges[:, 1]] - padded[edges[:, 0]]
    squared_length = (along**2).sum(axis=1)
    first = np.cross(along, np.eye(3)[np.abs(along).argmin(axis=1)])
    plane = np.stack([first, np.cross(along, first)], axis=1)
    plane /= np.linalg.norm(plane, axis=2, keepdims=True)
    areas = np.empty(len(edges))
    _clipped_areas(padded, starts, neighbours, edges, plane, np.empty((2, _MOST_CORNERS, 2)), areas)
    present = areas > 1e-9 * squared_length
    return edges[present], areas[present]


@kernel
def _clipped_areas(
    points: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    edges: np.ndarray,
    plane: np.ndarray,
    polygon: np.ndarray,
    areas: np.ndarray,
) -> None:
    """Cut a large square in each edge's bisector plane by the six walls and by the first node's other bisectors."""
    for edge in range(len(edges)):
        i, j = edges[edge, 0], edges[edge, 1]
        for corner in range(4):
            polygon[0, corner, 0] = 2.0 if corner < 2 else -2.0
            polygon[0, corner, 1] = 2.0 if 0 < corner < 3 else -2.0
        corners, side = 4, 0
        for cut in range(6 + starts[i + 1] - starts[i]):
            other = neighbours[starts[i] + cut - 6] if cut >= 6 else -1
            if other == j:
                continue
            # What stays satisfies a u + b v <= c, in plane coordinates about the edge's midpoint.
            a, b, c = 0.0, 0.0, 0.0
            for axis in range(3):
                if cut >= 6:
                    normal = points[other, axis] - points[i, axis]
                    through = (points[other, axis] + points[i, axis]) / 2
                else:
                    normal = (2.0 * (cut % 2) - 1) * (axis == cut // 2)
                    through = float(cut % 2)
                a += normal * plane[edge, 0, axis]
                b += normal * plane[edge, 1, axis]
                c += normal * (through - (points[i, axis] + points[j, axis]) / 2)
            kept = 0
            for corner in range(corners):
                following = (corner + 1) % corners
                u0, v0 = polygon[side, corner, 0], polygon[side, corner, 1]
                u1, v1 = polygon[side, following, 0], polygon[side, following, 1]
                beyond0, beyond1 = a * u0 + b * v0 - c, a * u1 + b * v1 - c
                if beyond0 <= 0:
                    polygon[1 - side, kept, 0], polygon[1 - side, kept, 1] = u0, v0
                    kept += 1
                if (beyond0 <= 0) != (beyond1 <= 0):
                    share = beyond0 / (beyond0 - beyond1)
                    polygon[1 - side, kept, 0] = u0 + share * (u1 - u0)
                    polygon[1 - side, kept, 1] = v0 + share * (v1 - v0)
                    kept += 1
            corners, side = kept, 1 - side
        twice = 0.0
        for corner in range(corners):
            following = (corner + 1) % corners
            twice += polygon[side, corner, 0] * polygon[side, following, 1]
            twice -= polygon[side, corner, 1] * polygon[side, following, 0]
        areas[edge] = abs(twice) / 2
