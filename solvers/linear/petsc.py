"""PETSc's Krylov solvers, configured by the user's options."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from petsc4py import PETSc
from scipy import sparse

from scalebridge.solvers.errors import NotConvergedError, ProblemError
from scalebridge.solvers.linear.interface import Assembly
from scalebridge.solvers.linear.library import normal_matrix

_serial_numbers = itertools.count()
# The default is Chebyshev's, which at high contrast underestimates the spectrum and makes the cycle indefinite.
_SAFE_SMOOTHER = {"mg_levels_ksp_type": "richardson", "mg_levels_pc_type": "sor"}
# An island's level is coupled to all its surface. Smoothing or squaring would couple that surface to itself.
_SPARSE_COARSENING = {"pc_gamg_agg_nsmooths": 0, "pc_gamg_aggressive_coarsening": 0}


class Krylov:
    """Conjugate gradients with `preconditioner`, except where the options, which are PETSc's own, say otherwise."""

    def __init__(
        self, matrix: Any, network: Assembly | None, options: Mapping[str, object], preconditioner: str
    ) -> None:
        given, positions = _without_dashes(options), network.positions if network else None
        threshold = {"pc_gamg_threshold": 0.01} if preconditioner == "gamg" and "pc_type" not in given else {}
        contrasting = bool(threshold and network and network.contrasting)
        coarsening, smoother = (_SPARSE_COARSENING, _SAFE_SMOOTHER) if contrasting else ({}, {})
        settings = {"ksp_type": "cg", "pc_type": preconditioner, **threshold, **coarsening, **given}
        self._smoother = {name: value for name, value in smoother.items() if name not in given}
        matrix.setOption(PETSc.Mat.Option.SPD, True)
        if positions is not None and settings["pc_type"] == "gamg":
            coordinates = PETSc.Vec().createWithArray(
                positions.ravel(), bsize=positions.shape[1], comm=matrix.getComm()
            )
            matrix.setNearNullSpace(PETSc.NullSpace().createRigidBody(coordinates))
        # With a prefix of its own, the options reach no other solver in the process.
        prefix = f"scalebridge{next(_serial_numbers)}_"
        database = PETSc.Options(prefix)
        for name, value in settings.items():
            database.setValue(name, value)
        self.ksp = PETSc.KSP().create(matrix.getComm())
        self.ksp.setOptionsPrefix(prefix)
        self.ksp.setOperators(matrix)
        try:
            self.ksp.setFromOptions()
        except PETSc.Error as error:
            raise ProblemError(f"PETSc rejects the options {dict(options)}: {str(error).splitlines()[-1]}") from error
        self._chooses_accuracy, self._database = "ksp_rtol" not in given, database

    def solve(self, right_side: Any, solution: Any, reduction: float) -> int:
        """Gives the iterations."""
        if self._chooses_accuracy:
            self.ksp.setTolerances(rtol=reduction)
        # Only a solve with several levels reads these, and PETSc would warn at exit if they were left unread.
        for name, value in self._smoother.items():
            self._database.setValue(name, value)
        try:
            self.ksp.solve(right_side, solution)
        except PETSc.Error as error:
            raise ProblemError(f"PETSc cannot solve this with its options: {str(error).splitlines()[-1]}") from error
        finally:
            for name in self._smoother:
                self._database.delValue(name)
        code, iterations = self.ksp.getConvergedReason(), self.ksp.getIterationNumber()
        if code < 0:
            reason = next(name for name, value in vars(PETSc.KSP.ConvergedReason).items() if value == code)
            raise NotConvergedError(f"PETSc stopped with {reason} after {iterations} iterations: change its options")
        return iterations


def check_options(options: Mapping[str, object]) -> None:
    matrix = PETSc.Mat().createAIJ((1, 1), comm=PETSc.COMM_SELF)
    matrix.assemble()
    database = PETSc.Options(Krylov(matrix, None, options, "none").ksp.getOptionsPrefix())
    # This solver never runs, and PETSc would warn at exit of the options that only a solve reads.
    for name in _without_dashes(options):
        database.delValue(name)


