"""What `characterise` found, as the tables and sentences that the terminal, the page and the CSV file share."""

from typing import TYPE_CHECKING, Any

import numpy as np

from scalebridge.formatting import number, percent
from scalebridge.names import PROPERTY_WORDS

if TYPE_CHECKING:
    from scalebridge.pipelines.characterise.results import Characterisation, Scan

Rows = list[list[str]]
_VERDICTS = {True: "yes", False: "no", None: "unknown"}
_OBLIQUE = 0.03


def comparison(result: "Characterisation") -> Rows:
    """Like the other tables, with a header row. k is the mean over the axes."""
    scans = [scan for scan in result.scans if scan.survey]
    names = [name for name in PROPERTY_WORDS if any(name in scan.properties for scan in scans)]
    units = {scan.specific_surface[1] for scan in scans}
    surface = f"specific surface [{min(units)}]" if len(units) == 1 else "specific surface"
    rows = [["scan", "porosity", "connected", surface, *(PROPERTY_WORDS[name] for name in names), "representative"]]
    for scan in result.scans:
        if not scan.survey:
            rows.append([scan.name, *"–" * (len(rows[0]) - 2), "not read"])
            continue
        found: dict[str, Any] = {name: each.value for name, each in scan.properties.items()}
        area, unit = scan.specific_surface
        shares = [number(each, 4) for each in (scan.survey.porosity, scan.connected_porosity)]
        values = [number(area, 3) + f" {unit}" * (len(units) > 1), *(number(found.get(name), 4) for name in names)]
        rows.append([scan.name, *shares, *values, _VERDICTS[scan.is_representative]])
    return rows


def records(result: "Characterisation") -> list[dict[str, Any]]:
    """For a spreadsheet: every number of each scan, under a heading with its unit."""
    return [
        {"scan": scan.name}
        | (_numbers(scan) if scan.survey else {})
        | {"errors": "; ".join(f"{what}: {each.message}" for what, each in scan.failures.items())}
        for scan in result.scans
    ]


def _numbers(scan: "Scan") -> dict[str, Any]:
    assert scan.survey
    area, unit = scan.specific_surface
    found: dict[str, Any] = {"shape": " x ".join(map(str, scan.survey.shape)), "porosity": scan.survey.porosity}
    found |= {"connected porosity": scan.connected_porosity, f"specific surface [{unit}]": area}
    found |= {PROPERTY_WORDS[name]: each.value for name, each in scan.properties.items()}
    for title, values in _along_axes(scan).items():
        found |= {f"{title}, axis {axis}": value for axis, value in enumerate(values.tolist())}
    found |= {f"size error of {name}": each and each.error for name, each in scan.size_errors.items()}
    return found | {"representative": _VERDICTS[scan.is_representative]}


def _along_axes(scan: "Scan") -> dict[str, np.ndarray]:
    assert scan.survey
    columns, dimensions = {}, len(scan.survey.shape)
    for name, solved in scan.properties.items():
        title = "stiffness Cii [MPa]" if name == "stiffness" else PROPERTY_WORDS[name]
        if name == "diffusion":
            columns["connected porosity"] = solved.connected_porosity
        columns[title] = solved.tensor.diagonal()
        if limit := solved.extrapolated:
            ends = {"extrapolated": limit.value, "from": limit.lower, "to": limit.upper}
            columns |= {f"{title}, {end}": values for end, values in ends.items()}
        columns |= solved.derived
    return {title: values[:dimensions] for title, values in columns.items()}


def axis_rows(scan: "Scan") -> Rows:
    assert scan.survey
    rows = [[title, *(number(each, 4) for each in values.tolist())] for title, values in _along_axes(scan).items()]
    return [["axis", *map(str, range(len(scan.survey.shape)))], *rows]


def threshold_rows(scan: "Scan") -> Rows:
    assert scan.survey
    assert scan.survey.greys
    step = scan.survey.greys.step
    rows = [[PROPERTY_WORDS[name], *(number(each, 4) for each in own)] for name, own in scan.by_threshold.items()]
    return [["threshold", f"{step:g} towards less pore", "as given", f"{step:g} towards more pore"], *rows]


def size_rows(scan: "Scan") -> Rows:
    assert scan.survey
    rows = [["", "scatter between such scans", "bias from their size", "together", "representative", "edge needed"]]
    for name, found in scan.size_errors.items():
        cells = [*"–––", "unknown", "–"]
        if found:
            needed = "–" if found.is_representative else f"{found.edges_needed(len(scan.survey.shape)):.2g} times"
            shares = (percent(each and round(each, 4) + 0.0) for each in (found.scatter, found.drift, found.error))
            cells = [*shares, _VERDICTS[found.is_representative], needed]
        rows.append([PROPERTY_WORDS[name].partition(" [")[0], *cells])
    return rows


def warnings_of(scan: "Scan") -> list[str]:
    """What a reader must know before trusting its numbers."""
    if not scan.survey:
        return []
    lines, fabric = list(scan.notes), scan.survey.surfaces.fabric
    mirrored = any(each.boundary != "periodic" for each in scan.properties.values())
    if mirrored and np.abs(np.triu(fabric, 1)).max() > _OBLIQUE:
        lines.append("The structure is oblique to the axes, so the values along them miss its principal directions.")
    extent = scan.survey.extent
    if extent.thin_axes and scan.properties:
        lines.append(
            f"Axis {' and '.join(map(str, extent.thin_axes))} has only a few voxels, which favours the paths along it "
            "and cuts the others: these are the values of a slab, not of its material."
        )
    if scan.properties and not (mirrored or extent.repeats):
        lines.append("The image does not go on at its opposite sides, so the periodic boundary cuts its paths there.")
    for name, solved in scan.properties.items():
        if solved.extrapolated and solved.extrapolated.too_coarse.any():
            lines.append(f"The image is too coarse to tell the error of its resolution for {name}.")
        if blocked := np.flatnonzero(solved.tensor.diagonal()[: len(fabric)] == 0).tolist():
            what = "solid" if name == "stiffness" else "pore space"
            lines.append(f"The {what} does not connect along axis {' and '.join(map(str, blocked))}.")
    return list(dict.fromkeys(lines))
