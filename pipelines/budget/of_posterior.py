"""The error budget of one case's posterior means."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from scalebridge.ensemble.experiment import Arrays
from scalebridge.pipelines.budget.measuring import Trials
from scalebridge.pipelines.case import Case
from scalebridge.pipelines.coarse.base import Evidence
from scalebridge.solvers.materials.elasticity import engineering_constants
from scalebridge.surrogates.budget import Budget, Errors, Remedy, from_gaps
from scalebridge.surrogates.filter.realisations import gaussian_problem

_MORE = Remedy("realisations", "raise `realisations`")


def with_budget(
    result: Case,
    evidence: Evidence,
    trials: Trials,
    case: int,
    evidence_of: Callable[[Arrays], Evidence],
    of_source: float,
) -> Case:
    """`of_source` is the scatter between scans, over that between the specimens."""
    parameters, statistics = evidence.parameters, result.statistics | result.implied
    count, means = len(parameters.names), np.array([each.mean for each in statistics.values()])
    spreads = np.array([each.std for each in statistics.values()])

    def reported(values: np.ndarray) -> np.ndarray:
        implied = engineering_constants(values[:, 0], values[:, 1], means[1]) if result.implied else {}
        return np.column_stack([values, *(implied[name] for name in result.implied)])

    def sizes(values: np.ndarray) -> np.ndarray:
        return np.r_[parameters.sizes(values[:, :count]), np.abs(values[:, count:]).mean(axis=0)]

    own = sizes(means[None])

    def parameters_of(outputs: Arrays) -> np.ndarray:
        return np.nan_to_num(reported(_inverted(evidence_of(outputs), means[:count])))

    found = trials.errors(case, parameters_of, sizes, own)
    if not isinstance(size := found["size"], str):
        remedy, errors = size
        found["size"] = remedy, errors.with_scatter(of_source * spreads)
    sampled = [each.mean_error for each in result.diagnostics.knowledge.values()]
    found["sampling"] = "one realisation shows no scatter"
    if None not in sampled:
        found["sampling"] = (
            _MORE,
            Errors(None, np.r_[np.array(sampled), spreads[count:] / np.sqrt(result.realisations)]),
        )
    found["misfit"] = evidence.remedy, _misfit(result, evidence, means[:count], reported)
    budget = replace(
        Budget.of(dict(zip(statistics, own.tolist(), strict=True)), found), of_matrix=bool(parameters.matrix)
    )
    knowledge = {
        name: replace(each, mean_error=None if each.mean_error is None else budget.means[name].total)
        for name, each in result.diagnostics.knowledge.items()
    }
    return replace(result, budget=budget, diagnostics=replace(result.diagnostics, knowledge=knowledge))


def _inverted(evidence: Evidence, means: np.ndarray) -> np.ndarray:
    """Without a closed form, in one step from the posterior's means: a whole fit may end in another minimum."""
    if evidence.exact is not None:
        return evidence.exact
    problem = gaussian_problem(evidence.prior, evidence.model, evidence.samples, evidence.noise_std)
    start = evidence.parameters.unconstrained(means[None]).repeat(len(evidence.samples), axis=0)
    return evidence.parameters.physical(start + problem.linearised(start, evidence.samples)[0])


def _misfit(
    result: Case, evidence: Evidence, means: np.ndarray, reported: Callable[[np.ndarray], np.ndarray]
) -> Errors:
    def measured(rows: np.ndarray) -> np.ndarray:
        unseen = [evidence.unseen.model(rows)] if evidence.unseen and evidence.unseen.names else []
        return np.hstack([evidence.measured.physical(evidence.model(rows)), *unseen])

    gaps = np.array([each.relative_gap for each in result.measurements.comparisons], float)
    parameters = evidence.parameters
    return from_gaps(
        gaps, measured, lambda rows: reported(parameters.physical(rows)), parameters.unconstrained(means[None])[0]
    )
