"""Calibration from a laboratory's table: the specimens take the place of the fine-scale ensemble."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from scalebridge.configs.custom import TableSettings
from scalebridge.ensemble.provenance import versions
from scalebridge.ensemble.runner import RunRecord
from scalebridge.pipelines.inference import infer
from scalebridge.pipelines.problems.base import Evidence
from scalebridge.pipelines.problems.concrete import MODULI, closed_form_moduli, energy_weights, stiffness_of
from scalebridge.pipelines.problems.lattice import strain_tensors
from scalebridge.pipelines.results import Case, Population, Upscaling
from scalebridge.readers.errors import ReadError
from scalebridge.readers.tables import Table
from scalebridge.solvers.brick import Brick
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.distribution import Quantities, Statistics
from scalebridge.surrogates.population import intervals

# The filter's own noise. Measurement noise is already in the data, and is taken out of them instead.
_NEGLIGIBLE = 1e-6
_PRIOR_LOG_STD = 1.0
_FEW = 50
# Each quantity on a scale where any value is admissible, from log K and log G. For ν it is (1 + ν)/(1 − 2ν).
_LOGARITHM: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "K": lambda q: q[:, 0],
    "G": lambda q: q[:, 1],
    "E": lambda q: np.log(9) + q.sum(axis=1) - np.logaddexp(np.log(3) + q[:, 0], q[:, 1]),
    "nu": lambda q: np.log(1.5) + q[:, 0] - q[:, 1],
}


def calibrate(table: Table, settings: TableSettings, noise: float, by: str | None, origin: str) -> Upscaling:
    started = time.perf_counter()
    cases = [_group(label, columns, settings, noise).noted(*table.notes) for label, columns in table.groups.items()]
    configuration: dict[str, Any] = {"table": origin, "by": by, "noise": noise}
    if set(next(iter(table.groups.values()))) - set(_LOGARITHM):
        configuration |= settings.model_dump(mode="json")
    seconds = time.perf_counter() - started
    return Upscaling("table", configuration, by and "group", cases, None, RunRecord(), seconds, versions())


def _group(label: str | None, columns: Mapping[str, np.ndarray], settings: TableSettings, noise: float) -> Case:
    evidence = _evidence(columns, settings)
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
    if count < _FEW:
        case = case.noted(
            f"With {count} specimens the simple model is used: a log-normal distribution, its shape assumed."
        )
    return replace(case, population=_population(evidence, observed, case, noise_std))


def _evidence(columns: Mapping[str, np.ndarray], settings: TableSettings) -> Evidence:
    names, values = list(columns), np.column_stack(list(columns.values()))
    parameters, exact, notes = MODULI, None, []
    if not set(names) <= set(_LOGARITHM):
        strains = strain_tensors([settings.loads[name] for name in names], settings.strain)
        brick, volume = Brick(settings.edge), settings.edge**3
        measured, exact = Quantities(tuple(names), ("N·mm",) * len(names)), closed_form_moduli(values, strains, volume)
        typical = values.mean() / energy_weights(strains, volume).sum(axis=1).mean()
        notes.append(f"Energies are taken as those of a {settings.edge:g} mm cube at a strain of {settings.strain:g}.")

        def model(q: np.ndarray) -> np.ndarray:
            return np.log(brick.energy(stiffness_of(q), strains))

    elif len(names) == 1:
        parameters = measured = Quantities(tuple(names), ("MPa",))
        exact, typical = values, values.mean()
        others = "K and G are" if names == ["E"] else f"E and {'G' if names == ['K'] else 'K'} are"
        notes.append(f"With {names[0]} alone, {others} not identified: add a column of Poisson's ratio.")

        def model(q: np.ndarray) -> np.ndarray:
            return q

    else:
        typical, exact = values[:, 0].mean(), _moduli(columns)
        if "nu" in columns:
            values[:, 1] = (1 + values[:, 1]) / (1 - 2 * values[:, 1])
        headings = ["(1 + ν)/(1 − 2ν)" if name == "nu" else name for name in names]
        measured = Quantities(tuple(headings), tuple("" if name == "nu" else "MPa" for name in names))

        def model(q: np.ndarray) -> np.ndarray:
            return np.column_stack([_LOGARITHM[name](q) for name in names])

    if exact is not None and not (np.isfinite(exact) & (exact > 0)).all():
        raise ReadError(f"no isotropic solid has the {' and '.join(names)} of some of these specimens: check the units")
    centre = np.full(len(parameters.names), np.log(typical)) if exact is None else np.log(exact).mean(axis=0)
    prior = Expansion.gaussian("prior", centre, _PRIOR_LOG_STD * np.eye(len(centre)))
    # Exact moments of a handful of specimens are not what a log-normal fit to them should reproduce.
    checked = exact if len(values) >= _FEW else None
    return Evidence(
        parameters,
        prior,
        measured,
        model,
        np.log(values),
        np.full(len(names), _NEGLIGIBLE),
        checked,
        notes=tuple(notes),
    )


def _moduli(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """(n, 2) K and G from any two elastic constants: each is a linear equation in 1/K and 1/G."""
    one = np.ones_like(next(iter(columns.values())))
    equations = {"K": (1, 0), "G": (0, 1), "E": (1 / 9, 1 / 3)}
    rows = [
        (2 * (1 + value), -3 * (1 - 2 * value), 0 * one)
        if name == "nu"
        else (*np.outer(equations[name], one), 1 / value)
        for name, value in columns.items()
    ]
    system = np.array(rows).transpose(2, 0, 1)
    with np.errstate(divide="ignore"):
        return 1 / np.linalg.solve(system[:, :, :2], system[:, :, 2:])[:, :, 0]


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
    functions = {name: _LOGARITHM[name] for name in (_LOGARITHM if len(known) == 2 else known)}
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
