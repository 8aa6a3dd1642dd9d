"""What a case's result says in words: the realisations that stand apart, and each doubt about its posterior."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from scalebridge.ensemble.errors import RefusedError
from scalebridge.pipelines.case import Case
from scalebridge.pipelines.coarse.base import Evidence
from scalebridge.surrogates.sensitivity import FEW_FOR_CURVES, MICROSTRUCTURE
from scalebridge.surrogates.shapes.agreement import exceeded

_MOST_NAMED = 10
_DOUBTFUL_FILTER, _MUCH_UNEXPLAINED = 0.3, 0.1
# Past these shares of the data, it is the bound that is wrong; a bound of 0 may be just the default.
_MOST_BEYOND_ZERO, _MOST_BEYOND = 0.05, 0.5
_TAKING_OVER = {
    "copula": "follow the data's own quantiles, joined by a Gaussian copula",
    "realisations": "are the data themselves, each sent through the update",
}


Beyond = Mapping[tuple[int, int], np.ndarray]


def require_within_bounds(evidence: Evidence, beyond: Beyond) -> None:
    for (column, side), rows in beyond.items():
        bound = evidence.parameters.bounds[column].ends[side]
        if len(rows) > max((_MOST_BEYOND if bound else _MOST_BEYOND_ZERO) * len(evidence.samples), 1):
            raise RefusedError("{}: {}. The solves are kept".format(*_on_bound(evidence, column, side, len(rows))))


def on_bounds(evidence: Evidence, beyond: Beyond) -> Iterator[str]:
    for (column, side), rows in beyond.items():
        what, remedy = _on_bound(evidence, column, side, len(rows))
        yield f"{what}, and are taken to lie on it ({_listed(evidence.numbers[rows].tolist())}): {remedy}."


def _on_bound(evidence: Evidence, column: int, side: int, count: int) -> tuple[str, str]:
    name, bound = evidence.parameters.names[column], evidence.parameters.bounds[column].ends[side]
    name, (where, key) = evidence.prior_key or name, (("below", "lower"), ("above", "upper"))[side]
    return (
        f"{count} of {len(evidence.samples)} {evidence.noun}s call for {name} {where} its bound of {bound:g}",
        f"if that is possible, move prior.{name}.{key} or set it to null",
    )


def doubts(case: Case, noun: str, missed_measurement: str | None) -> Iterator[str]:
    if case.irregular.failed:
        yield f"{case.irregular.failed} realisations failed and are not in the fit, which may bias it."
    for kept, meaning in ((False, "Left out as a code for no result"), (True, "Far from the others, and kept")):
        if own := [
            f"{noun} {each.number} ({each.name} = {each.value:.6g})"
            for each in case.irregular.outliers
            if each.kept == kept
        ]:
            yield f"{meaning}: {_listed(own)}."
    if missed_measurement:
        yield (
            f"The coarse model misses {missed_measurement!r} by more than noise and scatter explain, so the "
            "posterior is too narrow: raise the noise to the gap, or change the model or the prior."
        )
    if undetermined := [name for name, each in case.diagnostics.knowledge.items() if not each.determined]:
        yield f"Not identified by the data, so resting on the prior: {', '.join(undetermined)}."
    if (off := case.diagnostics.filter.inconsistency[case.diagnostics.filter.method]) > _DOUBTFUL_FILTER:
        yield f"The {case.diagnostics.filter.method} update is {off:.2g} standard deviations from solving this problem."
    if case.check and case.check.passed is False:
        missed = ", ".join(dict.fromkeys(exceeded(case.check.seen) + exceeded(case.check.unseen)))
        imposed = ", or the `distribution` that was set cannot" * case.diagnostics.shape.imposed
        yield (
            f"The posterior fails its check ({missed}): the prior, its bounds or the noise outweigh the data, or the "
            f"coarse model cannot match them{imposed}."
        )
    if unknown := [name for name, each in case.diagnostics.knowledge.items() if not each.spread_known]:
        yield f"The spread of {_listed(unknown)} is unknown: it rests on one or two {noun}s."
    unexplained = max((each[MICROSTRUCTURE].total for each in case.sensitivity.values()), default=0)
    if case.realisations < FEW_FOR_CURVES and unexplained > _MUCH_UNEXPLAINED:
        yield (
            f"With under {FEW_FOR_CURVES} realisations, a strongly curved response to the inputs may pass for the "
            "microstructure's share, beyond the intervals of the Sobol indices."
        )
    if case.sensitivity and case.irregular.failed:
        yield "The Sobol indices are for the inputs' whole ranges, also where realisations failed, perhaps at one end."
    if missed_by_expansion := case.diagnostics.shape.rejected.get("expansion"):
        yield (
            f"Transport map and polynomial chaos do not match these data ({', '.join(missed_by_expansion)}), so the "
            f"draws {_TAKING_OVER[case.diagnostics.shape.name]} (distribution: {case.diagnostics.shape.name})."
        )


def _listed(items: Sequence[object]) -> str:
    more = f" and {len(items) - _MOST_NAMED} more" if len(items) > _MOST_NAMED else ""
    return ", ".join(map(str, items[:_MOST_NAMED])) + more
