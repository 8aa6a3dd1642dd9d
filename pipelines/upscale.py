"""The up-scaling study: ensemble, Kalman update, transport map, chaos expansion.

Also a script, for `ray submit cluster.yaml pipelines/upscale.py [STUDY] [OPTIONS]`.
"""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from scalebridge.configs.base import FittedStudy, Study, StudyError
from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.errors import RunError
from scalebridge.ensemble.experiment import Layout
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.provenance import versions
from scalebridge.ensemble.resources import require_memory
from scalebridge.pipelines.budget.measuring import Trials
from scalebridge.pipelines.budget.of_posterior import with_budget
from scalebridge.pipelines.case import Case
from scalebridge.pipelines.cases import Cases, RunCase
from scalebridge.pipelines.coarse.base import Evidence
from scalebridge.pipelines.findings import Picture, Remarks
from scalebridge.pipelines.inference import infer
from scalebridge.pipelines.physics.base import Arrays
from scalebridge.pipelines.results import Upscaling
from scalebridge.pipelines.runs import Run, composed_run
from scalebridge.pipelines.uncertain import STORED_AS, Uncertain
from scalebridge.pipelines.workers import RunOptions
from scalebridge.surrogates.knowledge import realisations_for
from scalebridge.surrogates.sensitivity import MOST_SAMPLES, fewest_realisations

_COPIES_DURING_FIT = 10


def upscale(
    study: Study, folder: Folder, options: RunOptions, publish: Callable[[Upscaling, Draft], None]
) -> Upscaling:
    """Run the study, save its result, and hand that to `publish` while the folder is still claimed."""
    if not isinstance(study, FittedStudy):
        raise StudyError(f"a {study.kind} study has its own command: scalebridge {study.kind}")
    if (
        study.uncertain
        and not study.precision
        and study.realisations < (fewest := fewest_realisations(len(study.uncertain)))
    ):
        raise StudyError(
            f"the Sobol indices of {' and '.join(study.uncertain)} need at least {fewest} realisations, and some "
            f"hundreds to be precise, not {study.realisations}: raise realisations"
        )
    most = max(study.realisations, study.most_realisations if study.precision else 0)

    def require_room(layout: Layout) -> None:
        needed = most * layout.row_bytes(layout.gathered) * _COPIES_DURING_FIT
        require_memory(needed, f"fitting {most:,} realisations", "ask for fewer")

    with composed_run(study, folder, options, require_room) as (planned, run):
        realisations, fit_seconds = study.realisations, 0.0
        run.fill(realisations)
        trials = Trials.of_cases(planned, run)
        while True:
            if not study.precision:
                run.release_workers()
            started = time.perf_counter()
            cases = [_fit(*each, study, run, realisations) for each in zip(planned.listed, trials, strict=True)]
            fit_seconds += time.perf_counter() - started
            worst = max(case.diagnostics.sampling_error or 0 for case in cases)
            wanted = min(realisations_for(study.precision, worst, realisations), most) if study.precision else 0
            if wanted <= realisations:
                break
            run.fill(realisations := wanted)
        run.release_workers()
        result = Upscaling(
            kind=study.kind,
            configuration=planned.study.settings() | {"realisations": realisations},
            case_dimension=planned.dimension,
            cases=cases,
            versions=versions(),
            picture=_picture(planned),
            run=run.record,
            fit_seconds=fit_seconds,
        )
        with run.drafted() as draft:
            result.save(draft)
            publish(result, draft)
    return result


def _fit(planned: RunCase, trials: Trials, study: FittedStudy, run: Run, realisations: int) -> Case:
    composition, case = planned.composition, planned.own
    microstructure, coarse = composition.microstructure, composition.coarse
    assert coarse
    stored, failures = run.gather(planned.stored, realisations)
    if len(failures) == realisations:
        raise RunError(f"every realisation of the case {planned.label} failed. One said: {failures[0]}")
    outputs = {name: values for name, values in stored.items() if name != STORED_AS}
    evidence = coarse.evidence(case, outputs, np.delete(np.arange(realisations), list(failures)))
    remarks = composition.physics.remarks(outputs) + evidence.remarks + microstructure.remarks(case)
    inputs = None
    if study.uncertain:
        inputs = Uncertain(composition.experiment.study).inputs(evidence.numbers[:MOST_SAMPLES].tolist())
        remarks += Remarks(notes=("Any bounds and moduli in these notes are for the means of the uncertain inputs.",))
    evidence = replace(evidence, remarks=remarks, inputs=inputs)
    result = replace(infer(evidence, planned.label, study.filter, study.distribution, failures), swept=planned.swept)

    def evidence_of(extra: Arrays) -> Evidence:
        return coarse.evidence(case, extra, np.arange(len(next(iter(extra.values())))))

    result = with_budget(
        result, evidence, trials, case, evidence_of, microstructure.scatter_of_source(case).of_specimens
    )
    error = result.diagnostics.sampling_error
    if study.precision and realisations >= study.most_realisations and (error is None or error > study.precision):
        return result.noted(f"The precision of {study.precision:g} was not reached: raise most_realisations.")
    return result


def _picture(cases: Cases) -> Picture | None:
    """Of the last case's first specimen."""
    case, which = cases.listed[-1], "realisation 0"
    if cases.dimension:
        which += f" of {cases.dimension} {case.label}"
    return case.composition.physics.picture(case.composition.microstructure.draw(case.own, 0), which)


if __name__ == "__main__":
    from scalebridge.cli.main import submitted_upscale

    submitted_upscale()
