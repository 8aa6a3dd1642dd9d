"""Elastic concrete: lattice energies on the fine scale, an isotropic brick on the coarse."""

from collections.abc import Mapping

import numpy as np

from scalebridge.configs.concrete import ConcreteStudy
from scalebridge.pipelines.problems.base import Evidence, prior_from_bounds
from scalebridge.pipelines.problems.lattice import ElasticLattice, LatticeProblem
from scalebridge.solvers.brick import isotropic_stiffness
from scalebridge.surrogates.distribution import Quantities

MODULI = Quantities(("K", "G"), ("MPa", "MPa"))


def stiffness_of(log_moduli: np.ndarray) -> np.ndarray:
    return isotropic_stiffness(*np.exp(log_moduli).T)


class ConcreteProblem(LatticeProblem):
    gathered = ("energy",)

    def __init__(self, study: ConcreteStudy) -> None:
        super().__init__(study)
        self._study = study
        self.experiment = ElasticLattice(study, *self.cases, study.loads)

    def evidence(self, case: int, outputs: Mapping[str, np.ndarray]) -> Evidence:
        study, strains = self._study, self.experiment.strains
        return Evidence(
            parameters=MODULI,
            prior=prior_from_bounds([study.prior.K, study.prior.G], *self.specimens.modulus_bounds()),
            # Energy is proportional to the moduli, so its logarithm is what is linear in theirs.
            measured=Quantities(tuple(study.loads), ("N·mm",) * len(strains)),
            model=lambda log_moduli: np.log(self.brick.energy(stiffness_of(log_moduli), strains)),
            samples=np.log(outputs["energy"]),
            noise_std=np.full(len(strains), study.noise),
            exact=closed_form_moduli(outputs["energy"], strains, study.edge**3),
            unseen=self.unseen_loads(case, stiffness_of),
            facts=self.specimens.facts(),
            notes=self.specimens.notes(),
        )


def energy_weights(strains: np.ndarray, volume: float) -> np.ndarray:
    """(loads, 2) the factors of K and G in W = V (½ K tr²ε + G ε′:ε′)."""
    trace = np.trace(strains, axis1=1, axis2=2)
    return volume * np.column_stack([trace**2 / 2, (strains**2).sum(axis=(1, 2)) - trace**2 / 3])


def closed_form_moduli(energy: np.ndarray, strains: np.ndarray, volume: float) -> np.ndarray | None:
    """(n, 2) K and G, if the loads are two and tell them apart."""
    weights = energy_weights(strains, volume)
    if weights.shape != (2, 2) or np.linalg.cond(weights / weights.sum(axis=1, keepdims=True)) > 1e6:
        return None
    return np.linalg.solve(weights, energy.T).T
