"""A guaranteed bound on the energy error of an approximate lattice solution.

Any displacement overestimates the energy, by ½ rᵀA⁻¹r with r its residual. With A₁ the stiffness matrix at
E = 1, D₁ its diagonal and λ₁ the lowest eigenvalue of D₁⁻¹A₁, we have A ≥ E_min A₁ ≥ E_min λ₁ D₁, so

    W − W_exact ≤ rᵀD₁⁻¹r / (2 λ₁ E_min).

A₁ belongs to the mesh, so one eigenvalue serves the whole ensemble.
"""

import numpy as np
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
    # The lowest modes are half a sine wave across the cube; starting there saves most of the iterations.
    start = np.repeat(np.sin(np.pi * lattice.nodes[: lattice.free] / lattice.edge).prod(axis=1), 3) / scale
    lowest = eigsh(scaled, k=1, which="SA", v0=start, tol=_EIGENVALUE_ACCURACY, return_eigenvectors=False)[0]
    # Rounded down to a coarse grid of values, so that last-bit differences between BLAS builds change nothing.
    safe = 2 ** (np.floor(4 * np.log2(lowest * (1 - 2 * _EIGENVALUE_ACCURACY))) / 4)
    return 1 / (2 * safe * diagonal)
