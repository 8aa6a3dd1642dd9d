"""Equilibria of a lattice whose wall nodes are displaced by u = εx."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scalebridge.solvers.lattice.certificate import residual_weights
from scalebridge.solvers.lattice.mesh import Lattice, compatibility_matrix
from scalebridge.solvers.lattice.tuned import SweepSolver
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.linear.interface import Assembly, Share

_NO_LOADS = np.empty((0, 3, 3))


@dataclass(frozen=True)
class Equilibrium:
    energy: np.ndarray
    """(realisations, loads) stored energy in N·mm."""
    cross_energy: np.ndarray | None
    """On request, (realisations, loads, loads) ½ Σ k δ_a δ_b, with δ the elongations under each load."""
    iterations: int


class Truss:
    """Prepared once for a mesh, then used for many realisations."""

    def __init__(self, lattice: Lattice, choice: SolverChoice) -> None:
        self.lattice, self.tolerance = lattice, choice.tolerance
        # ICC is as fast at the paper's contrast, but breaks down at high ones; over-relaxation cannot.
        self.solver = choice.prepare(lambda: SweepSolver(lattice, choice.tolerance), "eisenstat")
        self._affine: dict[bytes, np.ndarray] = {}

    @cached_property
    def certificate(self) -> np.ndarray:
        return residual_weights(self.lattice)

    def affine_elongations(self, strains: np.ndarray) -> np.ndarray:
        if (key := strains.tobytes()) not in self._affine:
            self._affine = {key: self.lattice.affine_elongations(strains)}
        return self._affine[key]

    def equilibrium(self, moduli: Sequence[np.ndarray], strains: np.ndarray, cross: bool = False) -> Equilibrium:
        """For each realisation's bar moduli (m,), in MPa, under each strain (loads, 3, 3)."""
        solution = self.solver.solve(LoadedTrusses(self, moduli, strains, cross))
        if solution.values is None:
            return Equilibrium(solution.energy, None, solution.iterations)
        products = []
        for modulus, fluctuations in zip(moduli, solution.values, strict=True):
            elongations = self.affine_elongations(strains) + (self.lattice.compatibility @ fluctuations.T).T
            products.append(0.5 * (elongations * (modulus * self.lattice.unit_stiffness)) @ elongations.T)
        return Equilibrium(solution.energy, np.array(products), solution.iterations)

    def corrections(self, moduli: np.ndarray, residuals: np.ndarray, reduction: float) -> np.ndarray:
        """For rows of moduli (n, m), solve A x = residual (n, 3 free) until its norm has shrunk by `reduction`."""
        assert hasattr(self.solver, "corrections"), "studies are solved in one process each"
        return self.solver.corrections(LoadedTrusses(self, list(moduli), _NO_LOADS), residuals, reduction)


@dataclass(frozen=True)
class LoadedTrusses:
    """The linear system. Its values are the free nodes' displacements beyond the uniform strain."""

    truss: Truss
    moduli: Sequence[np.ndarray]
    strains: np.ndarray
    keeps_values: bool = False

    def assembled(self, share: Share | None = None) -> Assembly:
        lattice = self.truss.lattice
        bars, nodes = (share or Share(0, 1)).of(len(lattice.bars)), (share or Share(0, 1)).of(lattice.free)
        weights = [modulus[bars] * lattice.unit_stiffness[bars] for modulus in self.moduli]
        if share:
            stretch = compatibility_matrix(lattice.bars[bars], lattice.directions[bars], lattice.free)
            return Assembly(stretch, weights, lattice.affine_elongations(self.strains, bars), lattice.nodes[nodes])
        bounds = [self.truss.certificate / modulus.min() for modulus in self.moduli]
        imposed = self.truss.affine_elongations(self.strains)
        return Assembly(lattice.compatibility, weights, imposed, lattice.nodes[nodes], bounds)

    def values(self, unknowns: np.ndarray) -> np.ndarray | None:
        return unknowns if self.keeps_values else None
