"""A plain reference for elasticity on voxels: Gauss points, an assembled matrix and a direct solve."""

from itertools import product

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

CORNERS = np.array(list(product((0, 1), repeat=3)))
PAIRS = [(0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1)]


def hooke(young, poisson):
    shear = young / (2 + 2 * poisson)
    matrix = np.diag([2.0 * shear] * 3 + [shear] * 3)
    matrix[:3, :3] += young * poisson / (1 + poisson) / (1 - 2 * poisson)
    return matrix


def strain_matrices(edges):
    """(8, 6, 24) at the Gauss points."""
    matrices = np.zeros((8, 6, 8, 3))
    for matrix, point in zip(matrices, 0.5 + (CORNERS - 0.5) / np.sqrt(3), strict=True):
        factors = np.where(CORNERS, point, 1 - point)
        slopes = [(2 * CORNERS[:, a] - 1) * np.delete(factors, a, 1).prod(axis=1) / edges[a] for a in range(3)]
        for row, (i, j) in enumerate(PAIRS):
            matrix[row, :, i], matrix[row, :, j] = slopes[j], slopes[i]
    return matrices.reshape(8, 6, 24)


def direct_stiffness(labels, phases, boundary="periodic", edges=(1, 1, 1), with_strain=False):
    """`phases` has E and ν for each label. The boundary is periodic or displacement; see `mirrored` for mixed."""
    shape, at_points = np.array(labels.shape), strain_matrices(edges)
    laws = np.array([hooke(*phase) for phase in phases])[labels.ravel()]
    places = np.argwhere(np.ones(labels.shape))[:, None] + CORNERS
    nodes = np.ravel_multi_index((places % shape).T, labels.shape).T
    unknowns = (3 * nodes[:, :, None] + np.arange(3)).reshape(-1, 24)
    entries = np.einsum("gai,eab,gbj->eij", at_points, laws, at_points, optimize=True) / 8
    matrix = sparse.csr_array((entries.ravel(), (unknowns.repeat(24, 1).ravel(), np.tile(unknowns, 24).ravel())))
    forces = np.zeros((matrix.shape[0], 6))
    np.add.at(forces, unknowns, -at_points.mean(axis=0).T @ laws)
    free = matrix.diagonal() > 1e-13 * matrix.diagonal().max()
    if boundary == "displacement":
        free[unknowns.reshape(-1, 8, 3)[(places % shape == 0).any(axis=2)]] = False
    solution = np.zeros_like(forces)
    if free.any():
        # Loose and hinged grains make the matrix singular. Refinement takes the shift out again.
        own = matrix[free][:, free]
        factors = splu((own + 1e-12 * sparse.diags_array(own.diagonal())).tocsc(), "MMD_AT_PLUS_A", 0)
        for _ in range(3):
            solution[free] += factors.solve(forces[free] - own @ solution[free])
    strain = np.eye(6) + np.einsum("gai,eil->egal", at_points, solution[unknowns])
    stiffness = np.einsum("egal,eab,egbm->lm", strain, laws, strain, optimize=True) / 8 / labels.size
    return (stiffness, strain.mean(axis=1).transpose(2, 0, 1).reshape(6, *shape, 6)) if with_strain else stiffness


def mirrored(labels):
    return np.pad(labels, [(0, length) for length in labels.shape], "symmetric")
