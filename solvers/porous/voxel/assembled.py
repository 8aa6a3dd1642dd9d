"""Back ends that assemble the sparse matrix and hand it to SciPy or PETSc."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg, splu

from scalebridge.solvers.errors import NotConvergedError
from scalebridge.solvers.porous.voxel.system import System

_MOST_REFINEMENTS = 20
_MOST_UNKNOWNS_FACTORISED_IN_3D = 20_000
_REDUCTION = 1e-5
Inverse = Callable[[np.ndarray], np.ndarray]


def relax_assembled(
    system: System, tolerance: float, make_inverse: Callable[[sparse.csr_array], Inverse]
) -> tuple[float, float, int]:
    """Refine until a correction lowers the dissipation by less than the tolerance."""
    grid, pressure = system.grid, system.pressure
    cells = np.flatnonzero(system.active)
    unknown = np.full(grid.size, -1, np.int32)
    unknown[cells] = np.arange(len(cells))
    # The face at a periodic axis's high end is the one at its low end again.
    counted = unknown >= 0
    counted[system.fixed[:, 0]] = True
    unknown[system.ghosts[:, 0]] = unknown[system.ghosts[:, 1]]

    after = [np.flatnonzero(counted & (faces > 0)) for faces in grid.faces]
    conductance = np.concatenate(
        [w * g[each].astype(float) for w, g, each in zip(grid.weights, grid.faces, after, strict=True)]
    )
    ends = np.concatenate(
        [np.column_stack([each - stride, each]) for each, stride in zip(after, grid.strides, strict=True)]
    )
    face, side = np.nonzero(unknown[ends] >= 0)
    indices = face.astype(np.int32), unknown[ends[face, side]]
    difference = sparse.csr_array((2.0 * side - 1, indices), shape=(len(ends), len(cells)))
    matrix = (difference.T @ (difference * conductance[:, None])).tocsr()
    if grid.boundary == "periodic":
        # Each cluster's pressure is free by a constant. Its right side sums to zero, so a tie carries nothing.
        anchors = np.unique(connected_components(matrix, directed=False)[1], return_index=True)[1].astype(np.int32)
        ties = np.maximum(matrix.diagonal()[anchors], conductance.min())
        matrix = matrix + sparse.csr_array((ties, (anchors, anchors)), shape=matrix.shape)
    inverse = make_inverse(matrix)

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

    from scalebridge.solvers.petsc import configured_ksp, solve_or_raise

    matrix.sort_indices()
    csr = matrix.indptr.astype(PETSc.IntType), matrix.indices.astype(PETSc.IntType), matrix.data
    operator = PETSc.Mat().createAIJ(matrix.shape, csr=csr, comm=PETSc.COMM_SELF)
    operator.setOption(PETSc.Mat.Option.SPD, True)
    ksp = configured_ksp(
        operator, {"ksp_type": "cg", "pc_type": "gamg", "pc_gamg_threshold": 0.01, "ksp_rtol": _REDUCTION, **options}
    )
    solution, right_side = operator.createVecs()

    def inverse(residual: np.ndarray) -> np.ndarray:
        right_side.array[:] = residual
        solve_or_raise(ksp, right_side, solution)
        return solution.array.copy()

    return inverse
