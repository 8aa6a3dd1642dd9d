"""One brick element as the coarse scale of a truss: isotropic and elastic, or with von Mises plasticity."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np

from scalebridge.configs.concrete import ConcreteStudy, LatticeStudy, PlasticStudy
from scalebridge.ensemble.experiment import Arrays
from scalebridge.geometry.errors import GeometryError
from scalebridge.pipelines.coarse.base import Evidence, Unseen
from scalebridge.pipelines.coarse.priors import moduli_prior
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.physics.truss import ElasticTruss, PlasticTruss
from scalebridge.solvers.lattice.plasticity import History
from scalebridge.solvers.lattice.truss import Truss
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.materials.brick import Brick
from scalebridge.solvers.materials.elasticity import isotropic_stiffness, moduli_of_energies, strain_tensors
from scalebridge.solvers.materials.j2 import expected_from_bars, j2_history
from scalebridge.surrogates.budget import Remedy
from scalebridge.surrogates.quantities import Quantities

_UNSEEN_SPECIMENS = 16
_UNSEEN_LOADS = {"uniaxial strain": [1.0, 0, 0, 0, 0, 0], "simple shear": [0, 0, 0, 0, 0, 1.0]}
# Below this share of the stored energy a step counts as elastic, and its dissipation is no measurement.
_NOTICEABLE = 0.01


class UnseenLoads:
    """Two further elastic loads on each case's first few specimens, to judge a brick by."""

    def __init__(self, study: LatticeStudy, microstructure: Microstructure, physics: ElasticTruss) -> None:
        self._study, self._microstructure, self._physics = study, microstructure, physics
        self._strains = strain_tensors(_UNSEEN_LOADS.values(), study.strain)
        self._energies: dict[int, np.ndarray] = {}

    @cached_property
    def _truss(self) -> Truss:
        return Truss(self._physics.lattice, SolverChoice(tolerance=self._study.tolerance))

    def of(self, case: int, stiffness: Callable[[np.ndarray], np.ndarray]) -> Unseen:
        """`stiffness` maps the unconstrained parameters to Mandel matrices."""
        if case not in self._energies:
            moduli = []
            for realisation in range(min(_UNSEEN_SPECIMENS, self._study.realisations)):
                # One that cannot be packed is already on record as failed.
                with suppress(GeometryError):
                    moduli.append(self._physics.moduli(self._microstructure.draw(case, realisation)))
            self._energies[case] = self._truss.equilibrium(moduli, self._strains).energy
        brick = Brick(self._study.edge)
        return Unseen(
            tuple(_UNSEEN_LOADS), self._energies[case], lambda each: brick.energy(stiffness(each), self._strains)
        )


class IsotropicBrick:
    def __init__(self, study: ConcreteStudy, microstructure: Microstructure, physics: ElasticTruss) -> None:
        self._study, self._strains, self._unseen = study, physics.strains, UnseenLoads(study, microstructure, physics)
        self._moduli, self._prior = moduli_prior(dict(study.prior), *physics.expected_moduli())

    def _stiffness(self, parameters: np.ndarray) -> np.ndarray:
        return isotropic_stiffness(self._moduli.physical(parameters))

    def evidence(self, case: int, outputs: Arrays, numbers: np.ndarray) -> Evidence:
        study, brick = self._study, Brick(self._study.edge)
        # Energy is proportional to the moduli, so its logarithm is what is linear in theirs.
        measured = Quantities.alike(list(study.loads), "N·mm")
        return Evidence(
            parameters=self._moduli,
            prior=self._prior,
            measured=measured,
            model=lambda each: measured.unconstrained(brick.energy(self._stiffness(each), self._strains)),
            samples=measured.unconstrained(outputs["energy"]),
            noise_std=np.full(len(study.loads), study.noise),
            numbers=numbers,
            exact=moduli_of_energies(outputs["energy"], self._strains, study.edge**3),
            unseen=self._unseen.of(case, self._stiffness),
            remedy=Remedy("kind", "fit the whole tensor, with `kind: anisotropic`"),
            engineering="stated",
        )


class PlasticBrick:
    def __init__(self, study: PlasticStudy, microstructure: Microstructure, physics: PlasticTruss) -> None:
        self._study, self._strains = study, physics.strains
        plastic = expected_from_bars(study.plasticity.yield_stress, study.plasticity.hardening)
        self._parameters, self._prior = moduli_prior(
            dict(study.prior), *np.hstack([physics.expected_moduli(), plastic])
        )

    def _energies(self, parameters: np.ndarray) -> np.ndarray:
        study = self._study
        return np.hstack(
            j2_history(Brick(study.edge), self._parameters.physical(parameters), self._strains, study.substeps)
        )

    def evidence(self, case: int, outputs: Arrays, numbers: np.ndarray) -> Evidence:
        study, history = self._study, History(**outputs)
        steps = np.arange(1, len(study.path) + 1)
        names = np.array([f"{energy}, step {step}" for energy in ("stored", "dissipated") for step in steps])
        fine = np.hstack([history.stored, history.dissipated])
        plastic = (history.plastic_share > _NOTICEABLE).all(axis=0)
        usable, held_out = np.r_[np.ones_like(plastic), plastic], np.tile(np.isin(steps, study.held_out), 2)
        fitted, unseen = usable & ~held_out, usable & held_out
        measured = Quantities.alike(names[fitted].tolist(), "N·mm")
        # A prior draw that never yields dissipates nothing, which has no logarithm.
        floor = 1e-3 * fine[:, fitted].mean(axis=0)
        # The brick is as good as exact while next to nothing yields.
        noise = np.maximum(np.minimum(history.plastic_share.mean(axis=0), study.model_error), study.noise)
        return Evidence(
            parameters=self._parameters,
            prior=self._prior,
            measured=measured,
            model=lambda each: measured.unconstrained(np.maximum(self._energies(each)[:, fitted], floor)),
            samples=measured.unconstrained(fine[:, fitted]),
            noise_std=np.tile(noise, 2)[fitted],
            numbers=numbers,
            engineering="stated",
            unseen=Unseen(tuple(names[unseen].tolist()), fine[:, unseen], lambda each: self._energies(each)[:, unseen]),
            remedy=Remedy("path", "keep `path` to the strains that matter to you"),
        )
