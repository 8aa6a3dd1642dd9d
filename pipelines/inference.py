"""From one case's evidence to its posterior and the diagnostics that go with it."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from scalebridge.pipelines.problems.base import Evidence
from scalebridge.pipelines.results import Case, ClosedFormCheck, Comparison, Knowledge
from scalebridge.surrogates.chaos.design import normal_design
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.chaos.from_samples import expand_samples, with_moments_of
from scalebridge.surrogates.distribution import Distribution, Statistics
from scalebridge.surrogates.filter.assimilate import assimilate
from scalebridge.surrogates.filter.problem import InverseProblem

_KEPT_SAMPLES = 2048
_KEPT_FAILURES = 20
_DETERMINED = 0.9
_DOUBTFUL_FILTER = 0.3
MEAN_TOLERANCE, STD_TOLERANCE, CORRELATION_TOLERANCE = 0.1, 0.05, 0.05


def infer(evidence: Evidence, label: int | float | str | None, method: str, failures: Mapping[int, str]) -> Case:
    measurement, fit = expand_samples(evidence.samples)
    fine = evidence.measured.physical(evidence.samples)
    measurement = with_moments_of(fine, measurement, evidence.measured.physical)
    problem = InverseProblem(evidence.prior, evidence.model, measurement, evidence.noise_std)
    expansion, record = assimilate(problem, method)
    prior, posterior = Distribution(evidence.parameters, evidence.prior), Distribution(evidence.parameters, expansion)

    names, count = evidence.parameters.names, len(evidence.samples)
    draws = posterior.even_draws()
    scatter = expansion.given(measurement.germs)
    parameters = expansion.evaluate(normal_design(_KEPT_SAMPLES, len(expansion.germs)))
    predicted = evidence.model(parameters)
    coarse = evidence.measured.physical(predicted)
    comparisons = _compare(evidence.measured.names, True, fine, coarse)
    if evidence.unseen:
        comparisons += _compare(evidence.unseen.names, False, evidence.unseen.values, evidence.unseen.model(parameters))
    check = None if evidence.exact is None else _check(evidence, evidence.exact, draws)
    knowledge = _knowledge(evidence, expansion, scatter)

    notes = list(evidence.notes)
    if failures:
        notes.append(f"{len(failures)} realisations failed and are not in the fit, which may bias it.")
    if check and not check.passed:
        notes.append(
            "The posterior misses the closed-form check: the prior or the noise outweighs the data, or "
            "there are too few realisations to learn their distribution's shape."
        )
    if record.inconsistency[record.method] > _DOUBTFUL_FILTER:
        off = record.inconsistency[record.method]
        notes.append(f"The {record.method} update is {off:.2g} standard deviations from solving this problem.")
    misfit = np.abs(predicted.mean(axis=0) - measurement.mean) / (3 * evidence.noise_std + measurement.std)
    if misfit.max() > 1:
        notes.append(
            f"The coarse model misses {evidence.measured.names[misfit.argmax()]!r} by more than noise and scatter "
            "explain, so the posterior is too narrow: raise the noise to the gap, or change the model or the prior."
        )
    if undetermined := [name for name in names if not knowledge[name].determined]:
        notes.append(f"Not identified by the data, so resting on the prior: {', '.join(undetermined)}.")
    return Case(
        label=label,
        realisations=count,
        failed=len(failures),
        failures=dict(islice(failures.items(), _KEPT_FAILURES)),
        facts=dict(evidence.facts),
        notes=tuple(notes),
        prior=prior,
        posterior=posterior,
        prior_statistics=statistics(names, prior.even_draws()),
        statistics=statistics(names, draws),
        correlation=correlation(draws),
        knowledge=knowledge,
        sampling_error=float(scatter.std.max() / np.sqrt(count)) if count > 1 else None,
        check=check,
        comparisons=comparisons,
        measured=evidence.measured,
        fine_samples=fine[:_KEPT_SAMPLES],
        coarse_samples=coarse,
        fit=replace(fit, germ_values=fit.germ_values[:_KEPT_SAMPLES, :6]),
        filter=record,
    )


def statistics(names: tuple[str, ...], draws: np.ndarray) -> dict[str, Statistics]:
    return {name: Statistics.of(column) for name, column in zip(names, draws.T, strict=True)}


def correlation(draws: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.nan_to_num(np.atleast_2d(np.corrcoef(draws.T)))


def _compare(names: tuple[str, ...], fitted: bool, fine: np.ndarray, coarse: np.ndarray) -> list[Comparison]:
    comparisons = []
    for name, measured, predicted in zip(names, map(Statistics.of, fine.T), map(Statistics.of, coarse.T), strict=True):
        # A ratio means nothing for a quantity that scatters around zero.
        gap = predicted.mean / measured.mean - 1 if abs(measured.mean) > measured.std else None
        comparisons.append(Comparison(name, fitted, measured, predicted, gap))
    return comparisons


def _knowledge(evidence: Evidence, posterior: Expansion, scatter: Expansion) -> dict[str, Knowledge]:
    """Variance on the fine scale's germs is real scatter; variance on the others is what remains unknown."""
    count = len(evidence.samples)
    removed = np.clip(1 - ((posterior - scatter).std / evidence.prior.std) ** 2, 0, 1)
    draws = Distribution(evidence.parameters, scatter).even_draws(_KEPT_SAMPLES * 4)
    variance = draws.var(axis=0)
    fourth = ((draws - draws.mean(axis=0)) ** 4).mean(axis=0)
    mean_error = np.sqrt(variance / count)
    std_error = np.sqrt(np.maximum(fourth - variance**2, 0) / (4 * count * np.maximum(variance, 1e-300)))
    errors = np.column_stack([mean_error, std_error]).tolist() if count > 1 else [[None, None]] * len(removed)
    return {
        name: Knowledge(share >= _DETERMINED, share, *error)
        for name, share, error in zip(evidence.parameters.names, removed.tolist(), errors, strict=True)
    }


def _check(evidence: Evidence, exact: np.ndarray, draws: np.ndarray) -> ClosedFormCheck:
    spread = exact.std(axis=0, ddof=1) if len(exact) > 1 else np.zeros(exact.shape[1])
    scatters = bool((evidence.samples.std(axis=0) > 10 * evidence.noise_std).all())
    scale = spread if scatters else draws.std(axis=0)
    mean_error = float((np.abs(draws.mean(axis=0) - exact.mean(axis=0)) / scale).max())
    passed = mean_error <= MEAN_TOLERANCE
    std_error = correlation_error = None
    if scatters:
        std_error = float(np.abs(draws.std(axis=0) / spread - 1).max())
        correlation_error = float(np.abs(correlation(draws) - correlation(exact)).max())
        passed = passed and std_error <= STD_TOLERANCE and correlation_error <= CORRELATION_TOLERANCE
    return ClosedFormCheck(
        statistics(evidence.parameters.names, exact), mean_error, std_error, correlation_error, passed
    )