def csr_arrays(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    matrix.sort_indices()
    return matrix.indptr.astype(PETSc.IntType), matrix.indices.astype(PETSc.IntType), matrix.data


class PetscInverse:
    """In one process. For nodes with displacements, the option `mat_type` (aij, baij or sbaij) selects the storage."""

    def __init__(self, network: Assembly, options: Mapping[str, object], preconditioner: str) -> None:
        self._network, self._options, self._preconditioner = network, _without_dashes(options), preconditioner
        self.iterations = 0
        if network.positions is not None:
            self._storage = str(self._options.pop("mat_type", "aij"))
            self._starts, self._columns, self._values = _assembly_map(
                network.stretch, network.positions.shape[1], self._storage
            )
            matrix = PETSc.Mat().create(PETSc.COMM_SELF)
            matrix.setSizes((network.stretch.shape[1],) * 2, bsize=network.positions.shape[1])
            matrix.setType(self._storage)
            matrix.setPreallocationCSR((self._starts, self._columns))
            self._adopt(matrix)

    def _adopt(self, matrix: Any) -> None:
        self._matrix, (self._solution, self._right_side) = matrix, matrix.createVecs()
        self.krylov = Krylov(matrix, self._network, self._options, self._preconditioner)

    def assemble(self, weights: np.ndarray) -> None:
        if self._network.positions is None:
            normal = normal_matrix(self._network.stretch, weights)
            self._adopt(PETSc.Mat().createAIJ(normal.shape, csr=csr_arrays(normal), comm=PETSc.COMM_SELF))
            return
        # A mesh serves a whole ensemble, so that its pattern is worth keeping.
        insert = self._matrix.setValuesCSR if self._storage == "aij" else self._matrix.setValuesBlockedCSR
        insert(self._starts, self._columns, self._values @ weights)
        self._matrix.assemble()

    def apply(self, residual: np.ndarray, reduction: float) -> np.ndarray:
        self._right_side.array[:] = residual
        self.iterations += self.krylov.solve(self._right_side, self._solution, reduction)
        return self._solution.array.copy()


def _without_dashes(options: Mapping[str, object]) -> dict[str, object]:
    return {name.lstrip("-"): value for name, value in options.items()}


def _assembly_map(
    stretch: sparse.csr_array, node: int, storage: str
) -> tuple[np.ndarray, np.ndarray, sparse.csr_array]:
    """The matrix's CSR pattern, and the linear map from the links' weights to its values, block after block.

    `node` is the number of unknowns of one node.
    """
    links, size = stretch.shape
    entries = np.arange(np.diff(stretch.indptr).max()) + stretch.indptr[:-1, None]
    present = entries < stretch.indptr[1:, None]
    unknowns, factors = (
        stretch.indices.take(entries, mode="clip").astype(np.int64),
        stretch.data.take(entries, mode="clip"),
    )
    rows, columns = np.broadcast_arrays(unknowns[:, :, None], unknowns[:, None, :])
    stored = present[:, :, None] & present[:, None, :]
    if storage == "sbaij":
        stored &= rows // node <= columns // node
    block = 1 if storage == "aij" else node
    width = size // block
    (row, row_within), (column, column_within) = np.divmod(rows[stored], block), np.divmod(columns[stored], block)
    blocks, position = np.unique(row * width + column, return_inverse=True)
    position = (position * block + row_within) * block + column_within
    products = (factors[:, :, None] * factors[:, None, :])[stored]
    indices = position.astype(np.int32), np.nonzero(stored)[0].astype(np.int32)
    values = sparse.csr_array((products, indices), shape=(len(blocks) * block**2, links))
    starts = np.searchsorted(blocks // width, np.arange(width + 1))
    return starts.astype(PETSc.IntType), (blocks % width).astype(PETSc.IntType), values
