"""Calibration from a laboratory's table."""

from pathlib import Path
from typing import TYPE_CHECKING

from scalebridge.errors import InputError, translated_errors
from scalebridge.studies import Location, Overrides

if TYPE_CHECKING:
    from scalebridge.pipelines.results import Upscaling


@translated_errors()
def calibrate(
    table: Location,
    out: Location | None = None,
    overrides: Overrides = (),
    *,
    by: str | None = None,
    noise: float = 0.0,
    sheet: str | None = None,
) -> "Upscaling":
    """Distributions of the elastic moduli from a CSV or xlsx table with a row for each specimen.

    `by` names a column of groups. `noise` is the relative standard deviation of one measurement. `overrides` describe
    the test behind a table of energies: `edge`, `strain` and `loads`.
    """
    from scalebridge.configs.loading import load_settings
    from scalebridge.configs.table import TableSettings
    from scalebridge.readers.tables import read_table

    if not 0 <= noise < 0.5:
        raise InputError(f"the noise is a relative standard deviation below 0.5, such as 0.01 for 1 %, not {noise:g}")
    settings = load_settings(TableSettings, overrides)
    specimens = read_table(table, settings.loads, by, sheet)

    from scalebridge.pipelines.calibrate import calibrate
    from scalebridge.reporting.outputs import result_folder
    from scalebridge.reporting.upscaling import publish_upscaling

    folder = None if out is None else result_folder(out, "calibrate")
    result = calibrate(specimens, settings, noise, by, Path(table).name)
    if folder:
        result.save(folder)
        publish_upscaling(result, folder)
    return result
