"""Calibration from a laboratory's table."""

from scalebridge import ensemble, pipelines, reporting
from scalebridge.studies import Location, Overrides
from scalebridge.translation import translated_errors


@translated_errors()
def calibrate(
    table: Location,
    out: Location | None = None,
    overrides: Overrides = (),
    *,
    column: str | None = None,
    by: str | None = None,
    noise: float = 0.0,
    sheet: str | None = None,
) -> "pipelines.results.Calibration":
    """Distributions of the elastic moduli, or of any positive `column`, from a table with a row for each specimen.

    `by` names a column of groups. `noise` is the relative standard deviation of one measurement. `overrides` settle
    what a table leaves open: `specimen_rows`, `summary_rows`, `decimal`, and for energies `edge`, `strain` and `loads`.
    """
    result = pipelines.calibrate.calibrate(table, overrides, by, noise, sheet, column)
    if out is not None:
        _publish(result, ensemble.locations.open_folder(out))
    return result


@translated_errors()
def publish_beside_others(result: "pipelines.results.Calibration", folder: str) -> str:
    """Into `folder`, or a numbered one if that holds other results. Returns where."""
    return pipelines.ownership.first_free(folder, lambda free: _publish(result, free))


def _publish(result: "pipelines.results.Calibration", folder: "ensemble.folder.Folder") -> None:
    destination = pipelines.inputs.for_calibration(folder, result)
    destination.require_free()
    with destination.drafted() as draft:
        result.save(draft)
        reporting.upscaling.publish_posteriors(result, draft)
