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
from scalebridge.pipelines.coarse.base import Evidence
from scalebridge.pipelines.findings import Picture
from scalebridge.pipelines.inference import infer
from scalebridge.pipelines.kinds import Composition
from scalebridge.pipelines.physics.base import Arrays
from scalebridge.pipelines.results import Upscaling
from scalebridge.pipelines.runs import Run, composed_run
from scalebridge.pipelines.workers import RunOptions
from scalebridge.surrogates.knowledge import realisations_for

_COPIES_DURING_FIT = 10


def upscale(
    study: Study, folder: Folder, options: RunOptions, publish: Callable[[Upscaling, Draft], None]
) -> Upscaling:
    """Run the study, save its result, and hand that to `publish` while the folder is still claimed."""
    if not isinstance(study, FittedStudy):
        raise StudyError(f"a {study.kind} study has its own command: scalebridge {study.kind}")
    most = max(study.realisations, study.most_realisations if study.precision else 0)

    def require_room(layout: Layout) -> None:
        needed = most * layout.row_bytes(layout.gathered) * _COPIES_DURING_FIT
        require_memory(needed, f"fitting {most:,} realisations", "ask for fewer")

    with composed_run(study, folder, options, require_room) as (composition, run):
        layout = composition.experiment.layout
        realisations, fit_seconds = study.realisations, 0.0
        run.fill(realisations)
        trials = Trials.solved(composition, run)
        while True:
            if not study.precision:
                run.release_workers()
            started = time.perf_counter()
            cases = [_fit(composition, study, run, trials, case, realisations) for case in range(layout.cases)]
            fit_seconds += time.perf_counter() - started
            worst = max(case.diagnostics.sampling_error or 0 for case in cases)
            wanted = min(realisations_for(study.precision, worst, realisations), most) if study.precision else 0
            if wanted <= realisations:
                break
            run.fill(realisations := wanted)
        run.release_workers()
        result = Upscaling(
            kind=study.kind,
            configuration=composition.experiment.study.settings() | {"realisations": realisations},
            case_dimension=layout.case_dimension,
            cases=cases,
            versions=versions(),
            picture=_picture(composition),
            run=run.record,
            fit_seconds=fit_seconds,
        )
        with run.drafted() as draft:
            result.save(draft)
            publish(result, draft)
    return result


def _fit(composition: Composition, study: FittedStudy, run: Run, trials: Trials, case: int, realisations: int) -> Case:
    microstructure = composition.microstructure
    label = microstructure.labels[case] if microstructure.case_dimension else None
    outputs, failures = run.gather(case, realisations)
    if len(failures) == realisations:
        raise RunError(
            f"every realisation with {microstructure.case_dimension} = {label} failed. One said: {failures[0]}"
        )
    coarse = composition.coarse
    assert coarse
    evidence = coarse.evidence(case, outputs, np.delete(np.arange(realisations), list(failures)))
    remarks = composition.physics.remarks(outputs) + evidence.remarks + microstructure.remarks(case)
    result = infer(replace(evidence, remarks=remarks), label, study.filter, study.distribution, failures)

    def evidence_of(extra: Arrays) -> Evidence:
        return coarse.evidence(case, extra, np.arange(len(next(iter(extra.values())))))

    result = with_budget(result, evidence, trials, case, evidence_of, microstructure.independent(case))
    error = result.diagnostics.sampling_error
    if study.precision and realisations >= study.most_realisations and (error is None or error > study.precision):
        return result.noted(f"The precision of {study.precision:g} was not reached: raise most_realisations.")
    return result


def _picture(composition: Composition) -> Picture | None:
    """Of the last case's first specimen."""
    microstructure = composition.microstructure
    which = "realisation 0"
    if microstructure.case_dimension:
        which += f" of {microstructure.case_dimension} {microstructure.labels[-1]}"
    return composition.physics.picture(microstructure.draw(composition.experiment.layout.cases - 1, 0), which)


if __name__ == "__main__":
    from scalebridge.cli.main import submitted_upscale

    submitted_upscale()
