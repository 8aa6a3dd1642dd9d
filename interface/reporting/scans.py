"""The page that `characterise` writes."""

from typing import Any

from scalebridge.ensemble.draft import Draft
from scalebridge.formatting import stiffness_matrix
from scalebridge.pipelines.characterise.batch import figure_name
from scalebridge.pipelines.characterise.results import Characterisation, Scan
from scalebridge.reporting.page import Plot, write_report, write_summary
from scalebridge.reporting.scan_figures import ScanFigures
from scalebridge.reporting.spreadsheet import records_as_csv
from scalebridge.scan_tables import axis_rows, comparison, records, size_rows, threshold_rows, warnings_of
from scalebridge.surrogates.representative import TOLERATED

_DIRECTIONS = "How often a line meets a surface, and each property, in the planes of two axes."
_BETWEEN = " The properties were solved along the axes; between them they are drawn as if those were principal."


def publish_scans(result: Characterisation, draft: Draft) -> None:
    write_summary(draft, result.summary())
    draft.write("comparison.csv", records_as_csv(records(result)))
    plots = [plot for place, scan in enumerate(result.scans) if scan.survey for plot in _plots(place, scan)]
    scans = [_section(place, scan) for place, scan in enumerate(result.scans)]
    write_report(draft, "scans.html.jinja", plots, comparison=comparison(result), scans=scans, tolerated=TOLERATED)


def _plots(place: int, scan: Scan) -> list[Plot]:
    assert scan.survey
    figures, mirrored = ScanFigures(scan), any(each.boundary != "periodic" for each in scan.properties.values())
    plots = [
        ("slices", "The scan and its segmentation.", figures.slices),
        ("directions", _DIRECTIONS + _BETWEEN * mirrored, figures.directions),
        (
            "size",
            "Blocks of the scan (dots) and their means, nearly geometric but for porosity.",
            figures.size,
        ),
    ]
    if scan.survey.greys:
        plots.append(("threshold", "The grey values, and what moving the threshold changes.", figures.threshold))
    return [Plot(figure_name(place, name), caption, draw) for name, caption, draw in plots]


def _section(place: int, scan: Scan) -> dict[str, Any]:
    section = {"scan": scan, "prefix": figure_name(place, "")}
    if not scan.survey:
        return section
    solid = scan.properties.get("stiffness")
    return section | {
        "warnings": warnings_of(scan),
        "axes": axis_rows(scan),
        "stiffness": solid and stiffness_matrix(solid.tensor, solid.error[0], solid.extrapolated),
        "moduli": solid and solid.summary(),
        "threshold": scan.survey.greys and threshold_rows(scan),
        "size": size_rows(scan),
    }
