"""The same cycle on dense matrices, written to be read. The kernels must give what this does."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from scalebridge.solvers.linear.multigrid.cycle import RELAXATIONS
from scalebridge.solvers.linear.multigrid.hierarchy import Hierarchy


@dataclass(frozen=True)
class Level:
    matrix: np.ndarray
    prolongation: np.ndarray
    """(nodes, nodes of the next level): 1 where a node belongs to an aggregate."""
    twice: bool
    order: np.ndarray
    """In which a forward sweep takes the nodes."""

    def sweep(self, residual: np.ndarray, forward: bool) -> np.ndarray:
        change, order = np.empty_like(residual), self.order
        change[order] = solve_triangular(self.matrix[np.ix_(order, order)], residual[order], lower=forward)
        return change


def membership(aggregate: np.ndarray, count: int) -> np.ndarray:
    return (aggregate[:, None] == np.arange(count)).astype(float)


def galerkin_levels(matrix: np.ndarray, hierarchy: Hierarchy) -> list[Level]:
    """From the first coarse level's matrix. Only the choice of aggregates and chunks is taken from the hierarchy."""
    levels, first = [], [*hierarchy.first, hierarchy.first[-1]]
    for level, twice in enumerate(hierarchy.twice):
        parents = hierarchy.parents[first[level] : first[level + 1]]
        prolongation = membership(parents - first[level + 1], first[level + 2] - first[level + 1])
        count = 2 * hierarchy.pairs[level]
        chunks = np.split(np.arange(len(matrix)), len(matrix) * np.arange(1, count) // count)
        levels.append(Level(matrix, prolongation, twice, np.concatenate(chunks[::2] + chunks[1::2])))
        matrix = prolongation.T @ matrix @ prolongation
    return levels


def k_cycle(levels: list[Level], right_side: np.ndarray) -> np.ndarray:
    """The best combination of one or two directions, each from Gauss–Seidel sweeps around the next level's cycle."""
    level, *deeper = levels
    matrix, directions, solution = level.matrix, [], np.zeros_like(right_side)
    for _ in range(1 + level.twice):
        residual = right_side - matrix @ solution
        z = level.sweep(residual, forward=True)
        if deeper:
            z += level.prolongation @ k_cycle(deeper, level.prolongation.T @ (residual - matrix @ z))
        directions.append(z + level.sweep(residual - matrix @ z, forward=False))
        basis = np.array(directions).T
        solution = basis @ np.linalg.solve(basis.T @ matrix @ basis, basis.T @ right_side)
    return solution


def cycle(matrix: np.ndarray, red: np.ndarray, piece: np.ndarray, hierarchy: Hierarchy, r: np.ndarray) -> np.ndarray:
    """z ≈ A⁻¹r, given each unknown's colour and piece."""
    prolongation = membership(piece, hierarchy.first[1])
    half_sweeps = [
        relaxation * (red ^ bool(sweep % 2)) / matrix.diagonal() for sweep, relaxation in enumerate(RELAXATIONS)
    ]
    z = np.zeros_like(r)
    for factors in half_sweeps:
        z += factors * (r - matrix @ z)
    levels = galerkin_levels(prolongation.T @ matrix @ prolongation, hierarchy)
    z += prolongation @ k_cycle(levels, prolongation.T @ (r - matrix @ z))
    for factors in reversed(half_sweeps):
        z += factors * (r - matrix @ z)
    return z
