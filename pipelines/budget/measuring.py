"""Solving a study's trials, and reading the errors of solver, resolution and size off them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import inf, prod
from typing import Any

import numpy as np

from scalebridge.ensemble.experiment import Arrays
from scalebridge.errors import InputError, RunFailed
from scalebridge.pipelines.budget.plan import Difference, Measure, Plan, plan_of
from scalebridge.pipelines.budget.trials import TrialExperiment
from scalebridge.pipelines.cases import Cases
from scalebridge.pipelines.kinds import Composition
from scalebridge.pipelines.runs import Run
from scalebridge.surrogates.budget import Errors, Remedy, from_repeats, over

Found = dict[str, tuple[Remedy, Errors] | str]
Sizes = Callable[[np.ndarray], np.ndarray]
"""From rows of parameters to what an error of each is relative to."""

_REPEATS = {2**13: 8, 2**16: 4, inf: 2}
"""Up to so many voxels in a specimen."""
_REPEATS_OF_A_MESH = 4
# None of these may cost a study its posterior.
_WITHOUT_A_BUDGET = (InputError, RunFailed, MemoryError)
_MEASURED = ("solver", "resolution", "size")
_FAILED = {
    "solver": "the tighter solves failed, or gave only zeros",
    "resolution": "the specimens are too coarse to tell, blocked, or have no other resolution",
    "size": "specimens of another size are blocked, or cannot be made or solved",
}


@dataclass(frozen=True)
class Trials:
    plan: Plan
    outputs: Arrays
    """(trials, repeats, cases, …); NaN where one failed."""
    absent: str
    """Why the plan lacks a source."""
    failed: bool = False
    """As a whole, which another try may mend."""

    @classmethod
    def of_cases(cls, cases: Cases, run: Run) -> list[Trials]:
        """For each. The cases of one composition share theirs."""
        found: list[Trials] = []
        for case in cases.listed:
            swept = {key: case.swept[key] for key in cases.study.sweep}
            found.append(found[-1] if case.own else cls._solved(case.composition, run, swept))
        return found

    @classmethod
    def _solved(cls, composition: Composition, run: Run, swept: dict[str, Any]) -> Trials:
        study, microstructure = composition.experiment.study, composition.microstructure
        if study.budget == 0:
            return cls(Plan(), {}, "`budget` is 0")
        plan, absent = plan_of(study, microstructure), "this study has no key for it"
        if not (trials := plan.trials):
            return cls(plan, {}, "they are your simulator's own")
        usual = next(count for most, count in _REPEATS.items() if prod(microstructure.largest) <= most)
        repeats = study.budget or (_REPEATS_OF_A_MESH if any(trial.reseeded for trial in trials) else usual)
        experiment = TrialExperiment.of(composition.experiment, plan, microstructure.worker_bytes)
        try:
            return cls(plan, run.solve_for_budget(experiment, repeats, swept), absent)
        except _WITHOUT_A_BUDGET as error:
            return cls(Plan(), {}, f"the extra solves failed ({str(error) or 'out of memory'})", failed=True)

    def errors(self, case: int, parameters_of: Callable[[Arrays], np.ndarray], sizes: Sizes, own: np.ndarray) -> Found:
        """`parameters_of` gives a row for each row of outputs, and `own` are the sizes of the study's means."""
        found: Found = dict.fromkeys(_MEASURED, self.absent)
        if not self.outputs:
            return found
        outputs = {name: values[:, :, case] for name, values in self.outputs.items()}
        first = next(iter(outputs.values()))
        solved = np.isfinite(first.reshape(*first.shape[:2], -1)).all(axis=2)
        values = np.full((*solved.shape, len(own)), np.nan)
        if solved.any():
            with suppress(*_WITHOUT_A_BUDGET):
                values[solved] = parameters_of({name: each[solved] for name, each in outputs.items()})
        for source, measure in self.plan.measures.items():
            errors = self._relative(measure, case, values, sizes)
            found[source] = (measure.remedy, Errors(*(own * each for each in errors))) if errors else _FAILED[source]
        return found

    def _relative(self, measure: Measure, case: int, values: np.ndarray, sizes: Sizes) -> Errors | None:
        trials = self.plan.trials
        used = [trials.index(trial) for each in (*measure.biases, *measure.scatters) for trial in each[:2]]
        values = values[:, np.isfinite(values[used]).all(axis=(0, 2))]
        if not values[used].any():
            return None

        def relative(difference: Difference) -> np.ndarray:
            first, second = (values[trials.index(trial)] for trial in difference[:2])
            weight = difference.weight[case] if isinstance(difference.weight, Sequence) else difference.weight
            return weight * over(first - second, sizes(first), sizes(second))

        biases = np.sum([relative(each) for each in measure.biases], axis=0)
        return from_repeats(biases, [relative(each) for each in measure.scatters], measure.least)
