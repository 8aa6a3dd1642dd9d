"""PETSc's Krylov solvers on the assembled matrix."""

from collections.abc import Mapping

import numpy as np
from petsc4py import PETSc
from scipy import sparse

from scalebridge.solvers.lattice.backends.base import AssembledBackend
from scalebridge.solvers.lattice.mesh import Lattice
from scalebridge.solvers.petsc import configured_ksp, solve_or_raise

# ICC is as fast at the paper's contrast, but breaks down at high ones; over-relaxation cannot.
_DEFAULTS = {"ksp_type": "cg", "pc_type": "eisenstat"}


class PetscBackend(AssembledBackend):
    """`options` go to the KSP as they are; `mat_type` (aij, baij or sbaij) selects the matrix storage."""

    def __init__(self, lattice: Lattice, tolerance: float, options: Mapping[str, object]) -> None:
        super().__init__(lattice, tolerance)
        options = {**_DEFAULTS, **{name.lstrip("-"): value for name, value in options.items()}}
        storage = str(options.pop("mat_type", "aij"))
        self._chooses_accuracy = "ksp_rtol" not in options
        self._blocked = storage != "aij"
        self._starts, self._columns, self._values = _assembly_map(lattice, storage)

        size = 3 * lattice.free
        self._matrix = PETSc.Mat().create(PETSc.COMM_SELF)
        self._matrix.setSizes((size, size), bsize=3)
        self._matrix.setType(storage)
        self._matrix.setPreallocationCSR((self._starts, self._columns))
        self._matrix.setOption(PETSc.Mat.Option.SPD, True)
        if options["pc_type"] == "gamg":
            positions = PETSc.Vec().createWithArray(
                lattice.nodes[: lattice.free].ravel(), bsize=3, comm=PETSc.COMM_SELF
            )
            self._matrix.setNearNullSpace(PETSc.NullSpace().createRigidBody(positions))
        self.ksp = configured_ksp(self._matrix, options)
        self._solution, self._right_side = self._matrix.createVecs()

    def assemble(self, moduli: np.ndarray) -> None:
        insert = self._matrix.setValuesBlockedCSR if self._blocked else self._matrix.setValuesCSR
        insert(self._starts, self._columns, self._values @ moduli)
        self._matrix.assemble()

    def correction(self, residual: np.ndarray, reduction: float) -> np.ndarray:
        if self._chooses_accuracy:
            self.ksp.setTolerances(rtol=reduction)
        self._right_side.array[:] = residual
        solve_or_raise(self.ksp, self._right_side, self._solution)
        return self._solution.array.copy()


def _assembly_map(lattice: Lattice, storage: str) -> tuple[np.ndarray, np.ndarray, sparse.csr_array]:
    """The matrix's CSR pattern, and the linear map from bar moduli to its values, block after block."""
    size = 3 * lattice.free
    unknowns = (3 * lattice.bars[:, :, None] + np.arange(3)).reshape(-1, 6)
    signed = np.concatenate([-lattice.directions, lattice.directions], axis=1)
    rows, columns = np.broadcast_arrays(unknowns[:, :, None], unknowns[:, None, :])
    stored = (rows < size) & (columns < size)
    if storage == "sbaij":
        stored &= rows // 3 <= columns // 3
    block = 1 if storage == "aij" else 3
    width = size // block
    (row, row_within), (column, column_within) = np.divmod(rows[stored], block), np.divmod(columns[stored], block)
    blocks, position = np.unique(row * width + column, return_inverse=True)
    position = (position * block + row_within) * block + column_within
    weights = (lattice.unit_stiffness[:, None, None] * signed[:, :, None] * signed[:, None, :])[stored]
    indices = position.astype(np.int32), np.nonzero(stored)[0].astype(np.int32)
    values = sparse.csr_array((weights, indices), shape=(len(blocks) * block**2, len(lattice.bars)))
    starts = np.searchsorted(blocks // width, np.arange(width + 1))
    return starts.astype(PETSc.IntType), (blocks % width).astype(PETSc.IntType), values
