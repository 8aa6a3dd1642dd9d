"""Calibration from a laboratory's table: the specimens take the place of the fine-scale ensemble."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from scalebridge.configs.table import TableSettings
from scalebridge.ensemble.provenance import versions
from scalebridge.ensemble.runner import RunRecord
from scalebridge.pipelines.inference import infer
from scalebridge.pipelines.problems.base import Evidence
from scalebridge.pipelines.problems.table import CONSTANTS, constants, table_evidence
from scalebridge.pipelines.results import Case, Upscaling
from scalebridge.readers.tables import Table
from scalebridge.surrogates.filter.pointwise import most_probable
from scalebridge.surrogates.filter.realisations import gaussian_problem
from scalebridge.surrogates.population import FEW, Population, contradicts_normal, describe, drowned, without_noise
from scalebridge.surrogates.shapes.verdict import Check

# Beyond this spread of the logarithms, a log-normal's mean and spread come from its tail, not from the specimens.
_WIDEST_ASSUMED = 0.4


def calibrate(table: Table, settings: TableSettings, noise: float, by: str | None, origin: str) -> Upscaling:
    started = time.perf_counter()
    cases = [
        _group(label, table_evidence(columns, table.rows[label], settings), noise).noted(*table.notes)
        for label, columns in table.groups.items()
    ]
    configuration: dict[str, Any] = {"table": origin, "by": by, "noise": noise}
    if set(next(iter(table.groups.values()))) - set(CONSTANTS):
        configuration |= settings.model_dump(mode="json")
    seconds = time.perf_counter() - started
    return Upscaling("table", configuration, by and "group", cases, None, RunRecord(), seconds, versions())


def _group(label: str | None, evidence: Evidence, noise: float) -> Case:
    samples, measured = evidence.samples, evidence.measured
    if len(samples) == 1:
        note = "One specimen says nothing about scatter: there are no intervals and no characteristic value."
        return infer(evidence, label, "auto", "normal", {}).noted(note)

    values, few = measured.physical(samples), len(samples) < FEW
    means = values.mean(axis=0)
    noise_std = noise * np.array(
        [abs(mean) * each.slope(mean) for each, mean in zip(measured.bounds, means, strict=True)]
    )
    contradicting = (
        [name for name, odd in zip(measured.names, contradicts_normal(samples), strict=True) if odd] if few else []
    )
    assumed = few and not contradicting and samples.std(axis=0).max() < _WIDEST_ASSUMED
    quiet = (
        replace(evidence, samples=without_noise(samples, noise_std), as_measured=values, exact=None)
        if noise
        else evidence
    )
    case = infer(quiet, label, "auto", "normal" if assumed else "auto", {})
    case = replace(case, population=_populations(evidence, case, noise_std))
    if noise:
        case = _with_noise(case, evidence, noise_std)
    return case.noted(*_on_few(len(samples), contradicting)) if few else case


def _with_noise(case: Case, evidence: Evidence, noise_std: np.ndarray) -> Case:
    """The fit saw the specimens without their noise, which still limits what they tell."""
    knowledge = {name: replace(each, mean_error=None, std_error=None) for name, each in case.knowledge.items()}
    case = replace(case, knowledge=knowledge, sampling_error=None)
    hidden = np.array(evidence.measured.names)[drowned(evidence.samples, noise_std)]
    if not len(hidden):
        return case
    return replace(case, check=Check(None, None)).noted(
        f"The noise explains most of the scatter of {' and '.join(hidden)}: go by its interval, not its value."
    )


def _on_few(count: int, contradicting: list[str]) -> Iterator[str]:
    yield f"With {count} specimens the simple model is used: intervals and 5 % value assume a log-normal distribution."
    if contradicting:
        yield (
            f"The values of {' and '.join(contradicting)} contradict a log-normal distribution (Shapiro–Wilk), so do "
            f"not rely on the 5 % value: look for outliers, separate mixes with --by, or test {FEW} specimens or more."
        )


def _populations(evidence: Evidence, case: Case, noise_std: np.ndarray) -> dict[str, Population]:
    names = evidence.parameters.names
    known = [name for name in names if case.knowledge[name].determined]
    if len(names) == 1:
        functions = {names[0]: lambda q: q[:, 0]}
    else:
        functions = CONSTANTS if len(known) == 2 else {name: CONSTANTS[name] for name in known}
    if evidence.exact is None:
        problem = gaussian_problem(evidence.prior, evidence.model, evidence.samples, evidence.noise_std)
        specimens = most_probable(problem, evidence.samples)
    else:
        specimens = evidence.parameters.unconstrained(evidence.exact)
    nudged = specimens.mean(axis=0) + 1e-6 * np.vstack([np.zeros(len(names)), np.eye(len(names))])
    predicted = evidence.model(nudged)
    noise_factor = np.linalg.pinv((predicted[1:] - predicted[0]).T, rcond=1e-7) * noise_std
    draws = case.posterior.unconstrained_draws()

    def population(name: str) -> Population:
        function, quantity = functions[name], constants([name])
        own_noise = float(np.linalg.norm((function(nudged)[1:] - function(nudged)[0]) @ noise_factor))
        return describe(quantity.units[0], quantity.bounds[0], function(specimens), function(draws), own_noise)

    return {name: population(name) for name in functions}
