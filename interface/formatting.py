"""Numbers and text as the terminal and the reports show them."""

import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from scalebridge.names import SOURCE_WORDS, VOIGT_ORDER

if TYPE_CHECKING:
    import numpy as np

    from scalebridge.pipelines.case import Case
    from scalebridge.pipelines.permeability import ImagePermeability
    from scalebridge.pipelines.results import Calibration, Posteriors, Update
    from scalebridge.pipelines.stiffness import ImageStiffness
    from scalebridge.pipelines.stokes import ImageStokesFlow
    from scalebridge.solvers.voxel.resolution.limit import Extrapolated
    from scalebridge.solvers.voxel.tensor import FlowTensor
    from scalebridge.surrogates.budget import Budget

_MOST_MEANS, _MOST_CASES = 6, 4
# Control characters but tab and line feed, those that reverse the direction of writing, and undecodable bytes.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""With each character that a terminal would obey spelled out, as in `\x1b`."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def number(value: float | None, digits: int = 5) -> str:
    if value is None or math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞"
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"


def percent(value: float | None, digits: int = 2) -> str:
    return "–" if value is None else f"{number(100 * value, digits)} %"


def with_unit(name: str, unit: str | None) -> str:
    return f"{name} [{unit}]" if unit else name


def spread(case: "Case", name: str) -> str:
    known = all(case.diagnostics.knowledge[each].spread_known for each in ("KG" if name in case.implied else [name]))
    return number((case.statistics | case.implied)[name].std, 3) if known else "unknown"


def sensitivity_rows(result: "Posteriors") -> list[list[str]]:
    """A table with a header row, and a row for each case and source; empty without uncertain inputs."""
    names = list(dict.fromkeys(name for case in result.cases for name in case.sensitivity))[:_MOST_MEANS]
    rows = [[result.case_dimension or "", "first order (total) for", *names]]
    for case in result.cases:
        for source in next(iter(case.sensitivity.values()), ()):
            found = [case.sensitivity.get(name, {}).get(source) for name in names]
            rows.append(
                [str(case.label), source, *(f"{each.first:.2f} ({each.total:.2f})" if each else "–" for each in found)]
            )
    return [row[not result.case_dimension :] for row in rows] if names else []


def budget_rows(budgets: "Mapping[str, Budget]", heading: str | None) -> list[list[str]]:
    """A table with a header row and a row for each case and mean; of many, for the least certain."""
    rows = [[heading or "", "mean of", "±", "uncertainty", *SOURCE_WORDS]]
    for label, budget in budgets.items():
        for name in (
            budget.means if len(budget.means) <= _MOST_MEANS and len(budgets) <= _MOST_CASES else [budget.worst]
        ):
            mean = budget.means[name]
            parts = [mean.share(source) for source in SOURCE_WORDS]
            shares = [percent(each and round(each, 9)) for each in (mean.relative, *parts)]
            rows.append([label, name, number(mean.total, 3), *shares])
    return rows if heading else [row[1:] for row in rows]


def budget_remarks(budgets: "Mapping[str, Budget]", heading: str | None) -> list[str]:
    """What matters most and what is missing; once, for the cases that agree."""
    cases: dict[str, list[str]] = {}
    for label, budget in budgets.items():
        source = budget.largest
        lines = [f"The largest error is that of {SOURCE_WORDS[source]}. To lower it, {budget.remedies[source].advice}."]
        if budget.of_matrix:
            lines.append("Off the diagonal, a percentage is of the diagonal entries, not of the entry's own mean.")
        for reason in dict.fromkeys(budget.unmeasured.values()):
            missing = ", ".join(source for source, why in budget.unmeasured.items() if why == reason)
            lines.append(f"The uncertainty leaves out {missing}: {reason}.")
        for line in lines:
            cases.setdefault(line, []).append(label)
    return [line if len(own) == len(budgets) else f"{heading} {', '.join(own)}: {line}" for line, own in cases.items()]


def _extrapolated_rows(found: "Extrapolated | None", what: str = "") -> dict[str, "np.ndarray"]:
    return {f"extrapolated{what}": found.value, "from": found.lower, "to": found.upper} if found else {}


def resolution_remarks(found: "Extrapolated | None") -> list[str]:
    lines = []
    if found and (found.value > 0).any():
        lines.append("Extrapolated is the value for the shape that the voxels show, with its 90 % interval.")
    if found and found.too_coarse.any():
        lines.append(
            "Where none is extrapolated, the image is too coarse to tell the error of its resolution: "
            "what carries the flow or load is only a few voxels wide, or is noise."
        )
    return lines


