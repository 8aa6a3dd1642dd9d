"""Isotropic Poisson-disc nodes in the unit cube: on its edges, then its faces, then inside."""

import itertools

import numpy as np
from scipy.spatial import Delaunay, KDTree

from scalebridge.solvers.kernels.compiled import kernel

_DARTS_PER_SITE = 30
# Bars in the walls stiffen the cube against stretching along its axes, by 11 % of G on the paper's lattice.
# Closer wall nodes make that layer thinner, and inner nodes offset the rest by keeping a little more distance
# along the axes than along the diagonals. Both effects vanish in proportion to the spacing.
_WALL_SPACING = 0.8
_AXIS_BIAS = 12.0


def cube_nodes(spacing: float, rng: np.random.Generator) -> np.ndarray:
    """Nodes (n, 3) about `spacing` apart, such that a node's Voronoi cell touches only walls that it lies on.

    That property is what makes a homogeneous lattice's bulk modulus exactly E/3.
    """
    wall_spacing = _WALL_SPACING * spacing
    ticks = np.linspace(0, 1, max(round(1 / wall_spacing), 1) + 1)
    sides = [(tick, end) for tick in ticks for end in (0.0, 1.0)]
    frame = np.unique(np.array(sides + [side[::-1] for side in sides]), axis=0)

    walls, holes = [], []
    for axis, level in itertools.product(range(3), (0.0, 1.0)):
        darts = rng.random((round(_DARTS_PER_SITE / wall_spacing**2), 2))
        face = _throw(np.insert(np.concatenate([frame, darts]), axis, level, axis=1), len(frame), wall_spacing, 0.0)
        walls.append(face)
        holes.append(np.insert(_voronoi_vertices(np.delete(face, axis, axis=1)), axis, level, axis=1))
    boundary = np.unique(np.concatenate(walls), axis=0)

    margin = wall_spacing / 2
    darts = rng.uniform(margin, 1 - margin, (round(_DARTS_PER_SITE / spacing**3), 3))
    # A wall's points farthest from its own nodes are their Voronoi vertices: no inner node may come closer.
    vertices = np.concatenate(holes)
    clearance = KDTree(boundary).query(vertices)[0]
    near = np.flatnonzero(((darts < (reach := 1.001 * clearance.max())) | (darts > 1 - reach)).any(axis=1))
    tree = KDTree(darts[near], leafsize=64, balanced_tree=False, compact_nodes=False)
    intruders = itertools.chain.from_iterable(tree.query_ball_point(vertices, clearance * (1 + 1e-9)))
    darts = np.delete(darts, near[np.fromiter(intruders, int)], axis=0)
    return np.concatenate([_throw(darts, 0, spacing, min(_AXIS_BIAS * spacing, 0.6)), boundary])


def _voronoi_vertices(points: np.ndarray) -> np.ndarray:
    corners = points[Delaunay(points).simplices]
    sides = corners[:, 1:] - corners[:, :1]
    proper = np.abs(np.linalg.det(sides)) > 1e-14
    offsets = np.linalg.solve(2 * sides[proper], (sides[proper] ** 2).sum(axis=2, keepdims=True))
    return np.clip(corners[proper, 0] + offsets[..., 0], 0, 1)


def _throw(points: np.ndarray, fixed: int, spacing: float, bias: float) -> np.ndarray:
    """The first `fixed` points, then each later one that lies at least `spacing` from all kept before it.

    With a `bias`, less distance suffices away from the axes.
    """
    cells = int(1 / spacing) + 3
    kept = np.zeros(len(points), np.bool_)
    _keep_distant(points, fixed, spacing, bias, np.full((cells,) * 3, -1), np.full(len(points), -1), kept)
    return points[kept]


@kernel
def _keep_distant(
    points: np.ndarray, fixed: int, spacing: float, bias: float, newest: np.ndarray, older: np.ndarray, kept: np.ndarray
) -> None:
    for point in range(len(points)):
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        i, j, k = int(x / spacing) + 1, int(y / spacing) + 1, int(z / spacing) + 1
        free = True
        for near in range(27 if point >= fixed else 0):
            cell = (near + 13) % 27  # the dart's own cell first, where a clash is likeliest
            other = newest[i + cell // 9 - 1, j + cell // 3 % 3 - 1, k + cell % 3 - 1]
            while free and other >= 0:
                xx, yy, zz = (points[other, 0] - x) ** 2, (points[other, 1] - y) ** 2, (points[other, 2] - z) ** 2
                squared = xx + yy + zz
                free = squared >= spacing * spacing * (1 - bias * (xx * yy + yy * zz + zz * xx) / squared**2)
                other = older[other]
            if not free:
                break
        if free:
            kept[point] = True
            older[point] = newest[i, j, k]
            newest[i, j, k] = point
