"""Results for other programs."""

from pathlib import Path

from scalebridge import ensemble, pipelines, reporting
from scalebridge.names import CellLayer, ExportFormat, Symmetry, require_choice
from scalebridge.studies import Location
from scalebridge.translation import translated_errors

DRAWS_IN_A_TABLE = 10_000
_BY_SUFFIX: dict[str, ExportFormat] = {".inp": "abaqus", ".json": "pybamm"}


def format_of(out: Location, given: ExportFormat | None) -> ExportFormat:
    return given or _BY_SUFFIX.get(Path(out).suffix.lower(), "csv")


@translated_errors()
def export(
    folder: Location,
    out: Location,
    samples: int | None = None,
    seed: int = 0,
    *,
    format: ExportFormat | None = None,
    case: str | float | None = None,
    quantile: float | None = None,
    symmetry: Symmetry = "auto",
    unit: str = "MPa",
    layer: CellLayer = "positive",
    axis: int | None = None,
) -> Path:
    """Write the results in `folder` to the new file `out`: of every case, or of the one named.

    `csv` has `samples` draws, by default 10,000. `abaqus`, the default for a `.inp` file, has a material card for the
    mean, a `quantile` or each of `samples` draws, in this `unit` and of this `symmetry`. `pybamm`, the default for a
    `.json` file, has the porosity and transport of a `layer`, along an `axis` or in the mean over all.
    """
    require_choice("format", format := format_of(out, format), ExportFormat)
    pipelines.export.selection.require_options_of(
        format, quantile=quantile, symmetry=symmetry, unit=unit, layer=layer, axis=axis
    )
    selection, opened = (
        pipelines.export.selection.Selection(case, quantile, samples, seed),
        ensemble.locations.open_folder(folder),
    )
    if format == "abaqus":
        content = reporting.cards.abaqus_cards(pipelines.export.solids.materials(opened, selection, symmetry), unit)
    elif format == "pybamm":
        content = reporting.cards.pybamm_parameters(pipelines.export.electrodes.layer(opened, selection, axis), layer)
    else:
        result = pipelines.results.load(opened)
        content = reporting.spreadsheet.draws_as_csv(
            result.only(selection.cases(result)), samples or DRAWS_IN_A_TABLE, seed
        )
    pipelines.ownership.write_new(Path(out).expanduser(), content)
    return Path(out).expanduser()