def permeability_rows(result: "ImagePermeability") -> list[list[str]]:
    """A table with a header row and a column for each array axis."""
    columns = {
        "k": result.k.diagonal(),
        **_extrapolated_rows(result.extrapolated),
        "formation factor": result.formation_factor,
        "connected porosity": result.connected_porosity,
        "tortuosity, from total porosity": result.tortuosity,
        "tortuosity, from connected porosity": result.connected_tortuosity,
    }
    return _flow_rows(result, columns, "")


def stokes_rows(result: "ImageStokesFlow") -> list[list[str]]:
    """Like `permeability_rows`."""
    columns = {
        "k [m²]": result.k.diagonal(),
        **_extrapolated_rows(result.extrapolated),
        "k [mD]": result.millidarcy.diagonal(),
        "connected porosity": result.connected_porosity,
        "hydraulic tortuosity": result.tortuosity,
    }
    return _flow_rows(result, columns, " [m²]", 4)


def _flow_rows(result: "FlowTensor", columns: dict[str, "np.ndarray"], unit: str, digits: int = 5) -> list[list[str]]:
    if result.boundary == "periodic":
        columns |= {f"tensor{unit}, row {axis}": row for axis, row in enumerate(result.k)}
    rows = [*columns.items()]
    if result.principal:
        rows += [
            (f"principal axis of k = {number(k, digits)}", axis) for k, axis in zip(*result.principal, strict=True)
        ]
    return [
        ["axis", *map(str, range(len(result.shape)))],
        *([name, *(number(value, digits) for value in values.tolist())] for name, values in rows),
        ["solver's relative error", *(number(error, 1) for error in result.error.tolist())],
    ]


def stiffness_matrix(stiffness: "np.ndarray", error: float, limit: "Extrapolated | None") -> list[list[str]]:
    # Digits below the solver's error mean nothing, and would hide the entries that do.
    shown = stiffness * (abs(stiffness) > error * stiffness.max()) + 0.0
    rows = dict(zip(VOIGT_ORDER, shown, strict=True)) | _extrapolated_rows(limit, " diagonal")
    return [["MPa", *VOIGT_ORDER], *([name, *map(number, values)] for name, values in rows.items())]


def stiffness_tables(result: "ImageStiffness") -> list[list[list[str]]]:
    """Each with a header row."""
    directional, bounds = result.directional, result.bounds.values()
    moduli = [["", "isotropic", "Voigt–Reuss", "Hashin–Shtrikman"]]
    moduli += [
        [f"{name} [MPa]", number(getattr(result, name)), *(" to ".join(map(number, each[name])) for each in bounds)]
        for name in "KGE"
    ]
    along = [["axis", "0", "1", "2"], ["E along it [MPa]", *map(number, directional["E"])]]
    along += [["G about it [MPa]", *map(number, directional["G"])]]
    along += [
        [f"ν under stress along {axis}", *(number(nu, 4) for nu in row)] for axis, row in enumerate(directional["nu"])
    ]
    tensor = stiffness_matrix(result.stiffness, result.error, result.extrapolated)
    return [tensor, [*moduli, ["ν", number(result.nu, 4), "", ""]], along]


def meeting_rows(result: "Update") -> list[list[str]]:
    """Like `population_rows`: simulation, specimens and result side by side."""
    rows = [["group", "", "simulated", "prior of the mean", "specimens", "result", "model's bias", "conflict"]]
    for case in result.cases:
        for name, each in case.meetings.items():
            means = [number(value, 4) for value in (each.simulated, each.data.mean(), each.result.mean)]
            prior = " to ".join(number(end, 4) for end in each.prior.mean_interval)
            bias = "{:+.1f} % ({:+.1f} to {:+.1f})".format(*(100 * value for value in each.bias))
            title, conflict = f"{name} [{each.result.unit or '–'}]", "YES" if each.conflict else "no"
            rows.append([str(case.label), title, means[0], prior, *means[1:], bias, conflict])
    return rows if result.case_dimension else [row[1:] for row in rows]


def population_rows(result: "Calibration | Update") -> list[list[str]]:
    """A table with a header row and a row for each group and quantity."""
    rows = [["group", "n", "", "mean", "its 90 % interval", "scatter", "its 90 % interval", "5 % value"]]
    for case in result.cases:
        start = [str(case.label), str(case.realisations)]
        for name, each in case.population.items():
            mean = number(each.mean, 4), " to ".join(number(end, 4) for end in each.mean_interval)
            scatter = number(each.std, 3), " to ".join(number(end, 2) for end in each.std_interval)
            rows.append([*start, f"{name} [{each.unit or '–'}]", *mean, *scatter, number(each.characteristic, 4)])
        if not case.population:
            for (name, value), unit in zip(case.statistics.items(), case.posterior.quantities.units, strict=True):
                rows.append([*start, f"{name} [{unit or '–'}]", number(value.mean, 4), *"––––"])
    return rows if result.case_dimension else [row[1:] for row in rows]
