"""The up-scaling study: ensemble, Kalman update, transport map, chaos expansion.

Also a script, for `ray submit cluster.yaml pipelines/upscale.py [STUDY] [OPTIONS]`.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Protocol

from threadpoolctl import threadpool_limits

from scalebridge.configs.base import FittedStudy, Study, StudyError
from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.experiment import Layout
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.provenance import versions
from scalebridge.ensemble.resources import require_memory
from scalebridge.pipelines.budget.measuring import Trials
from scalebridge.pipelines.case import Case
from scalebridge.pipelines.cases import Cases
from scalebridge.pipelines.findings import Picture
from scalebridge.pipelines.fitting import Fit
from scalebridge.pipelines.results import Posteriors, Upscaling, load
from scalebridge.pipelines.runs import Run, composed_run
from scalebridge.pipelines.workers import RunOptions
from scalebridge.surrogates.chaos.transport import FEWEST_FOR_A_MAP, load_transport_maps
from scalebridge.surrogates.knowledge import realisations_for
from scalebridge.surrogates.sensitivity import fewest_realisations

_COPIES_DURING_FIT, _MOST_BYTES_BESIDE_WORKERS = 10, 2**27


class Report(Protocol):
    def draw_ahead(self, result: Posteriors) -> None:
        """From the result without its error budget."""

    def publish(self, result: Posteriors, draft: Draft) -> None: ...


def upscale(study: Study, folder: Folder, options: RunOptions, make_report: Callable[[], Report] | None) -> Upscaling:
    """Run the study, and save its result and report. A finished run whose results would not change is only read."""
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

    def require_room(layout: Layout) -> None:
        require_memory(
            _fit_bytes(study, layout), f"fitting {_most_realisations(study):,} realisations", "ask for fewer"
        )

    # One thread of BLAS rounds alike whoever else is at work, and is no slower on matrices this small.
    with composed_run(study, folder, options, require_room) as (planned, run), threadpool_limits(1):
        if run.has_results() and isinstance(earlier := load(folder), Upscaling):
            run.fill(earlier.configuration["realisations"])
            if not run.record.solved:
                return replace(earlier, run=run.record, fit_seconds=0.0)
        return _solved_and_fitted(study, planned, run, make_report and cache(make_report))


def _most_realisations(study: FittedStudy) -> int:
    return max(study.realisations, study.most_realisations if study.precision else 0)


def _fit_bytes(study: FittedStudy, layout: Layout) -> int:
    return _most_realisations(study) * layout.row_bytes(layout.gathered) * _COPIES_DURING_FIT


def _solved_and_fitted(study: FittedStudy, planned: Cases, run: Run, report: Callable[[], Report] | None) -> Upscaling:
    has_map = study.realisations >= FEWEST_FOR_A_MAP and study.distribution in ("auto", "expansion")
    run.meanwhile(*[load_transport_maps] * has_map, *([report] if report else []))
    fits, earlier_seconds = _to_precision(study, planned, run)
    picture = cache(partial(_picture, planned))

    def result_of(cases: list[Case]) -> Upscaling:
        return Upscaling(
            kind=study.kind,
            configuration=planned.study.settings() | {"realisations": fits[0].realisations},
            case_dimension=planned.dimension,
            cases=cases,
            versions=versions(),
            picture=picture(),
            run=run.record,
            fit_seconds=earlier_seconds + sum(fit.seconds for fit in fits),
        )

    def draw_ahead() -> None:
        if report:
            report().draw_ahead(result_of([fit.posterior() for fit in fits]))

    # A user's model may change between runs, and its processes belong to the thread that Ctrl-C reaches.
    # Nor is a large fit made beside the workers, whose memory was counted without it.
    if not planned.has_users_model and _fit_bytes(study, planned.experiment.layout) < _MOST_BYTES_BESIDE_WORKERS:
        run.meanwhile(*(fit.posterior for fit in fits), draw_ahead)
    trials = Trials.of_cases(planned, run)
    run.release_workers()
    result = result_of([fit.with_budget(own) for fit, own in zip(fits, trials, strict=True)])
    with run.drafted(repeatable=not (planned.has_users_model or any(own.failed for own in trials))) as draft:
        result.save(draft)
        if report:
            report().publish(result, draft)
    return result


def _to_precision(study: FittedStudy, planned: Cases, run: Run) -> tuple[list[Fit], float]:
    """Solve as many realisations as are asked for, or as the precision needs. Also gives the time of earlier fits."""
    realisations, seconds = study.realisations, 0.0
    while True:
        run.fill(realisations)
        fits = [Fit(case, study, run, realisations) for case in planned.listed]
        if not study.precision:
            return fits, seconds
        worst = max(fit.posterior().diagnostics.sampling_error or 0 for fit in fits)
        wanted = min(realisations_for(study.precision, worst, realisations), _most_realisations(study))
        if wanted <= realisations:
            return fits, seconds
        realisations, seconds = wanted, seconds + sum(fit.seconds for fit in fits)


def _picture(cases: Cases) -> Picture | None:
    """Of the last case's first specimen."""
    case, which = cases.listed[-1], "realisation 0"
    if cases.dimension:
        which += f" of {cases.dimension} {case.label}"
    return case.composition.physics.picture(case.composition.microstructure.draw(case.own, 0), which)


if __name__ == "__main__":
    from scalebridge.cli.main import submitted_upscale

    submitted_upscale()
