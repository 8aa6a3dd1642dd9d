"""Simulation meets the lab: a study's posterior as the prior for a few measured specimens."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from scalebridge.ensemble.provenance import versions
from scalebridge.errors import InputError
from scalebridge.pipelines.calibrate import ReadTable
from scalebridge.pipelines.case import Case, implied_statistics
from scalebridge.pipelines.coarse.base import Evidence
from scalebridge.pipelines.coarse.table import table_evidence
from scalebridge.pipelines.measurable import Measurable, is_isotropic, measurables, named
from scalebridge.pipelines.results import Results, Update, Upscaling
from scalebridge.pipelines.updated import Meeting, UpdatedGroup
from scalebridge.readers.materials import unit_factor
from scalebridge.solvers.materials.elasticity import CONSTANTS
from scalebridge.surrogates.distribution import Distribution, Statistics
from scalebridge.surrogates.population import noise_of, propagated
from scalebridge.surrogates.quantities import Bounds
from scalebridge.surrogates.shapes.empirical import Realisations
from scalebridge.surrogates.updating import Simulated, update

_USUAL_BIAS = 0.1
_PARTICLES = 2**13


class _Measured(NamedTuple):
    quantity: Measurable
    values: np.ndarray
    noise: float


def update_with_table(
    read: ReadTable, prior: Results, origin: str, bias: float | None, case: Any, parameter: str | None
) -> Update:
    if not isinstance(prior, Upscaling):
        raise InputError(f"{origin} holds a calibration, and --prior takes the folder of an `upscale` run")
    bias = _USUAL_BIAS if bias is None else bias
    if not 0 <= bias <= 1:
        raise InputError(f"the bias is a relative standard deviation from 0 to 1, such as 0.1 for 10 %, not {bias:g}")
    groups = []
    for label in read.table.groups:
        evidence = table_evidence(read.table, label, read.settings)
        simulated = prior.chosen(label if case is None and prior.has(label) else case)
        measured, notes = _measured(read, evidence, simulated, parameter)
        notes += [f"Row {each.number} is left out as a code for no result." for each in evidence.left_out]
        groups.append(_updated(label, simulated, measured, bias).noted(*notes, *read.table.notes))
    configuration = read.configuration | {"prior": origin, "study": prior.kind, "bias": bias, "parameter": parameter}
    dimension = "group" if read.configuration["by"] else None
    return Update(configuration=configuration, case_dimension=dimension, cases=groups, versions=versions())


def _measured(
    read: ReadTable, evidence: Evidence, case: Case, parameter: str | None
) -> tuple[list[_Measured], list[str]]:
    found, column = measurables(case.posterior.quantities), read.table.columns[0]
    if evidence.exact is None:
        raise InputError("with --prior, energies must be those of just two loads that tell K from G")
    if len(evidence.parameters.names) == 1:
        if parameter and parameter.lower() not in map(str.lower, found):
            raise InputError(f"the simulation has no {parameter}; it has {', '.join(found)}")
        quantity = named(found, parameter or column.name, column.heading)
        factor = unit_factor(column.unit, quantity.unit)
        if factor is None and column.unit:
            raise InputError(
                f"the column {column.heading!r} is not in a unit of the simulation's {quantity.name}, "
                f"which {f'is in {quantity.unit}' if quantity.unit else 'has none'}"
            )
        notes = [f"The column {column.heading!r} has no unit, and is taken in {quantity.unit}."] * (factor is None)
        return [_Measured(quantity, evidence.exact[:, 0] * (factor or 1), read.noise)], notes
    if parameter:
        raise InputError("--parameter goes with one --column, and this table holds two moduli")
    if "E" not in found:
        raise InputError(f"the table holds moduli, and the simulation {', '.join(found)}: choose one with --column")
    logs, noise = np.log(evidence.exact), noise_of(evidence.measured, evidence.samples, read.noise)
    measured = [
        _Measured(
            found[name],
            np.exp(CONSTANTS[name](logs)),
            propagated(noise, evidence.model, CONSTANTS[name], logs.mean(axis=0)),
        )
        for name in ("E", "nu")
        if name in found
    ]
    return measured, ["The tensor keeps its simulated shape, so only the table's E is used."] * ("nu" not in found)


def _updated(label: str | None, case: Case, measured: list[_Measured], bias: float) -> UpdatedGroup:
    parameters, rows = case.posterior.quantities, case.posterior.even_draws()
    # A specimen that was measured is not a blocked one.
    rows = rows[np.all([each.quantity.of(rows) > 0 for each in measured], axis=0)]
    if not len(rows):
        raise InputError(f"the simulated {measured[0].quantity.name} is never positive, so it cannot be updated")
    meetings, particles = {}, np.resize(rows, (_PARTICLES, rows.shape[1]))
    typical = particles
    for place, (quantity, values, noise) in enumerate(measured):
        own = quantity.of(rows)
        simulated = Simulated(own.mean(), own.std(), own.mean() * _relative_error(case, quantity.name))
        before, after, agreement = update(simulated, values, bias, noise)
        # Each particle keeps its rank, and so its dependence on the other parameters; and meets its own population.
        specimens = after.ranked_like(quantity.of(particles), place * _PARTICLES)
        particles = quantity.times(particles, specimens / quantity.of(particles))
        typical = quantity.times(typical, after.typical().ranked_like(quantity.of(typical), 0) / quantity.of(typical))
        meetings[quantity.name] = Meeting.of(quantity, simulated, values, before, after, agreement)
    # The bounds came from the inputs that the specimens may have just contradicted.
    freed = replace(parameters, bounds=tuple(Bounds(each.lower and min(each.lower, 0)) for each in parameters.bounds))
    posterior, scatter = (
        Distribution(freed, (Realisations.of(freed.unconstrained(each)),)) for each in (particles, typical)
    )
    is_solid = is_isotropic(parameters) and len(set(parameters.units[:2])) == 1

    def stated(of: Callable[[np.ndarray], dict[str, Statistics]]) -> dict[str, Statistics]:
        moments, further = of(scatter.even_draws()), of(posterior.even_draws())
        return {name: replace(each, mean=moments[name].mean, std=moments[name].std) for name, each in further.items()}

    group = UpdatedGroup(
        label=label,
        realisations=len(measured[0].values),
        notes=(),
        posterior=posterior,
        scatter=scatter,
        statistics=stated(partial(Statistics.of_columns, parameters.names)),
        implied=stated(implied_statistics) if is_solid else {},
        facts=case.facts,
        draws_implied=is_solid,
        meetings=meetings,
    )
    return replace(group, notes=tuple(line for name, each in meetings.items() for line in each.conflicts(name, bias)))


def _relative_error(case: Case, name: str) -> float:
    """Of the simulated mean, by its error budget."""
    if not case.budget:
        return case.diagnostics.sampling_error or 0.0
    return case.budget.means.get(name, case.budget.means[case.budget.worst]).relative
