"""Calibration from a laboratory's table: the specimens take the place of the fine-scale ensemble."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scalebridge.configs.loading import Overrides, load_settings
from scalebridge.configs.table import TableSettings
from scalebridge.ensemble.provenance import versions
from scalebridge.errors import InputError
from scalebridge.pipelines.case import Case, Group
from scalebridge.pipelines.coarse.base import Evidence
from scalebridge.pipelines.coarse.table import constants, table_evidence
from scalebridge.pipelines.inference import infer
from scalebridge.pipelines.results import Calibration
from scalebridge.readers.tables import Request, Table, read_table
from scalebridge.solvers.materials.elasticity import CONSTANTS
from scalebridge.surrogates.filter.pointwise import most_probable
from scalebridge.surrogates.filter.realisations import gaussian_problem
from scalebridge.surrogates.population import (
    FEW,
    FEWEST_FOR_A_RANK,
    Population,
    contradicts_normal,
    describe,
    drowned,
    noise_of,
    propagated,
    without_noise,
)
from scalebridge.surrogates.shapes.verdict import Check

# Beyond this spread of the logarithms, a log-normal's mean and spread come from its tail, not from the specimens.
_WIDEST_ASSUMED = 0.4
_LARGEST_NOISE = 0.5
_OF_THE_TEST = {"edge", "strain", "loads"}


class ReadTable(NamedTuple):
    table: Table
    settings: TableSettings
    noise: float
    configuration: dict[str, Any]


def read(
    path: str | os.PathLike[str],
    overrides: Overrides,
    by: str | None,
    noise: float,
    sheet: str | None,
    column: str | None,
) -> ReadTable:
    if not 0 <= noise < _LARGEST_NOISE:
        raise InputError(f"the noise is a relative standard deviation below 0.5, such as 0.01 for 1 %, not {noise:g}")
    settings = load_settings(TableSettings, overrides)
    request = Request(
        settings.loads, column, by, sheet, settings.decimal, settings.specimen_rows, settings.summary_rows
    )
    table = read_table(path, request)
    configuration: dict[str, Any] = {"table": Path(path).name, "by": by, "noise": noise}
    configuration |= {key: value for key, value in (("column", column), ("sheet", sheet)) if value is not None}
    configuration |= settings.model_dump(mode="json", exclude=_OF_THE_TEST, exclude_defaults=True)
    if table.kind == "energies":
        configuration |= settings.model_dump(mode="json", include=_OF_THE_TEST)
    elif unused := sorted(
        settings.model_dump(include=_OF_THE_TEST, exclude_defaults=True).keys() & settings.model_fields_set
    ):
        raise InputError(f"`{unused[0]}` describes a test of energies, and this table holds none: remove it")
    return ReadTable(table, settings, noise, configuration)


def calibrate(read: ReadTable) -> Calibration:
    table, settings, noise, configuration = read
    groups = [
        _group(label, table_evidence(table, label, settings), noise).noted(*table.notes) for label in table.groups
    ]
    return Calibration(
        configuration=configuration, case_dimension=configuration["by"] and "group", cases=groups, versions=versions()
    )


def _group(label: str | None, evidence: Evidence, noise: float) -> Group:
    samples, measured = evidence.samples, evidence.measured
    if len(samples) == 1:
        note = "One specimen says nothing about scatter: there are no intervals and no characteristic value."
        return Group(**vars(infer(evidence, label, "auto", "normal", {})), population={}).noted(note)

    few, noise_std = len(samples) < FEW, noise_of(measured, samples, noise)
    contradicting = np.array(measured.names)[contradicts_normal(samples)].tolist() if few else []
    assumed = few and not contradicting and samples.std(axis=0).max() < _WIDEST_ASSUMED
    quiet = evidence
    if noise:
        quiet = replace(
            evidence, samples=without_noise(samples, noise_std), as_measured=measured.physical(samples), exact=None
        )
    case = infer(quiet, label, "auto", "normal" if assumed else "auto", {})
    group = Group(**vars(case), population=_populations(evidence, case, noise_std, bool(contradicting)))
    if noise:
        group = _with_noise(group, evidence, noise_std)
    return group.noted(_on_few(len(samples), contradicting)) if few else group


def _with_noise(group: Group, evidence: Evidence, noise_std: np.ndarray) -> Group:
    """The fit saw the specimens without their noise, which still limits what they tell."""
    knowledge = {
        name: replace(each, mean_error=None, std_error=None) for name, each in group.diagnostics.knowledge.items()
    }
    group = replace(group, diagnostics=replace(group.diagnostics, knowledge=knowledge, sampling_error=None))
    hidden = np.array(evidence.measured.names)[drowned(evidence.samples, noise_std)]
    if not len(hidden):
        return group
    return replace(group, check=Check(None, None)).noted(
        f"The noise explains most of the scatter of {' and '.join(hidden)}: go by its interval, not its value."
    )


def _on_few(count: int, contradicting: list[str]) -> str:
    if not contradicting:
        assumed = "intervals and 5 % value assume a log-normal distribution"
        return f"With {count} specimens the simple model is used: {assumed}."
    found = (
        "is read off the sorted specimens"
        if count >= FEWEST_FOR_A_RANK
        else f"is put no higher than the smallest specimen, and may still be too high below {FEWEST_FOR_A_RANK} of them"
    )
    return (
        f"The values of {' and '.join(contradicting)} contradict a log-normal distribution (Shapiro–Wilk), so the 5 % "
        f"value {found}. The other intervals still assume one: look for outliers, or separate mixes with --by."
    )


def _populations(evidence: Evidence, case: Case, noise_std: np.ndarray, contradicted: bool) -> dict[str, Population]:
    names = evidence.parameters.names
    known = [name for name in names if case.diagnostics.knowledge[name].determined]
    if len(names) == 1:
        functions = {names[0]: lambda q: q[:, 0]}
    else:
        functions = CONSTANTS if len(known) == 2 else {name: CONSTANTS[name] for name in known}
    if evidence.exact is None:
        problem = gaussian_problem(evidence.prior, evidence.model, evidence.samples, evidence.noise_std)
        specimens = most_probable(problem, evidence.samples)
    else:
        specimens = evidence.parameters.unconstrained(evidence.exact)
    draws = case.posterior.unconstrained_draws()

    def population(name: str) -> Population:
        function, quantity = functions[name], evidence.parameters if len(names) == 1 else constants([name])
        own_noise = propagated(noise_std, evidence.model, function, specimens.mean(axis=0))
        unit, bounds = quantity.units[0], quantity.bounds[0]
        return describe(unit, bounds, function(specimens), function(draws), own_noise, contradicted)

    return {name: population(name) for name in functions}
