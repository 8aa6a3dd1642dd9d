"""What all lattice back ends share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scalebridge.solvers.errors import NotConvergedError
from scalebridge.solvers.lattice.certificate import residual_weights
from scalebridge.solvers.lattice.mesh import Lattice

MOST_REFINEMENTS = 12


@dataclass(frozen=True)
class Equilibrium:
    energy: np.ndarray
    """(realisations, loads) stored energy in N·mm."""
    cross_energy: np.ndarray | None
    """On request, (realisations, loads, loads) ½ Σ k δ_a δ_b, with δ the elongations under each load."""


class Backend(ABC):
    """Finds equilibria with the wall nodes displaced by u = εx."""

    def __init__(self, lattice: Lattice, tolerance: float) -> None:
        self.lattice = lattice
        self.tolerance = tolerance
        self.weights = residual_weights(lattice)
        """Those of the error bound in `certificate`."""
        self._affine: dict[bytes, np.ndarray] = {}

    @abstractmethod
    def solve(self, moduli: Sequence[np.ndarray], strains: np.ndarray, cross: bool = False) -> Equilibrium:
        """Solve each realisation's bar moduli (m,), in MPa, under each strain (loads, 3, 3).

        Raises NotConvergedError unless every energy is proven to be within the tolerance.
        """

    @abstractmethod
    def corrections(self, moduli: np.ndarray, residuals: np.ndarray, reduction: float) -> np.ndarray:
        """For rows of moduli (n, m), solve A x = residual (n, 3 free) until its norm has shrunk by `reduction`."""

    def _affine_elongations(self, strains: np.ndarray) -> np.ndarray:
        key = strains.tobytes()
        if key not in self._affine:
            self._affine = {key: self.lattice.affine_elongations(strains)}
        return self._affine[key]

    def _not_converged(self, reached: float) -> NotConvergedError:
        return NotConvergedError(
            f"the lattice solve reached a relative energy error of {reached:.1e}, not {self.tolerance:.1e}: "
            "lower the stiffness contrast or change the solver's options"
        )


class AssembledBackend(Backend):
    """One realisation at a time, through an assembled matrix and a library's solver."""

    @abstractmethod
    def assemble(self, moduli: np.ndarray) -> None:
        """Build the matrix and preconditioner of one realisation."""

    @abstractmethod
    def correction(self, residual: np.ndarray, reduction: float) -> np.ndarray:
        """Solve A x = residual until the residual's norm has shrunk by the factor `reduction`."""

    def solve(self, moduli: Sequence[np.ndarray], strains: np.ndarray, cross: bool = False) -> Equilibrium:
        products = np.empty((len(moduli), len(strains), len(strains)))
        for realisation, modulus in enumerate(moduli):
            self.assemble(modulus)
            stiffness = modulus * self.lattice.unit_stiffness
            elongations = np.array(
                [self._relax(stiffness, modulus.min(), affine) for affine in self._affine_elongations(strains)]
            )
            products[realisation] = 0.5 * (elongations * stiffness) @ elongations.T
        return Equilibrium(np.diagonal(products, axis1=1, axis2=2), products if cross else None)

    def corrections(self, moduli: np.ndarray, residuals: np.ndarray, reduction: float) -> np.ndarray:
        solutions = np.zeros_like(residuals)
        for row in np.flatnonzero(residuals.any(axis=1)):
            self.assemble(moduli[row])
            solutions[row] = self.correction(residuals[row], reduction)
        return solutions

    def _relax(self, stiffness: np.ndarray, softest: float, elongation: np.ndarray) -> np.ndarray:
        for _ in range(MOST_REFINEMENTS):
            force = stiffness * elongation
            residual = -(self.lattice.compatibility.T @ force)
            error = self.weights @ residual**2 / softest / (0.5 * force @ elongation)
            if error <= self.tolerance:
                return elongation
            reduction = max(0.3 * np.sqrt(self.tolerance / error), 1e-9)
            elongation = elongation + self.lattice.compatibility @ self.correction(residual, reduction)
        raise self._not_converged(error)
