"""Dissipation: elasto-plastic bars on the fine scale, a J2 brick on the coarse."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from scalebridge.configs.concrete import PlasticStudy
from scalebridge.ensemble.experiment import Layout, Output
from scalebridge.pipelines.problems.base import Evidence, Unseen
from scalebridge.pipelines.problems.lattice import Arrays, LatticeExperiment, LatticeProblem, strain_tensors
from scalebridge.pipelines.problems.priors import moduli_prior
from scalebridge.pipelines.problems.specimens import Specimens
from scalebridge.solvers.j2 import j2_history
from scalebridge.solvers.lattice.backends import Backend
from scalebridge.solvers.lattice.phases import in_series
from scalebridge.solvers.lattice.plasticity import Bars, follow_path
from scalebridge.surrogates.quantities import Quantities

_BYTES_PER_BAR = 4_000
_COST_OF_AN_INCREMENT = 10
# Below this share of the stored energy a step counts as elastic, and its dissipation is no measurement.
_NOTICEABLE = 0.01
_POOR_BALANCE = 0.02


@dataclass(frozen=True)
class PlasticLattice(LatticeExperiment):
    study: PlasticStudy

    @property
    def strains(self) -> np.ndarray:
        return strain_tensors(self.study.path, self.study.strain)

    @property
    def layout(self) -> Layout:
        steps = len(self.study.path)
        meanings = {
            "stored": "stored energy",
            "dissipated": "dissipated energy",
            "work": "work of the walls' reactions",
        }
        outputs = {name: Output({"step": steps}, "N·mm", meaning) for name, meaning in meanings.items()}
        cost = steps * self.study.substeps * _COST_OF_AN_INCREMENT
        return self.framed(outputs, {"step": list(range(1, steps + 1))}, cost, _BYTES_PER_BAR)

    def measure(self, specimens: Specimens, backend: Backend, case: int, realisations: Sequence[int]) -> Arrays:
        study, lattice = self.study, specimens.lattice
        shares = np.array([specimens.shares(case, each) for each in realisations]).clip(0, 1)
        bars = Bars(
            stiffness=in_series(shares, study.material.matrix, study.material.inclusion) * lattice.unit_stiffness,
            yield_force=study.plasticity.yield_stress * lattice.areas,
            plastic_compliance=(1 - shares) / (study.plasticity.hardening * lattice.unit_stiffness),
        )
        return asdict(follow_path(backend, bars, self.strains, study.substeps))


class PlasticProblem(LatticeProblem):
    gathered = ("stored", "dissipated", "work")

    def __init__(self, study: PlasticStudy) -> None:
        super().__init__(study)
        self._study = study
        self.experiment = PlasticLattice(study, *self.cases)
        low, high = self.specimens.modulus_bounds()
        bar = np.array([study.plasticity.yield_stress, study.plasticity.hardening])
        self._parameters, self._prior = moduli_prior(
            dict(study.prior), np.r_[low, bar / 3], np.r_[high, bar * [1.5, 3]]
        )

    def _energies(self, parameters: np.ndarray) -> np.ndarray:
        physical = self._parameters.physical(parameters)
        return np.hstack(j2_history(self.brick, physical, self.experiment.strains, self._study.substeps))

    def evidence(self, case: int, outputs: Mapping[str, np.ndarray], numbers: np.ndarray) -> Evidence:
        study, stored, dissipated = self._study, outputs["stored"], outputs["dissipated"]
        steps = np.arange(1, len(study.path) + 1)
        names = np.array([f"{energy}, step {step}" for energy in ("stored", "dissipated") for step in steps])
        fine = np.hstack([stored, dissipated])
        plastic = (dissipated > _NOTICEABLE * stored).all(axis=0)
        usable, held_out = np.r_[np.ones_like(plastic), plastic], np.tile(np.isin(steps, study.held_out), 2)
        fitted, unseen = usable & ~held_out, usable & held_out
        # A prior draw that never yields dissipates nothing, which has no logarithm.
        floor = 1e-3 * fine[:, fitted].mean(axis=0)

        # The brick is as good as exact while next to nothing yields.
        noise = np.maximum(np.minimum((dissipated / stored).mean(axis=0), study.model_error), study.noise)

        imbalance = float(np.abs(outputs["work"] / (stored + dissipated) - 1).max())
        notes = self.specimens.notes()
        if imbalance > _POOR_BALANCE:
            notes += (f"Work and energy differ by up to {imbalance:.1%}, from too coarse a path: raise substeps.",)
        return Evidence(
            parameters=self._parameters,
            prior=self._prior,
            measured=Quantities.alike(names[fitted].tolist(), "N·mm"),
            model=lambda parameters: np.log(np.maximum(self._energies(parameters)[:, fitted], floor)),
            samples=np.log(fine[:, fitted]),
            noise_std=np.tile(noise, 2)[fitted],
            numbers=numbers,
            unseen=Unseen(tuple(names[unseen].tolist()), fine[:, unseen], lambda each: self._energies(each)[:, unseen]),
            facts=self.specimens.facts() | {"energy_imbalance": imbalance},
            notes=notes,
        )
