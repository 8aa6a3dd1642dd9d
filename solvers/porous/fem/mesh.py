"""Six-noded triangles on the unit square whose edges follow the discs."""

from dataclasses import replace

import numpy as np
import skfem

from scalebridge.geometry.shapes import Obstacles

_BISECTIONS = 45
# A vertex this close to a disc, in grid steps, counts as lying on it; cutting there would leave a sliver.
_ON_SURFACE = 1e-3
# An edge bends onto its arc only by this share of its triangles' heights, so that none turns inside out.
_LARGEST_BEND = 0.2


def conforming_mesh(obstacles: Obstacles, divisions: int) -> tuple[skfem.MeshTri2, np.ndarray]:
    """A regular mesh, cut along the discs, and which of its triangles lie inside them.

    Gaps and discs narrower than one of the `divisions` are not resolved.
    """
    ticks = np.linspace(0, 1, divisions + 1)
    background = skfem.MeshTri.init_tensor(ticks, ticks)
    points = background.p.T
    distance = obstacles.distance(points)
    side = np.sign(distance) * (np.abs(distance) > _ON_SURFACE / divisions)

    ends = background.facets.T
    cut = np.flatnonzero(side[ends[:, 0]] * side[ends[:, 1]] < 0)
    crossing = {frozenset(pair): len(points) + number for number, pair in enumerate(ends[cut].tolist())}
    points = np.concatenate([points, _crossings(obstacles, points[ends[cut, 0]], points[ends[cut, 1]])])
    side = np.concatenate([side, np.zeros(len(cut))])

    whole = np.ptp(side[background.t], axis=0) < 2
    pieces = [piece for corners in background.t.T[~whole].tolist() for piece in _split(corners, crossing, side)]
    triangles = np.concatenate([background.t.T[whole], np.array(pieces, dtype=int).reshape(-1, 3)])
    mesh = skfem.MeshTri2.from_mesh(skfem.MeshTri(np.ascontiguousarray(points.T), np.ascontiguousarray(triangles.T)))
    votes = side[mesh.t].sum(axis=0)
    inside = np.where(votes, votes, obstacles.distance(points[mesh.t].mean(axis=0))) < 0
    return _bent(mesh, inside, obstacles), inside


def _crossings(obstacles: Obstacles, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first_inside = obstacles.distance(first) < 0
    for _ in range(_BISECTIONS):
        middle = (first + second) / 2
        same = ((obstacles.distance(middle) < 0) == first_inside)[:, None]
        first, second = np.where(same, middle, first), np.where(same, second, middle)
    return first


def _split(corners: list[int], crossing: dict[frozenset[int], int], side: np.ndarray) -> list[list[int]]:
    """The triangles of the polygons on either side of the cut."""
    outline = []
    for corner, following in zip(corners, corners[1:] + corners[:1], strict=True):
        outline.append(corner)
        if (edge := frozenset((corner, following))) in crossing:
            outline.append(crossing[edge])
    polygons = ([point for point in outline if side[point] * sign >= 0] for sign in (1, -1))
    return [[polygon[0], *polygon[fan : fan + 2]] for polygon in polygons for fan in range(1, len(polygon) - 1)]


def _bent(mesh: skfem.MeshTri2, inside: np.ndarray, obstacles: Obstacles) -> skfem.MeshTri2:
    """Move the middle nodes of the edges between the phases onto the discs."""
    nodes = mesh.doflocs.T.copy()
    facets = np.flatnonzero((mesh.f2t[1] >= 0) & (inside[mesh.f2t[0]] != inside[mesh.f2t[1]]))
    middle = mesh.nvertices + facets
    tangent = nodes[mesh.facets[1, facets]] - nodes[mesh.facets[0, facets]]
    normal = tangent[:, ::-1] * [1, -1]
    corners = nodes[mesh.t[:, mesh.f2t[:, facets]]]
    sides = np.moveaxis(corners[1:] - corners[0], 0, -2)
    reach = _LARGEST_BEND * np.abs(np.linalg.det(sides)).min(axis=0) / (tangent**2).sum(axis=1)
    first, second = (nodes[middle] + sign * np.minimum(reach, _LARGEST_BEND)[:, None] * normal for sign in (1, -1))
    safe = obstacles.distance(first) * obstacles.distance(second) < 0
    nodes[middle[safe]] = _crossings(obstacles, first[safe], second[safe])
    return replace(mesh, doflocs=np.ascontiguousarray(nodes.T))
