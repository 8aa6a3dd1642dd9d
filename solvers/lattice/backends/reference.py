"""The plain reference: SciPy's conjugate gradients on the assembled matrix, in double precision."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from scalebridge.solvers.lattice.backends.base import AssembledBackend


class ScipyBackend(AssembledBackend):
    def assemble(self, moduli: np.ndarray) -> None:
        self._matrix = self.lattice.stiffness_matrix(moduli)
        self._jacobi = sparse.diags_array(1 / self._matrix.diagonal())

    def correction(self, residual: np.ndarray, reduction: float) -> np.ndarray:
        return cg(self._matrix, residual, rtol=reduction, M=self._jacobi, maxiter=5_000)[0]
