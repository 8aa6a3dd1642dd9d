"""From one case of a filled store to its posterior."""

from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter

import numpy as np

from scalebridge.configs.base import FittedStudy
from scalebridge.ensemble.errors import RunError
from scalebridge.ensemble.experiment import Arrays
from scalebridge.pipelines.budget.measuring import Trials
from scalebridge.pipelines.budget.of_posterior import with_budget
from scalebridge.pipelines.case import Case
from scalebridge.pipelines.cases import RunCase
from scalebridge.pipelines.coarse.base import Evidence
from scalebridge.pipelines.findings import Remarks
from scalebridge.pipelines.inference import infer
from scalebridge.pipelines.runs import Run
from scalebridge.pipelines.uncertain import STORED_AS, Uncertain
from scalebridge.surrogates.sensitivity import MOST_SAMPLES


@dataclass
class Fit:
    """The posterior needs only the ensemble, so it can be made while the error budget is solved."""

    planned: RunCase
    study: FittedStudy
    run: Run
    realisations: int
    seconds: float = 0.0

    def posterior(self) -> Case:
        return self._inferred[0]

    def with_budget(self, trials: Trials) -> Case:
        (result, evidence), case, precision = self._inferred, self.planned.own, self.study.precision
        started, of_source = perf_counter(), self.planned.composition.microstructure.scatter_of_source(case)
        result = with_budget(result, evidence, trials, case, self._evidence, of_source.of_specimens)
        self.seconds += perf_counter() - started
        error = result.diagnostics.sampling_error
        if precision and self.realisations >= self.study.most_realisations and (error is None or error > precision):
            return result.noted(f"The precision of {precision:g} was not reached: raise most_realisations.")
        return result

    def _evidence(self, outputs: Arrays, numbers: np.ndarray | None = None) -> Evidence:
        assert self.planned.composition.coarse
        numbers = np.arange(len(next(iter(outputs.values())))) if numbers is None else numbers
        return self.planned.composition.coarse.evidence(self.planned.own, outputs, numbers)

    @cached_property
    def _inferred(self) -> tuple[Case, Evidence]:
        started, planned, study, composition = perf_counter(), self.planned, self.study, self.planned.composition
        stored, failures = self.run.gather(planned.stored, self.realisations)
        if len(failures) == self.realisations:
            raise RunError(f"every realisation of the case {planned.label} failed. One said: {failures[0]}")
        outputs = {name: values for name, values in stored.items() if name != STORED_AS}
        evidence = self._evidence(outputs, np.delete(np.arange(self.realisations), list(failures)))
        remarks = composition.physics.remarks(outputs) + evidence.remarks
        remarks += composition.microstructure.remarks(planned.own)
        inputs = None
        if study.uncertain:
            inputs = Uncertain(composition.experiment.study).inputs(evidence.numbers[:MOST_SAMPLES].tolist())
            note = "Any bounds and moduli in these notes are for the means of the uncertain inputs."
            remarks += Remarks(notes=(note,))
        evidence = replace(evidence, remarks=remarks, inputs=inputs)
        result = infer(evidence, planned.label, study.filter, study.distribution, failures)
        self.seconds += perf_counter() - started
        return replace(result, swept=planned.swept), evidence
