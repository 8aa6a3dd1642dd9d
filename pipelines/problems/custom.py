"""The user's simulator on the fine scale, the coarse scale or both."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from scalebridge.configs.base import LogNormal, StudyError
from scalebridge.configs.custom import CustomStudy, Simulator
from scalebridge.ensemble.errors import RunError
from scalebridge.ensemble.experiment import Experiment, Layout, Output, Solve, realisation_rng
from scalebridge.ensemble.resources import usable_cores
from scalebridge.pipelines.problems.base import Evidence, Unseen, prior_from_bounds
from scalebridge.pipelines.problems.concrete import MODULI, closed_form_moduli, energy_weights, stiffness_of
from scalebridge.pipelines.problems.lattice import ElasticLattice, LatticeProblem, strain_tensors
from scalebridge.pipelines.results import Picture
from scalebridge.pipelines.simulators import Command, from_factory, in_order
from scalebridge.solvers.brick import Brick
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.distribution import Quantities, log_normal

_CHUNK = 4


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

        self._predict = self._users_model(study.coarse) if study.coarse else self._brick
        if study.coarse:
            try:
                self._predict(np.log([[each.mean for each in study.prior.values()]]))  # type: ignore[arg-type]
            except RunError as error:
                raise StudyError(str(error)) from error

    def _brick(self, log_moduli: np.ndarray) -> np.ndarray:
        return Brick(self._study.edge).energy(stiffness_of(log_moduli), self._strains)

    def _users_model(self, simulator: Simulator) -> Callable[[np.ndarray], np.ndarray]:
        names, parameters = list(self._study.measured), list(self._study.prior)
        function = from_factory(simulator) if simulator.factory else Command(simulator, names, parameters)

        def one(values: list[float]) -> list[float]:
            named = dict(zip(parameters, values, strict=True))
            try:
                result = in_order(function(named), names)
            except Exception as error:
                raise RunError(f"the coarse simulator failed for {named}: {type(error).__name__}: {error}") from error
            if not np.isfinite(result).all():
                raise RunError(f"the coarse simulator gave {result} for {named}: mend it, or narrow the prior")
            return result

        def predict(logarithms: np.ndarray) -> np.ndarray:
            if simulator.factory:
                return np.array([one(row) for row in np.exp(logarithms).tolist()])
            with ThreadPoolExecutor(usable_cores()) as pool:
                return np.array(list(pool.map(one, np.exp(logarithms).tolist())))

        return predict

    def evidence(self, case: int, outputs: Mapping[str, np.ndarray]) -> Evidence:
        study, (values,) = self._study, outputs.values()
        names, units = np.array(list(study.measured)), np.array(list(study.measured.values()))
        fitted = ~np.isin(names, study.held_out)
        fine = values[:, fitted]
        positive = bool((fine > 0).all())
        measured = Quantities(
            tuple(names[fitted].tolist()), tuple(units[fitted].tolist()), "log" if positive else "linear"
        )
        size = np.sqrt((fine**2).mean(axis=0)) + 1e-300
        # The logarithm needs the prediction to be positive wherever the prior may put it.
        floor = 1e-12 * size if positive else -np.inf
        unseen = Unseen(
            tuple(names[~fitted].tolist()), values[:, ~fitted], lambda each: self._predict(each)[:, ~fitted]
        )
        parameters, prior = self._prior(values)
        return Evidence(
            parameters=parameters,
            prior=prior,
            measured=measured,
            model=lambda logarithms: measured.unconstrained(np.maximum(self._predict(logarithms)[:, fitted], floor)),
            samples=measured.unconstrained(fine),
            noise_std=study.noise * (np.ones_like(size) if positive else size),
            exact=None if study.coarse else closed_form_moduli(fine, self._strains[fitted], study.edge**3),
            unseen=unseen if study.held_out else None,
            facts=self._lattice.specimens.facts() if self._lattice else {},
        )

    def _prior(self, values: np.ndarray) -> tuple[Quantities, Expansion]:
        given = self._study.prior
        if self._study.coarse:
            means, stds = np.array([[each.mean, each.std] for each in given.values()], dtype=float).T
            return Quantities(tuple(given), tuple(each.unit for each in given.values())), log_normal(means, stds)
        # Nothing is known of the phases, so the prior is a wide one about the size that the energies suggest.
        typical = np.abs(values).mean() / energy_weights(self._strains, self._study.edge**3).sum(axis=1).mean()
        return MODULI, prior_from_bounds(
            [given.get(name, LogNormal()) for name in "KG"], *np.outer([0.2, 5], [typical] * 2)
        )

    def picture(self) -> Picture | None:
        return self._lattice.picture() if self._lattice else None
