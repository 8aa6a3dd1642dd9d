"""From one case's evidence to its posterior and the diagnostics that go with it."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from scalebridge.ensemble.errors import RefusedError
from scalebridge.pipelines.case import Case, Diagnostics, Irregular, Label, Measurements, implied_statistics
from scalebridge.pipelines.coarse.base import Evidence
from scalebridge.pipelines.doubts import doubts, on_bounds, require_within_bounds
from scalebridge.solvers.materials.elasticity import engineering_constants
from scalebridge.surrogates.distribution import Distribution, Statistics, correlation
from scalebridge.surrogates.filter.realisations import Updated, gaussian_problem, update_realisations
from scalebridge.surrogates.knowledge import NOISE_REACH, compare, knowledge_of, most_missed
from scalebridge.surrogates.outliers import named_outliers
from scalebridge.surrogates.sensitivity import Sobol, sensitivities
from scalebridge.surrogates.shapes.choice import choose_shape
from scalebridge.surrogates.shapes.empirical import MOST_KEPT
from scalebridge.surrogates.shapes.verdict import Truth, check

_KEPT_SAMPLES = 2048
_KEPT_FAILURES, _KEPT_OUTLIERS = 20, 200
# A k of 1.00001 is the solver's error, and no sign of a wrong bound.
_SOLVER_ERROR = 1e-3


def infer(evidence: Evidence, label: Label, method: str, distribution: str, failures: Mapping[int, str]) -> Case:
    """`method` is the filter's, and `distribution` names the shape of the scatter; either may be `auto`."""
    if evidence.is_empty:
        raise RefusedError(f"there is nothing to fit. {evidence.is_empty}")
    parameters, samples = evidence.parameters, evidence.samples
    problem = gaussian_problem(evidence.prior, evidence.model, samples, evidence.noise_std)
    updated = update_realisations(problem, samples, parameters, method)
    beyond = updated.beyond if evidence.exact is None else parameters.beyond(evidence.exact, _SOLVER_ERROR)
    require_within_bounds(evidence, beyond)
    shape = scatter = choose_shape(parameters, updated.estimates, distribution)
    if updated.particles is None:
        posterior = Distribution(parameters, (shape.part, updated.unknown))
    else:
        shape = choose_shape(parameters, updated.particles, distribution)
        posterior = Distribution(parameters, (shape.part,))

    prior = Distribution(parameters, (evidence.prior,))
    draws, some = posterior.even_draws(), posterior.unconstrained_draws(_KEPT_SAMPLES)
    predicted = evidence.model(some)
    fine = evidence.measured.physical(samples) if evidence.as_measured is None else evidence.as_measured
    most_kept = MOST_KEPT if shape.record.name == "realisations" else None
    knowledge, sampling_error = knowledge_of(parameters, evidence.prior, updated, most_kept)
    determined = all(each.determined for each in knowledge.values())
    fit = shape.expansion_fit
    case = Case(
        label=label,
        realisations=len(samples),
        facts=evidence.remarks.facts,
        notes=(*evidence.remarks.notes, *on_bounds(evidence, beyond)),
        prior=prior,
        posterior=posterior,
        statistics=Statistics.of_columns(parameters.names, draws),
        implied=implied_statistics(draws) if evidence.engineering else {},
        draws_implied=evidence.engineering == "drawn",
        sensitivity=_sensitivity(evidence, updated, fine),
        correlation=correlation(draws),
        check=check(parameters, scatter, _truth(evidence, updated), determined),
        irregular=_irregular(evidence, fine, failures),
        measurements=_measurements(evidence, fine, some, predicted),
        diagnostics=Diagnostics(
            prior_statistics=Statistics.of_columns(parameters.names, prior.even_draws()),
            knowledge=knowledge,
            sampling_error=sampling_error,
            filter=updated.record,
            shape=shape.record,
            expansion=fit and replace(fit, germ_values=fit.germ_values[:_KEPT_SAMPLES, :6]),
        ),
    )
    missed = most_missed(samples, predicted, evidence.noise_std)
    return case.noted(*doubts(case, evidence.noun, None if missed is None else evidence.measured.names[missed]))


def _sensitivity(evidence: Evidence, updated: Updated, fine: np.ndarray) -> dict[str, dict[str, Sobol]]:
    if not evidence.inputs:
        return {}
    values = evidence.parameters.physical(updated.estimates) if evidence.exact is None else evidence.exact
    outputs = dict(zip(evidence.parameters.names, values.T, strict=True))
    if evidence.engineering:
        outputs |= engineering_constants(values[:, 0], values[:, 1], values[:, 1].mean())
    if evidence.named_by_user:
        measured = dict(zip(evidence.measured.names, fine.T, strict=True))
        measured |= dict(zip(evidence.unseen.names, evidence.unseen.values.T, strict=True)) if evidence.unseen else {}
        outputs |= {name: each for name, each in measured.items() if name not in outputs}
    return sensitivities(evidence.inputs, outputs)


def _truth(evidence: Evidence, updated: Updated) -> Truth:
    """The realisations inverted by hand where that is possible, and otherwise as they were measured."""
    if evidence.exact is not None:
        return Truth(evidence.parameters, evidence.exact, updated.unknown.std)
    measured = evidence.measured
    return Truth(measured, measured.physical(evidence.samples), NOISE_REACH * evidence.noise_std, evidence.model)


def _irregular(evidence: Evidence, fine: np.ndarray, failures: Mapping[int, str]) -> Irregular:
    far = named_outliers(evidence.measured.names, fine[:, : evidence.measured.on_diagonal], evidence.numbers)
    outliers = [*evidence.left_out[:_KEPT_OUTLIERS], *far[:_KEPT_OUTLIERS]]
    return Irregular(len(failures), dict(islice(failures.items(), _KEPT_FAILURES)), outliers)


def _measurements(evidence: Evidence, fine: np.ndarray, draws: np.ndarray, predicted: np.ndarray) -> Measurements:
    """`predicted` is the coarse model at the unconstrained `draws`."""
    coarse = evidence.measured.physical(predicted)
    comparisons = compare(evidence.measured.names, True, fine, coarse)
    if evidence.unseen and evidence.unseen.names:
        comparisons += compare(evidence.unseen.names, False, evidence.unseen.values, evidence.unseen.model(draws))
    return Measurements(evidence.measured, fine[:: -(-len(fine) // _KEPT_SAMPLES)], coarse, comparisons)
