"""The Delaunay truss that all realisations share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from scalebridge.solvers.lattice.nodes import cube_nodes
from scalebridge.solvers.lattice.voronoi import facets

_ATTEMPTS = 12


@dataclass(frozen=True, eq=False)
class Lattice:
    """A truss that fills the cube [0, edge]³, in mm. The first `free` nodes are inside; the rest lie on the walls."""

    edge: float
    nodes: np.ndarray
    """(n, 3) positions."""
    free: int
    bars: np.ndarray
    """(m, 2) node numbers, the lower first, in sorted order."""
    areas: np.ndarray
    """(m,) Voronoi facet areas: Σ area × length = 3 × volume."""

    @cached_property
    def spans(self) -> np.ndarray:
        """(m, 3) vectors from each bar's first node to its second."""
        return self.nodes[self.bars[:, 1]] - self.nodes[self.bars[:, 0]]

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.linalg.norm(self.spans, axis=1)

    @cached_property
    def directions(self) -> np.ndarray:
        return self.spans / self.lengths[:, None]

    @cached_property
    def unit_stiffness(self) -> np.ndarray:
        """(m,) A/ℓ: the axial stiffness of each bar at E = 1."""
        return self.areas / self.lengths

    @cached_property
    def compatibility(self) -> sparse.csr_array:
        """The (m, 3 free) matrix B that turns the free nodes' displacements into bar elongations."""
        return compatibility_matrix(self.bars, self.directions, self.free)

    def middle_slab(self) -> np.ndarray:
        """Which bars lie in a thin slab half-way along z."""
        return np.abs(self.nodes[self.bars, 2].mean(axis=1) - self.edge / 2) < 0.4 * np.median(self.lengths)

    def affine_elongations(self, strains: np.ndarray, bars: slice = slice(None)) -> np.ndarray:
        """(loads, m) elongations ℓ n·εn if every node followed the uniform strains (loads, 3, 3)."""
        return np.einsum("bi,lij,bj->lb", self.directions[bars], strains, self.spans[bars], order="C")


def compatibility_matrix(bars: np.ndarray, directions: np.ndarray, free: int) -> sparse.csr_array:
    rows = np.repeat(np.arange(len(bars)), 6)
    columns = (3 * bars[:, :, None] + np.arange(3)).ravel()
    values = np.stack([-directions, directions], axis=1).ravel()
    inside = columns < 3 * free
    indices = rows[inside].astype(np.int32), columns[inside].astype(np.int32)
    return sparse.csr_array((values[inside], indices), shape=(len(bars), 3 * free))


def build_lattice(edge: float, bars: int, seed: int = 0, tolerance: float = 0.01) -> Lattice:
    """A lattice with `bars` bars, to within the tolerance. Of a few thousand, the closest of several attempts."""
    divisions = _expected_divisions(bars)
    attempts = []
    for attempt in range(_ATTEMPTS):
        attempts.append(_lattice_with_spacing(edge, 1 / divisions, np.random.default_rng([seed, attempt])))
        ratio = bars / len(attempts[-1].bars)
        if abs(1 / ratio - 1) <= tolerance:
            break
        divisions *= ratio ** (1 / 3)
    return min(attempts, key=lambda lattice: abs(len(lattice.bars) - bars))


def _expected_divisions(bars: int) -> float:
    """Edge over node spacing. The bar count is close to a cubic in it, fitted once to this node generator."""
    return 0.577 * bars ** (1 / 3) - 1.19


def _lattice_with_spacing(edge: float, spacing: float, rng: np.random.Generator) -> Lattice:
    points = cube_nodes(spacing, rng)
    on_wall = ((points == 0) | (points == 1)).any(axis=1)
    # Row by row through the cube: neighbours stay close in memory, and Gauss–Seidel sweeps carry information far.
    rows = np.floor(points / spacing)
    points = points[np.lexsort((points[:, 2], rows[:, 1], rows[:, 0], on_wall))]
    bars, areas = facets(points)
    return Lattice(edge, points * edge, int((~on_wall).sum()), bars, areas * edge**2)
