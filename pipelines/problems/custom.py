"""The user's simulator on the fine scale, the coarse scale or both."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from scalebridge.configs.base import Prior, StudyError
from scalebridge.configs.custom import CustomStudy, Simulator
from scalebridge.ensemble.errors import RunError
from scalebridge.ensemble.experiment import Experiment, Layout, Output, Solve, realisation_rng
from scalebridge.ensemble.resources import usable_cores
from scalebridge.pipelines.problems.base import Evidence, Unseen
from scalebridge.pipelines.problems.concrete import closed_form_moduli, energy_weights
from scalebridge.pipelines.problems.lattice import ElasticLattice, LatticeProblem, strain_tensors
from scalebridge.pipelines.problems.priors import marginal, moduli_prior
from scalebridge.pipelines.results import Picture
from scalebridge.pipelines.simulators import Command, from_factory, in_order
from scalebridge.solvers.brick import Brick, isotropic_stiffness
from scalebridge.surrogates.chaos.design import normal_design
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.chaos.regression import Model
from scalebridge.surrogates.outliers import named_codes
from scalebridge.surrogates.priors import independent
from scalebridge.surrogates.quantities import SIGNED, Bounds, Quantities

_CHUNK = 4
_PRIOR_DRAWS = 64


@dataclass(frozen=True)
class UsersExperiment:
    simulator: Simulator
    measured: Mapping[str, str]
    seed: int

    @property
    def layout(self) -> Layout:
        units = ", ".join(dict.fromkeys(self.measured.values()))
        outputs = {"value": Output({"measurement": len(self.measured)}, units, "what the simulator returned")}
        limit = self.simulator.timeout if self.simulator.command else 0
        return Layout(outputs, _CHUNK, coordinates={"measurement": list(self.measured)}, time_limit=limit)

    def prepare(self) -> Solve:
        names = list(self.measured)
        if self.simulator.factory:
            simulate = from_factory(self.simulator)
        else:
            command = Command(self.simulator, names, ("realisation", "seed"))

            def simulate(realisation: int, rng: np.random.Generator) -> list[float]:
                return command({"realisation": realisation, "seed": int(rng.integers(1, 2**31))})

        def solve(case: int, realisations: Sequence[int]) -> dict[str, np.ndarray]:
            return {
                "value": np.array(
                    [in_order(simulate(each, realisation_rng(self.seed, each)), names) for each in realisations]
                )
            }

        return solve


class CustomProblem:
    def __init__(self, study: CustomStudy) -> None:
        self._study, self._strains = study, strain_tensors(study.loads.values(), study.strain)
        self._lattice = None if study.fine else LatticeProblem(study)
        self.experiment: Experiment
        if study.fine:
            self.experiment = UsersExperiment(study.fine, study.measured, study.seed)
            self.experiment.prepare()
        elif self._lattice:
            self.experiment = ElasticLattice(study, *self._lattice.cases, study.loads)
        self.gathered = tuple(self.experiment.layout.outputs)

        if study.coarse:
            given = study.prior
            marginals = [marginal(name, each, SIGNED) for name, each in given.items()]
            units, bounds = tuple(each.unit for each in given.values()), tuple(each.bounds for each in marginals)
            self._parameters, self._prior = Quantities(tuple(given), units, bounds), independent(marginals)
            self._predict = self._users_model(study.coarse)
            try:
                self._predict(np.array([[each.mean for each in given.values()]]))
            except RunError as error:
                raise StudyError(str(error)) from error
        else:
            self._parameters, self._prior = self._moduli_about(1.0)
            self._predict = lambda moduli: Brick(study.edge).energy(isotropic_stiffness(*moduli.T), self._strains)

    def _moduli_about(self, typical: float) -> tuple[Quantities, Expansion]:
        given = {name: self._study.prior.get(name, Prior()) for name in "KG"}
        return moduli_prior(given, *np.outer([0.2, 5], [typical] * 2))

    def _users_model(self, simulator: Simulator) -> Model:
        names, parameters = list(self._study.measured), list(self._study.prior)
        function = from_factory(simulator) if simulator.factory else Command(simulator, names, parameters)

        def one(values: list[float]) -> list[float]:
            named = dict(zip(parameters, values, strict=True))
            try:
                result = in_order(function(named), names)
            except Exception as error:
                raise RunError(f"the coarse simulator failed for {named}: {type(error).__name__}: {error}") from error
            if not all(map(math.isfinite, result)):
                raise RunError(f"the coarse simulator gave {result} for {named}: mend it, or narrow the prior")
            return result

        def predict(values: np.ndarray) -> np.ndarray:
            if simulator.factory:
                return np.array([one(row) for row in values.tolist()])
            with ThreadPoolExecutor(usable_cores()) as pool:
                return np.array(list(pool.map(one, values.tolist())))

        return predict

    def _predicted(self, unconstrained: np.ndarray) -> np.ndarray:
        return self._predict(self._parameters.strictly_inside(unconstrained))

    def evidence(self, case: int, outputs: Mapping[str, np.ndarray], numbers: np.ndarray) -> Evidence:
        study, (values,) = self._study, outputs.values()
        left_out = named_codes(list(study.measured), values, numbers) if study.fine else []
        usable = ~np.isin(numbers, [each.number for each in left_out])
        if not usable.any():
            raise RunError(f"every realisation has a code for no result, such as {left_out[0].value:g}")
        values, prior = values[usable], self._prior
        if not study.coarse:
            # Nothing is known of the phases, so the prior is a wide one about the size that the energies suggest.
            weights = energy_weights(self._strains, study.edge**3)
            prior = self._moduli_about(np.abs(values).mean() / weights.sum(axis=1).mean() or 1.0)[1]

        names, units = np.array(list(study.measured)), np.array(list(study.measured.values()))
        fitted = ~np.isin(names, study.held_out)
        fine = values[:, fitted]
        expected = self._predicted(prior.evaluate(normal_design(_PRIOR_DRAWS, prior.dimensions)))[:, fitted]
        bounds, sizes, floors = zip(*map(_scale_of, fine.T, expected.T), strict=True)
        measured = Quantities(tuple(names[fitted].tolist()), tuple(units[fitted].tolist()), bounds)
        return Evidence(
            parameters=self._parameters,
            prior=prior,
            measured=measured,
            model=lambda each: measured.unconstrained(np.maximum(self._predicted(each)[:, fitted], floors)),
            samples=measured.unconstrained(fine),
            noise_std=study.noise * np.array(sizes),
            numbers=numbers[usable],
            left_out=left_out,
            exact=None if study.coarse else closed_form_moduli(fine, self._strains[fitted], study.edge**3),
            unseen=Unseen(
                tuple(names[~fitted].tolist()), values[:, ~fitted], lambda each: self._predicted(each)[:, ~fitted]
            ),
            facts=self._lattice.specimens.facts() if self._lattice else {},
        )

    def picture(self) -> Picture | None:
        return self._lattice.picture() if self._lattice else None


def _scale_of(measured: np.ndarray, expected: np.ndarray) -> tuple[Bounds, float, float]:
    """Of one measurement: its bounds, the size on their scale that `noise` is relative to, and a floor for predictions.

    Its logarithm is taken if neither the data nor the prior's predictions are negative. Zeros shift it by the
    smallest other value.
    """
    sizes = np.abs(measured[measured != 0] if measured.any() else expected[expected != 0] if expected.any() else [1.0])
    if min(measured.min(), expected.min()) < 0:
        # The root mean square of a normal, and indifferent to outliers.
        return SIGNED, float(np.quantile(sizes, 0.68)), -np.inf
    lower = 0.0 if measured.all() else -float(sizes.min())
    return Bounds(lower), 1.0, lower + 1e-12 * sizes.min()
