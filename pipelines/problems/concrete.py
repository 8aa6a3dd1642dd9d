"""Elastic concrete: lattice energies on the fine scale, an isotropic brick on the coarse."""

from collections.abc import Mapping

import numpy as np

from scalebridge.configs.concrete import ConcreteStudy
from scalebridge.pipelines.problems.base import Evidence
from scalebridge.pipelines.problems.lattice import ElasticLattice, LatticeProblem
from scalebridge.pipelines.problems.priors import moduli_prior
from scalebridge.solvers.brick import isotropic_stiffness
from scalebridge.surrogates.quantities import Quantities


class ConcreteProblem(LatticeProblem):
    gathered = ("energy",)

    def __init__(self, study: ConcreteStudy) -> None:
        super().__init__(study)
        self._study = study
        self.experiment = ElasticLattice(study, *self.cases, study.loads)
        self._moduli, self._prior = moduli_prior(dict(study.prior), *self.specimens.modulus_bounds())

    def _stiffness(self, parameters: np.ndarray) -> np.ndarray:
        return isotropic_stiffness(*self._moduli.physical(parameters).T)

    def evidence(self, case: int, outputs: Mapping[str, np.ndarray], numbers: np.ndarray) -> Evidence:
        study, strains = self._study, self.experiment.strains
        return Evidence(
            parameters=self._moduli,
            prior=self._prior,
            # Energy is proportional to the moduli, so its logarithm is what is linear in theirs.
            measured=Quantities.alike(list(study.loads), "N·mm"),
            model=lambda parameters: np.log(self.brick.energy(self._stiffness(parameters), strains)),
            samples=np.log(outputs["energy"]),
            noise_std=np.full(len(strains), study.noise),
            numbers=numbers,
            exact=closed_form_moduli(outputs["energy"], strains, study.edge**3),
            unseen=self.unseen_loads(case, self._stiffness),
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
