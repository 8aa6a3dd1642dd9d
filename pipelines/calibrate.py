"""Calibration from a laboratory's table: the specimens take the place of the fine-scale ensemble."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from scalebridge.configs.table import TableSettings
from scalebridge.ensemble.provenance import versions
from scalebridge.ensemble.runner import RunRecord
from scalebridge.pipelines.inference import infer
from scalebridge.pipelines.problems.base import Evidence
from scalebridge.pipelines.problems.table import FEW, LOGARITHM, table_evidence
from scalebridge.pipelines.results import Case, Population, Upscaling
from scalebridge.readers.tables import Table
from scalebridge.surrogates.distribution import Statistics
from scalebridge.surrogates.population import intervals


def calibrate(table: Table, settings: TableSettings, noise: float, by: str | None, origin: str) -> Upscaling:
    started = time.perf_counter()
    cases = [_group(label, columns, settings, noise).noted(*table.notes) for label, columns in table.groups.items()]
    configuration: dict[str, Any] = {"table": origin, "by": by, "noise": noise}
    if set(next(iter(table.groups.values()))) - set(LOGARITHM):
        configuration |= settings.model_dump(mode="json")
    seconds = time.perf_counter() - started
    return Upscaling("table", configuration, by and "group", cases, None, RunRecord(), seconds, versions())


def _group(label: str | None, columns: Mapping[str, np.ndarray], settings: TableSettings, noise: float) -> Case:
    evidence = table_evidence(columns, settings)
    noise_std = np.array(
        [noise * (_ratio_sensitivity(values.mean()) if name == "nu" else 1) for name, values in columns.items()]
    )
    observed = case = infer(evidence, label, "auto", {})
    count = observed.realisations
    if noise and count > 1:
        quiet = replace(evidence, samples=_without_noise(evidence.samples, noise_std), exact=None)
        case = replace(infer(quiet, label, "auto", {}), fine_samples=observed.fine_samples)

    if count == 1:
        return case.noted(
            "One specimen says nothing about scatter: there are no intervals and no characteristic value."
        )
    if count < FEW:
        case = case.noted(
            f"With {count} specimens the simple model is used: a log-normal distribution, its shape assumed."
        )
    return replace(case, population=_population(evidence, observed, case, noise_std))


def _ratio_sensitivity(nu: float) -> float:
    return abs(3 * nu / ((1 + nu) * (1 - 2 * nu)))


def _without_noise(samples: np.ndarray, noise_std: np.ndarray) -> np.ndarray:
    """Drawn towards their mean until their covariance is the observed one less the noise's."""
    scale = np.maximum(noise_std, 1e-12)
    deviations = (samples - samples.mean(axis=0)) / scale
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(deviations.T)))
    shrinkage = np.sqrt(1 - 1 / np.maximum(variances, 1))
    return samples.mean(axis=0) + (deviations @ axes * shrinkage) @ axes.T * scale


def _population(evidence: Evidence, observed: Case, case: Case, noise_std: np.ndarray) -> dict[str, Population]:
    names = evidence.parameters.names
    known = [name for name in names if case.knowledge[name].determined]
    functions = {name: LOGARITHM[name] for name in (LOGARITHM if len(known) == 2 else known)}
    functions = functions if len(names) == 2 else {names[0]: lambda q: q[:, 0]}
    centre = case.posterior.expansion.mean
    nudged = centre + 1e-6 * np.vstack([np.zeros(len(centre)), np.eye(len(centre))])
    predicted = evidence.model(nudged)
    noise_factor = np.linalg.pinv((predicted[1:] - predicted[0]).T, rcond=1e-7) * noise_std
    with_noise, without = (np.log(each.posterior.even_draws()) for each in (observed, case))

    result = {}
    for name, function in functions.items():
        logarithms = function(without)
        slope = function(nudged)[1:] - function(nudged)[0]
        found = intervals(
            case.realisations, float(function(with_noise).std()), float(np.linalg.norm(slope @ noise_factor))
        )
        physical = (lambda ratio: (np.exp(ratio) - 1) / (2 * np.exp(ratio) + 1)) if name == "nu" else np.exp
        summary, spread = Statistics.of(physical(logarithms)), logarithms.std()
        # The posterior's own quantiles, which follow any skewness, widened as a normal population's would be.
        low, middle, high = np.quantile(logarithms, [0.05, 0.5, 0.95])
        reach = np.array([low - middle, high - middle]) / (ndtri(0.95) * spread)
        next_specimen = physical(middle + reach * found.next_specimen).tolist()
        centre_of_mean = np.log((1 + summary.mean) / (1 - 2 * summary.mean) if name == "nu" else summary.mean)
        mean_interval = physical(centre_of_mean + found.mean * np.array([-1, 1]))
        result[name] = Population(
            unit="" if name == "nu" else "MPa",
            mean=summary.mean,
            mean_interval=tuple(mean_interval.tolist()),
            std=summary.std,
            std_interval=(found.scatter[0] * summary.std / spread, found.scatter[1] * summary.std / spread),
            next_specimen_interval=tuple(next_specimen),
            characteristic=next_specimen[0],
        )
    return result
