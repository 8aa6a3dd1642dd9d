"""Any system, assembled and handed to a library: iterative refinement around its approximate inverse."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, cg, splu

from scalebridge.solvers.errors import NotConvergedError
from scalebridge.solvers.linear.interface import Assembly, Solution, System, not_converged, relative_excess

_MOST_REFINEMENTS = 20
_REDUCTION, _DEEPEST_REDUCTION = 1e-5, 1e-9


class Inverse(Protocol):
    """Of A = stretchᵀ diag(weights) stretch, for one network's links."""

    iterations: int
    """So far."""

    def assemble(self, weights: np.ndarray) -> None: ...

    def apply(self, residual: np.ndarray, reduction: float) -> np.ndarray:
        """Solve A x = residual until the residual's norm has shrunk by `reduction`, or raise."""
        ...


def normal_matrix(stretch: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    return (stretch.T @ (stretch * weights[:, None])).tocsr()


def factorised(matrix: sparse.sparray) -> SuperLU:
    """Of a symmetric positive definite matrix. On meshes in 2-D, SuperLU's usual panels would double the time."""
    options = {"SymmetricMode": True}
    return splu(sparse.csc_array(matrix), "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=1, panel_size=1, options=options)


class ScipyInverse:
    """A factorisation where that is affordable, and else conjugate gradients with Jacobi's preconditioner."""

    def __init__(self, network: Assembly) -> None:
        self._stretch, self._direct, self.iterations = network.stretch, network.factorisable, 0

    def assemble(self, weights: np.ndarray) -> None:
        self._matrix = normal_matrix(self._stretch, weights)
        if self._direct:
            self._factors = factorised(self._matrix)

    def apply(self, residual: np.ndarray, reduction: float) -> np.ndarray:
        def count(_: object = None) -> None:
            self.iterations += 1

        if self._direct:
            count()
            return self._factors.solve(residual)
        jacobi = sparse.diags_array(1 / self._matrix.diagonal())
        solution, stopped_at = cg(self._matrix, residual, rtol=reduction, M=jacobi, maxiter=100_000, callback=count)
        if stopped_at:
            raise NotConvergedError(f"SciPy's conjugate gradients did not converge in {stopped_at} iterations")
        return solution


class LibrarySolver:
    def __init__(self, make_inverse: Callable[[Assembly], Inverse], tolerance: float) -> None:
        self._make_inverse, self._tolerance = make_inverse, tolerance
        self._prepared: tuple[sparse.csr_array, Inverse] | None = None

    def inverse(self, network: Assembly) -> Inverse:
        """It is kept for as long as the networks have the same links."""
        if self._prepared is None or self._prepared[0] is not network.stretch:
            self._prepared = None
            self._prepared = network.stretch, self._make_inverse(network)
        return self._prepared[1]

    def solve(self, system: System) -> Solution:
        network = system.assembled()
        shape = len(network.weights), len(network.imposed)
        unknowns, (energy, error) = np.zeros((*shape, network.stretch.shape[1])), np.zeros((2, *shape))
        if not unknowns.size:
            return Solution(system.values(unknowns), np.array(network.weights) @ network.imposed.T**2 / 2, error, 0)
        inverse = self.inverse(network)
        before = inverse.iterations
        for specimen, weights in enumerate(network.weights):
            inverse.assemble(weights)
            for load in range(len(network.imposed)):
                energy[specimen, load], error[specimen, load] = self._refine(
                    network, specimen, load, unknowns[specimen, load]
                )
        return Solution(system.values(unknowns), energy, error, inverse.iterations - before)

    def corrections(self, system: System, residuals: np.ndarray, reduction: float) -> np.ndarray:
        """A Newton step: for each specimen, solve A x = its residual until that has shrunk by `reduction`."""
        network, solutions = system.assembled(), np.zeros_like(residuals)
        inverse = self.inverse(network)
        for specimen in np.flatnonzero(residuals.any(axis=1)).tolist():
            inverse.assemble(network.weights[specimen])
            solutions[specimen] = inverse.apply(residuals[specimen], reduction)
        return solutions

    def _refine(self, network: Assembly, specimen: int, load: int, unknowns: np.ndarray) -> tuple[float, float]:
        """Without a bound, the error is taken to be what the last correction gained."""
        inverse, weights, stretched = self.inverse(network), network.weights[specimen], network.imposed[load]
        error, reduction = np.inf, _REDUCTION
        for _ in range(_MOST_REFINEMENTS):
            force = weights * stretched
            energy, residual = force @ stretched / 2, -(network.stretch.T @ force)
            if network.bounds is not None:
                error = network.bounds[specimen] @ residual**2 / energy
            elif network.excess:
                error = relative_excess(network.excess(force), energy)
            if error <= self._tolerance:
                return energy, error
            if network.bounds is not None:
                reduction = max(0.3 * np.sqrt(self._tolerance / error), _DEEPEST_REDUCTION)
            correction = inverse.apply(residual, reduction)
            unknowns += correction
            stretched = stretched + network.stretch @ correction
            if network.bounds is None and not network.excess:
                error = abs(correction @ residual) / (2 * energy)
        raise not_converged(error, self._tolerance)
