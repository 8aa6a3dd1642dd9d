"""The up-scaling study: ensemble, Kalman update, transport map, chaos expansion.

Also a script, for `ray submit cluster.yaml pipelines/upscale.py [STUDY] [OPTIONS]`.
"""

import time
from collections.abc import Callable

import numpy as np

from scalebridge.configs.base import Study
from scalebridge.ensemble.errors import RunError
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.provenance import versions
from scalebridge.ensemble.resources import require_memory
from scalebridge.ensemble.runner import RunRecord
from scalebridge.ensemble.store import EnsembleStore
from scalebridge.pipelines.generate import RunOptions, claimed_run
from scalebridge.pipelines.inference import infer
from scalebridge.pipelines.problems.base import Problem
from scalebridge.pipelines.problems.registry import make_problem
from scalebridge.pipelines.results import Case, Upscaling
from scalebridge.pipelines.resuming import in_stored_order
from scalebridge.surrogates.knowledge import realisations_for

_COPIES_DURING_FIT = 10


def upscale(study: Study, folder: Folder, options: RunOptions, publish: Callable[[Upscaling], None]) -> Upscaling:
    """Run the study, save its result, and hand that to `publish` while the folder is still claimed."""
    study = in_stored_order(study, folder)
    problem = make_problem(study)
    layout = problem.experiment.layout
    most = max(study.realisations, study.most_realisations if study.precision else 0)
    require_memory(
        most * layout.row_bytes(problem.gathered) * _COPIES_DURING_FIT,
        f"fitting {most:,} realisations",
        "ask for fewer",
    )
    with claimed_run(study, problem.experiment, folder, options) as run:
        realisations, record, fit_seconds = study.realisations, RunRecord(), 0.0
        while True:
            record = record.followed_by(run.fill(realisations))
            if not study.precision:
                run.release_workers()
            started = time.perf_counter()
            cases = [_fit(problem, study, folder, case, realisations) for case in range(layout.cases)]
            fit_seconds += time.perf_counter() - started
            worst = max(case.sampling_error or 0 for case in cases)
            wanted = min(realisations_for(study.precision, worst, realisations), most) if study.precision else 0
            if wanted <= realisations:
                break
            realisations = wanted
        run.release_workers()
        configuration = study.model_dump(mode="json") | {"realisations": realisations}
        result = Upscaling(
            study.kind, configuration, layout.case_dimension, cases, problem.picture(), record, fit_seconds, versions()
        )
        result.save(folder)
        publish(result)
    return result


def _fit(problem: Problem, study: Study, folder: Folder, case: int, realisations: int) -> Case:
    layout = problem.experiment.layout
    label = layout.coordinates[layout.case_dimension][case] if layout.case_dimension else None
    outputs, failures = EnsembleStore(folder).gather(case, realisations, problem.gathered)
    if len(failures) == realisations:
        raise RunError(f"every realisation with {layout.case_dimension} = {label} failed. One said: {failures[0]}")
    evidence = problem.evidence(case, outputs, np.delete(np.arange(realisations), list(failures)))
    result = infer(evidence, label, study.filter, study.distribution, failures)
    error = result.sampling_error
    if study.precision and realisations >= study.most_realisations and (error is None or error > study.precision):
        return result.noted(f"The precision of {study.precision:g} was not reached: raise most_realisations.")
    return result


if __name__ == "__main__":
    from scalebridge.cli.main import submitted_upscale

    submitted_upscale()
