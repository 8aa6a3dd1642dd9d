"""From one case's evidence to its posterior and the diagnostics that go with it."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from scalebridge.pipelines.checking import check
from scalebridge.pipelines.problems.base import Evidence
from scalebridge.pipelines.remarks import beyond_bounds, found_apart, remarks
from scalebridge.pipelines.results import Case, Comparison, Knowledge
from scalebridge.surrogates.distribution import Distribution, Statistics, correlation
from scalebridge.surrogates.filter.realisations import Updated, gaussian_problem, update_realisations
from scalebridge.surrogates.population import rests_on_few, standard_errors
from scalebridge.surrogates.shapes.choice import choose_shape
from scalebridge.surrogates.shapes.empirical import MOST_KEPT, Realisations

_KEPT_SAMPLES = 2048
_KEPT_FAILURES, _KEPT_OUTLIERS = 20, 200
_DETERMINED = 0.9
_NO_NOISE = 1e-4


def infer(
    evidence: Evidence, label: int | float | str | None, method: str, distribution: str, failures: Mapping[int, str]
) -> Case:
    """`method` is the filter's, and `distribution` names the shape of the scatter; either may be `auto`."""
    parameters, samples = evidence.parameters, evidence.samples
    problem = gaussian_problem(evidence.prior, evidence.model, samples, evidence.noise_std)
    updated = update_realisations(problem, samples, parameters, method)
    at_bounds = tuple(beyond_bounds(evidence, updated))
    shape = choose_shape(parameters, updated.estimates, distribution)
    prior, posterior = (
        Distribution(parameters, (evidence.prior,)),
        Distribution(parameters, (shape.part, updated.unknown)),
    )
    if updated.particles is not None:
        posterior = Distribution(parameters, (Realisations.of(updated.particles),))

    draws, some = posterior.even_draws(), posterior.unconstrained_draws(_KEPT_SAMPLES)
    predicted = evidence.model(some)
    fine = evidence.measured.physical(samples) if evidence.as_measured is None else evidence.as_measured
    coarse = evidence.measured.physical(predicted)
    comparisons = _compare(evidence.measured.names, True, fine, coarse)
    if evidence.unseen and evidence.unseen.names:
        comparisons += _compare(evidence.unseen.names, False, evidence.unseen.values, evidence.unseen.model(some))
    misfit = np.abs(predicted.mean(axis=0) - samples.mean(axis=0)) / (3 * evidence.noise_std + samples.std(axis=0))
    outliers = found_apart(evidence.measured.names, fine, evidence.numbers, kept=True)
    count = min(len(samples), MOST_KEPT) if isinstance(posterior.parts[0], Realisations) else len(samples)
    knowledge, sampling_error = _knowledge(evidence, updated, count)
    fit = shape.expansion_fit
    case = Case(
        label=label,
        realisations=len(samples),
        failed=len(failures),
        failures=dict(islice(failures.items(), _KEPT_FAILURES)),
        outliers=[*evidence.left_out[:_KEPT_OUTLIERS], *outliers[:_KEPT_OUTLIERS]],
        facts=dict(evidence.facts),
        notes=(*evidence.notes, *at_bounds),
        prior=prior,
        posterior=posterior,
        prior_statistics=Statistics.of_columns(parameters.names, prior.even_draws()),
        statistics=Statistics.of_columns(parameters.names, draws),
        correlation=correlation(draws),
        knowledge=knowledge,
        sampling_error=sampling_error,
        check=check(evidence, shape, updated.unknown),
        comparisons=comparisons,
        measured=evidence.measured,
        fine_samples=fine[:: -(-len(fine) // _KEPT_SAMPLES)],
        coarse_samples=coarse,
        distribution=shape.record,
        fit=fit and replace(fit, germ_values=fit.germ_values[:_KEPT_SAMPLES, :6]),
        filter=updated.record,
    )
    missed = evidence.measured.names[misfit.argmax()] if misfit.max() > 1 else None
    return case.noted(*remarks(case, evidence.noun, missed))


def _compare(names: tuple[str, ...], fitted: bool, fine: np.ndarray, coarse: np.ndarray) -> list[Comparison]:
    comparisons = []
    for name, measured, predicted in zip(names, map(Statistics.of, fine.T), map(Statistics.of, coarse.T), strict=True):
        # A ratio means nothing for a quantity that scatters around zero.
        gap = predicted.mean / measured.mean - 1 if abs(measured.mean) > measured.std else None
        comparisons.append(Comparison(name, fitted, measured, predicted, gap))
    return comparisons


def _knowledge(evidence: Evidence, updated: Updated, count: int) -> tuple[dict[str, Knowledge], float | None]:
    """Of each parameter; and the largest relative standard error of a mean."""
    left = updated.unknown.std / evidence.prior.std
    removed = np.clip(1 - left**2, 0, 1)
    values = evidence.parameters.physical(updated.estimates)
    # A spread that comes from a stated noise, or from the prior, needs no realisations.
    from_noise = (left > _NO_NOISE) & (updated.unknown.std > updated.estimates.std(axis=0))
    known = ~rests_on_few(values) | from_noise
    mean_errors, std_errors = standard_errors(values, count)
    knowledge = {
        name: Knowledge(
            determined=bool(removed[column] >= _DETERMINED),
            prior_variance_removed=float(removed[column]),
            mean_error=float(mean_errors[column]) if count > 1 else None,
            std_error=float(std_errors[column]) if count > 1 and known[column] else None,
            spread_known=bool(known[column]),
        )
        for column, name in enumerate(evidence.parameters.names)
    }
    return knowledge, float((mean_errors / (evidence.parameters.sizes(values) + 1e-300)).max()) if count > 1 else None
