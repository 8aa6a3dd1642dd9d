"""Running studies and reading their results."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from scalebridge import configs, ensemble, pipelines, reporting
from scalebridge.errors import InputError
from scalebridge.progress import progress_bar
from scalebridge.translation import translated_errors

if TYPE_CHECKING:
    import xarray

Location = str | os.PathLike[str]
Overrides = Mapping[str, Any] | Sequence[str]


@translated_errors()
def upscale(
    study: Location | Mapping[str, Any],
    out: Location,
    overrides: Overrides = (),
    *,
    address: str | None = None,
    retry_failed: bool = False,
    progress: bool = True,
) -> "pipelines.results.Upscaling":
    """Run a study (a preset's name, a YAML file or a dictionary) into the folder `out`, or resume it there.

    `overrides` maps dotted keys to values, as in `{"material.matrix.E": 30000}`. `address` joins a Ray cluster.
    """
    settings, folder = pipelines.kinds.load_study(study, overrides), ensemble.locations.open_folder(out)
    with progress_bar("Solving", progress) as update, progress_bar("Error budget", progress) as extra:
        options = pipelines.workers.RunOptions(address, retry_failed, update, extra)
        return pipelines.upscale.upscale(settings, folder, options, lambda: reporting.upscaling.PosteriorReport())


@translated_errors()
def generate(
    study: Location | Mapping[str, Any],
    out: Location,
    overrides: Overrides = (),
    *,
    address: str | None = None,
    retry_failed: bool = False,
    progress: bool = True,
) -> "ensemble.views.Status":
    """Like `upscale`, but only the ensemble: for example a training set."""
    settings, folder = pipelines.kinds.load_study(study, overrides), ensemble.locations.open_folder(out)
    with progress_bar("Solving", progress) as update:
        pipelines.runs.generate(settings, folder, pipelines.workers.RunOptions(address, retry_failed, update))
    return status(out)


@translated_errors()
def status(folder: Location) -> "ensemble.views.Status":
    """How far a run has come. It may be going on meanwhile."""
    return ensemble.views.read_status(ensemble.locations.open_folder(folder))


@translated_errors()
def load(folder: Location) -> "pipelines.results.Upscaling | pipelines.results.Calibration | pipelines.results.Update":
    """The saved result of `upscale` or `calibrate`."""
    return pipelines.results.load(ensemble.locations.open_folder(folder))


@translated_errors()
def open_ensemble(folder: Location) -> "xarray.Dataset":
    """A run's realisations as lazy Dask arrays; unfinished ones are NaN."""
    return ensemble.views.open_dataset(ensemble.locations.open_folder(folder))


@translated_errors()
def report(folder: Location) -> str:
    """Draw the report of a finished run again, and return where it is."""
    opened = ensemble.locations.open_folder(folder)
    result = load(folder)
    with pipelines.ownership.Destination.of_results(opened).drafted() as draft:
        reporting.upscaling.publish_any(result, draft)
    return f"{opened}/report.html"


def preset(name: str | None = None) -> dict[str, str]:
    """The YAML text of every packaged study, or of the one named."""
    texts = configs.loading.presets() | configs.loading.presets("learning")
    if name is not None and name not in texts:
        raise InputError(f"there is no preset {name!r}; the presets are {', '.join(texts)}")
    return texts if name is None else {name: texts[name]}
