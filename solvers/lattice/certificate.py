"""A guaranteed bound on the energy error of an approximate lattice solution.

Any displacement overestimates the energy, by ½ rᵀA⁻¹r with r its residual. With A₁ the stiffness matrix at
E = 1, D₁ its diagonal and λ₁ the lowest eigenvalue of D₁⁻¹A₁, we have A ≥ E_min A₁ ≥ E_min λ₁ D₁, so

    W − W_exact ≤ rᵀD₁⁻¹r / (2 λ₁ E_min).

A₁ belongs to the mesh, so one eigenvalue serves the whole ensemble. Any preconditioner of A₁ can stand for D₁; our own
solver takes symmetric over-relaxation, whose bound is four times as tight.
"""

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal
from scipy.sparse.linalg import LinearOperator, eigsh

from scalebridge.solvers.lattice.mesh import Lattice

_EIGENVALUE_ACCURACY = 0.05


def residual_weights(lattice: Lattice) -> np.ndarray:
    """Weights w (3 free,) such that W − W_exact ≤ Σ w r² / E_min."""
    elongate, gather, stiffness = lattice.compatibility, lattice.compatibility.T, lattice.unit_stiffness
    diagonal = gather.power(2) @ stiffness
    scale = diagonal**-0.5
    size = len(diagonal)
    scaled = LinearOperator(
        (size, size), lambda v: scale * (gather @ (stiffness * (elongate @ (scale * v)))), dtype=float
    )
    start = np.repeat(lowest_modes(lattice), 3) / scale
    lowest = eigsh(scaled, k=1, which="SA", v0=start, tol=_EIGENVALUE_ACCURACY, return_eigenvectors=False)[0]
    return 1 / (2 * _safely_below(lowest) * diagonal)


def lowest_modes(lattice: Lattice) -> np.ndarray:
    """(free,) half a sine wave across the cube, which in any direction is close to one of them."""
    return np.sin(np.pi * lattice.nodes[: lattice.free] / lattice.edge).prod(axis=1)


def below_ritz_values(alphas: np.ndarray, betas: np.ndarray) -> float:
    """From the coefficients (iterations, runs) of conjugate gradients that converged, which are Lanczos's too."""
    lowest = np.inf
    for alpha, beta in zip(alphas.T.astype(float), betas.T.astype(float), strict=True):
        alpha, beta = alpha[alpha > 0], beta[alpha > 0][:-1]
        diagonal = 1 / alpha + np.r_[0, beta / alpha[:-1]]
        lowest = min(lowest, eigvalsh_tridiagonal(diagonal, np.sqrt(beta) / alpha[:-1])[0])
    return _safely_below(lowest)


def _safely_below(estimate: float) -> float:
    """On a coarse grid of values, so that last-bit differences between BLAS builds change nothing."""
    return 2 ** (np.floor(8 * np.log2(estimate * (1 - 2 * _EIGENVALUE_ACCURACY))) / 8)
