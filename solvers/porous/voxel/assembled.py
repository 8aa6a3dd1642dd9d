"""Back ends that assemble the sparse matrix and hand it to SciPy or PETSc."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg, splu

from scalebridge.solvers.errors import NotConvergedError
from scalebridge.solvers.porous.voxel.clusters import clusters
from scalebridge.solvers.porous.voxel.system import System

_MOST_REFINEMENTS = 20
_MOST_UNKNOWNS_FACTORISED_IN_3D = 20_000
_REDUCTION = 1e-5
Inverse = Callable[[np.ndarray], np.ndarray]


def number_unknowns(system: System) -> np.ndarray:
    """For each cell, ghosts included, the number of its unknown pressure, or −1."""
    grid = system.grid
    cells = np.flatnonzero(system.active)
    if grid.boundary == "periodic":
        # Each cluster's pressure is free by a constant, so one of its cells keeps the value that it has.
        cluster = clusters(system.edges[0], len(grid.blocks))[grid.aggregate[cells]]
        cells = np.delete(cells, np.unique(cluster, return_index=True)[1])
    unknown = np.full(grid.size, -1, np.int32)
    unknown[cells] = np.arange(len(cells))
    unknown[system.ghosts[:, 0]] = unknown[system.ghosts[:, 1]]
    return unknown


def faces_between(system: System, low: int, high: int) -> tuple[np.ndarray, np.ndarray]:
    """The cells (m, 2) and conductances (m,) of the open faces that lie before the cells from `low` to `high`."""
    grid, fixed = system.grid, system.fixed[:, 0]
    # The face at a periodic axis's high end is the one at its low end again.
    counted = grid.aggregate[low:high] >= 0
    counted[fixed[(low <= fixed) & (fixed < high)] - low] = True
    ends, conductances = [], []
    for faces, stride, weight in zip(grid.faces, grid.strides, grid.weights, strict=True):
        cells = low + np.flatnonzero(counted & (faces[low:high] > 0))
        ends.append(np.column_stack([cells - stride, cells]))
        conductances.append(weight * faces[cells].astype(float))
    return np.concatenate(ends), np.concatenate(conductances)


def difference_matrix(unknowns: np.ndarray, count: int) -> sparse.csr_array:
    """From the unknown pressures to their rise across each face, given the faces' unknowns (m, 2)."""
    face, side = np.nonzero(unknowns >= 0)
    return sparse.csr_array(
        (2.0 * side - 1, (face.astype(np.int32), unknowns[face, side])), shape=(len(unknowns), count)
    )


def relax_assembled(
    system: System, tolerance: float, make_inverse: Callable[[sparse.csr_array], Inverse]
) -> tuple[float, float, int]:
    """Refine until a correction lowers the dissipation by less than the tolerance."""
    grid, pressure = system.grid, system.pressure
    unknown = number_unknowns(system)
    ends, conductance = faces_between(system, 0, grid.size)
    if unknown.max() < 0:
        return float(conductance @ np.diff(pressure[ends])[:, 0] ** 2), 0.0, 0
    difference = difference_matrix(unknown[ends], int(unknown.max()) + 1)
    inverse = make_inverse((difference.T @ (difference * conductance[:, None])).tocsr())

    moved = np.flatnonzero(unknown >= 0)
    error = np.inf
    for done in range(_MOST_REFINEMENTS):
        rise = pressure[ends[:, 1]] - pressure[ends[:, 0]]
        dissipation = float(conductance @ rise**2)
        if error <= tolerance:
            return dissipation, error, done
        residual = -(difference.T @ (conductance * rise))
        correction = inverse(residual)
        pressure[moved] += correction[unknown[moved]]
        error = abs(float(correction @ residual)) / dissipation
    raise NotConvergedError(f"the flow solve reached a relative error of {error:.1e}, not {tolerance:.1e}")


def scipy_inverse(matrix: sparse.csr_array, dimensions: int) -> Inverse:
    if dimensions == 2 or matrix.shape[0] <= _MOST_UNKNOWNS_FACTORISED_IN_3D:
        return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve
    jacobi = sparse.diags_array(1 / matrix.diagonal())

    def inverse(residual: np.ndarray) -> np.ndarray:
        correction, stopped_at = cg(matrix, residual, rtol=_REDUCTION, M=jacobi, maxiter=100_000)
        if stopped_at:
            raise NotConvergedError(f"SciPy's conjugate gradients did not converge in {stopped_at} iterations")
        return correction

    return inverse


def petsc_inverse(matrix: sparse.csr_array, options: Mapping[str, object]) -> Inverse:
    from petsc4py import PETSc

    from scalebridge.solvers.petsc import configured_ksp, multigrid_unless, solve_or_raise

    matrix.sort_indices()
    csr = matrix.indptr.astype(PETSc.IntType), matrix.indices.astype(PETSc.IntType), matrix.data
    operator = PETSc.Mat().createAIJ(matrix.shape, csr=csr, comm=PETSc.COMM_SELF)
    operator.setOption(PETSc.Mat.Option.SPD, True)
    ksp = configured_ksp(operator, multigrid_unless(options), _REDUCTION)
    solution, right_side = operator.createVecs()

    def inverse(residual: np.ndarray) -> np.ndarray:
        right_side.array[:] = residual
        solve_or_raise(ksp, right_side, solution)
        return solution.array.copy()

    return inverse
