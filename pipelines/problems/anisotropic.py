"""The full stiffness matrix, in Voigt's notation, through its matrix logarithm."""

from collections.abc import Mapping

import numpy as np

from scalebridge.configs.base import StudyError
from scalebridge.configs.concrete import AnisotropicStudy
from scalebridge.pipelines.problems.base import Evidence
from scalebridge.pipelines.problems.lattice import ElasticLattice, LatticeProblem
from scalebridge.pipelines.problems.priors import moduli_prior
from scalebridge.solvers.brick import isotropic_stiffness
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.quantities import POSITIVE, Quantities, symmetric_entries, to_entries, to_matrices

_NAMES = ("xx", "yy", "zz", "yz", "xz", "xy")
# A unit engineering shear strain is half a unit of the tensor's entry.
_LOADS = dict(zip(_NAMES, np.diag([1, 1, 1, 0.5, 0.5, 0.5]).tolist(), strict=True))
_VOIGT_TO_MANDEL = np.sqrt(np.outer([1, 1, 1, 2, 2, 2], [1, 1, 1, 2, 2, 2]))
_ENTRIES = list(zip(*symmetric_entries(6), strict=True))
STIFFNESS = Quantities.alike([f"C{i + 1}{j + 1}" for i, j in _ENTRIES], "MPa", matrix=True)
_CROSS_ENERGIES = Quantities.alike([f"W {_NAMES[i]} {_NAMES[j]}" for i, j in _ENTRIES], "N·mm", matrix=True)


def _mandel(logarithms: np.ndarray) -> np.ndarray:
    return to_matrices(STIFFNESS.physical(logarithms)) * _VOIGT_TO_MANDEL


class AnisotropicProblem(LatticeProblem):
    gathered = ("stiffness",)

    def __init__(self, study: AnisotropicStudy) -> None:
        super().__init__(study)
        self._study = study
        self.experiment = ElasticLattice(study, *self.cases, _LOADS, with_stiffness=True)
        moduli, prior = moduli_prior(dict(study.prior), *self.specimens.modulus_bounds())
        if set(moduli.bounds) != {POSITIVE}:
            raise StudyError("K and G only centre the prior of a stiffness matrix: remove their `lower` and `upper`")
        centre = to_entries(isotropic_stiffness(*moduli.physical(prior.mean[None]).T) / _VOIGT_TO_MANDEL)
        self._prior = Expansion.gaussian("prior", STIFFNESS.unconstrained(centre)[0], prior.std.max() * np.eye(21))

    def evidence(self, case: int, outputs: Mapping[str, np.ndarray], numbers: np.ndarray) -> Evidence:
        study, exact = self._study, to_entries(outputs["stiffness"])

        def model(logarithms: np.ndarray) -> np.ndarray:
            cross_energies = self.brick.cross_energy(_mandel(logarithms), self.experiment.strains)
            return _CROSS_ENERGIES.unconstrained(to_entries(cross_energies))

        return Evidence(
            parameters=STIFFNESS,
            prior=self._prior,
            measured=_CROSS_ENERGIES,
            model=model,
            samples=_CROSS_ENERGIES.unconstrained(exact * study.strain**2 * study.edge**3 / 2),
            noise_std=np.full(21, study.noise),
            numbers=numbers,
            exact=exact,
            unseen=self.unseen_loads(case, _mandel),
            facts=self.specimens.facts(),
            notes=self.specimens.notes(),
        )
