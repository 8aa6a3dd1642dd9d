"""Calibration from a laboratory's table."""

from typing import TYPE_CHECKING

from scalebridge import ensemble, pipelines, reporting
from scalebridge.errors import InputError
from scalebridge.studies import Location, Overrides, load
from scalebridge.translation import translated_errors

if TYPE_CHECKING:
    type Calibrated = pipelines.results.Calibration | pipelines.results.Update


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
    prior: Location | None = None,
    bias: float | None = None,
    case: str | float | None = None,
    parameter: str | None = None,
) -> "Calibrated":
    """Distributions of the elastic moduli, or of any positive `column`, from a table with a row for each specimen.

    `by` names a column of groups. `noise` is the relative standard deviation of one measurement. `overrides` settle
    what a table leaves open: `specimen_rows`, `summary_rows`, `decimal`, and for energies `edge`, `strain` and `loads`.

    With `prior`, the folder of an `upscale` run, the specimens update that simulated posterior. `bias` is the relative
    standard deviation of the model's bias, by default 0.1. `case` chooses among the run's cases, and `parameter` says
    what the `column` is a measurement of.
    """
    if prior is None and (bias, case, parameter) != (None, None, None):
        raise InputError("--bias, --case and --parameter go with --prior")
    read = pipelines.calibrate.read(table, overrides, by, noise, sheet, column)
    result: Calibrated
    if prior is None:
        result = pipelines.calibrate.calibrate(read)
    else:
        result = pipelines.lab_update.update_with_table(read, load(prior), str(prior), bias, case, parameter)
    if out is not None:
        _publish(result, ensemble.locations.open_folder(out))
    return result


@translated_errors()
def publish_beside_others(result: "Calibrated", folder: str) -> str:
    """Into `folder`, or a numbered one if that holds other results. Returns where."""
    return pipelines.ownership.first_free(folder, lambda free: _publish(result, free))


def _publish(result: "Calibrated", folder: "ensemble.folder.Folder") -> None:
    destination = pipelines.inputs.for_calibration(folder, result)
    destination.require_free()
    with destination.drafted() as draft:
        result.save(draft)
        reporting.upscaling.publish_any(result, draft)
