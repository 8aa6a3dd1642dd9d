"""Coarse models for a user's measurements: their own function, or the isotropic brick."""

import weakref
from abc import ABC, abstractmethod
from contextlib import ExitStack

import numpy as np

from scalebridge.configs.base import Prior, StudyError
from scalebridge.configs.custom import OwnCoarseStudy, OwnFineStudy, OwnStudy
from scalebridge.ensemble.errors import RunError
from scalebridge.ensemble.experiment import Arrays
from scalebridge.pipelines.coarse.base import Evidence, Unseen
from scalebridge.pipelines.coarse.priors import marginal, moduli_prior
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.physics.base import Physics
from scalebridge.pipelines.simulators.coarse import predictor
from scalebridge.solvers.materials.brick import Brick
from scalebridge.solvers.materials.elasticity import (
    isotropic_stiffness,
    moduli_of_energies,
    strain_tensors,
    typical_modulus,
)
from scalebridge.surrogates.budget import Remedy
from scalebridge.surrogates.chaos.design import normal_design
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.outliers import named_codes
from scalebridge.surrogates.priors import independent
from scalebridge.surrogates.quantities import SIGNED, Quantities, scale_for

_PRIOR_DRAWS = 64


class _Function(ABC):
    """From parameters to measurements, both physical, whose signs and sizes are not known beforehand."""

    _study: OwnStudy | OwnFineStudy | OwnCoarseStudy
    _parameters: Quantities

    @abstractmethod
    def _predict(self, parameters: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _prior_for(self, values: np.ndarray) -> Expansion: ...

    def _inverted(self, values: np.ndarray, fitted: np.ndarray) -> np.ndarray | None:
        return None

    def evidence(self, case: int, outputs: Arrays, numbers: np.ndarray) -> Evidence:
        study, (values,) = self._study, outputs.values()
        left_out = [] if isinstance(study, OwnCoarseStudy) else named_codes(list(study.measured), values, numbers)
        usable = ~np.isin(numbers, [each.number for each in left_out])
        if not usable.any():
            raise RunError(f"every realisation has a code for no result, such as {left_out[0].value:g}")
        values, prior = values[usable], self._prior_for(values[usable])

        def predicted(unconstrained: np.ndarray) -> np.ndarray:
            return self._predict(self._parameters.strictly_inside(unconstrained))

        names, units = np.array(list(study.measured)), np.array(list(study.measured.values()))
        fitted = ~np.isin(names, study.held_out)
        expected = predicted(prior.evaluate(normal_design(_PRIOR_DRAWS, prior.dimensions)))
        bounds, sizes, floors = zip(*map(scale_for, values.T[fitted], expected.T[fitted], strict=True), strict=True)
        measured = Quantities(tuple(names[fitted].tolist()), tuple(units[fitted].tolist()), bounds)
        return Evidence(
            parameters=self._parameters,
            prior=prior,
            measured=measured,
            model=lambda each: measured.unconstrained(np.maximum(predicted(each)[:, fitted], floors)),
            samples=measured.unconstrained(values[:, fitted]),
            noise_std=study.noise * np.array(sizes),
            numbers=numbers[usable],
            left_out=left_out,
            named_by_user=isinstance(study, OwnStudy),
            exact=self._inverted(values, fitted),
            unseen=Unseen(tuple(names[~fitted].tolist()), values[:, ~fitted], lambda each: predicted(each)[:, ~fitted]),
            remedy=Remedy("coarse", "give a `coarse` model that follows the measurements more closely"),
        )


class UsersModel(_Function):
    def __init__(self, study: OwnStudy | OwnCoarseStudy, microstructure: Microstructure, physics: Physics) -> None:
        self._study, given = study, study.prior
        marginals = [marginal(name, each, SIGNED) for name, each in given.items()]
        units, bounds = tuple(each.unit for each in given.values()), tuple(each.bounds for each in marginals)
        self._parameters, self._prior = Quantities(tuple(given), units, bounds), independent(marginals)
        stack = ExitStack()
        self.close = weakref.finalize(self, stack.close)
        try:
            self._function = predictor(study.coarse, list(study.measured), list(given), stack)
            self._predict(np.array([[each.mean for each in given.values()]]))
        except RunError as error:
            raise StudyError(str(error)) from error

    def _prior_for(self, values: np.ndarray) -> Expansion:
        return self._prior

    def _predict(self, parameters: np.ndarray) -> np.ndarray:
        names = self._parameters.names
        return np.array(self._function([dict(zip(names, row, strict=True)) for row in parameters.tolist()]))


class BrickForUsersEnergies(_Function):
    def __init__(self, study: OwnFineStudy, microstructure: Microstructure, physics: Physics) -> None:
        self._study, self._edge, self._strains = study, study.edge, strain_tensors(study.loads.values(), study.strain)
        self._parameters = self._about(1.0)[0]

    def _about(self, typical: float) -> tuple[Quantities, Expansion]:
        """Nothing is known of the phases, so the prior is a wide one about the size that the energies suggest."""
        given = {name: self._study.prior.get(name, Prior()) for name in "KG"}
        return moduli_prior(given, *np.outer([0.2, 5], [typical] * 2))

    def _prior_for(self, values: np.ndarray) -> Expansion:
        return self._about(typical_modulus(values, self._strains, self._edge**3) or 1.0)[1]

    def _predict(self, parameters: np.ndarray) -> np.ndarray:
        return Brick(self._edge).energy(isotropic_stiffness(parameters), self._strains)

    def _inverted(self, values: np.ndarray, fitted: np.ndarray) -> np.ndarray | None:
        return moduli_of_energies(values[:, fitted], self._strains[fitted], self._edge**3)
