"""Running studies and reading their results.

Imports stand inside the functions so that `import scalebridge` and `scalebridge --help` are instant.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scalebridge.errors import InputError, translated_errors

if TYPE_CHECKING:
    import xarray

    from scalebridge.ensemble.views import Status
    from scalebridge.pipelines.results import Upscaling

Location = str | os.PathLike[str]
Overrides = Mapping[str, Any] | Sequence[str]
_MOST_EXPORTED = 10_000_000


@translated_errors()
def upscale(
    study: Location | Mapping[str, Any],
    out: Location,
    overrides: Overrides = (),
    *,
    address: str | None = None,
    retry_failed: bool = False,
    progress: bool = True,
) -> "Upscaling":
    """Run a study (a preset's name, a YAML file or a dictionary) into the folder `out`, or resume it there.

    `overrides` maps dotted keys to values, as in `{"material.matrix": 12000}`. `address` joins a Ray cluster.
    """
    from scalebridge.configs.loading import load_study

    settings = load_study(study, overrides)

    from scalebridge.ensemble.folder import open_folder
    from scalebridge.pipelines.generate import RunOptions
    from scalebridge.pipelines.upscale import upscale
    from scalebridge.progress import progress_bar

    folder = open_folder(out)

    def publish(result: "Upscaling") -> None:
        from scalebridge.reporting.upscaling import publish_upscaling

        publish_upscaling(result, folder)

    with progress_bar("Solving", progress) as update:
        return upscale(settings, folder, RunOptions(address, retry_failed, update), publish)


@translated_errors()
def generate(
    study: Location | Mapping[str, Any],
    out: Location,
    overrides: Overrides = (),
    *,
    address: str | None = None,
    retry_failed: bool = False,
    progress: bool = True,
) -> "Status":
    """Like `upscale`, but only the ensemble: for example a training set."""
    from scalebridge.configs.loading import load_study

    settings = load_study(study, overrides)

    from scalebridge.ensemble.folder import open_folder
    from scalebridge.pipelines.generate import RunOptions, claimed_run
    from scalebridge.pipelines.problems.registry import make_problem
    from scalebridge.pipelines.resuming import in_stored_order
    from scalebridge.progress import progress_bar

    settings = in_stored_order(settings, open_folder(out))
    experiment = make_problem(settings).experiment
    with (
        progress_bar("Solving", progress) as update,
        claimed_run(settings, experiment, open_folder(out), RunOptions(address, retry_failed, update)) as run,
    ):
        run.fill(settings.realisations)
    return status(out)


@translated_errors()
def status(folder: Location) -> "Status":
    """How far a run has come. It may be going on meanwhile."""
    from scalebridge.ensemble.folder import open_folder
    from scalebridge.ensemble.views import read_status

    return read_status(open_folder(folder))


@translated_errors()
def load(folder: Location) -> "Upscaling":
    """The saved result of `upscale` or `calibrate`."""
    from scalebridge.ensemble.folder import open_folder
    from scalebridge.pipelines.results import load_upscaling

    return load_upscaling(open_folder(folder))


@translated_errors()
def open_ensemble(folder: Location) -> "xarray.Dataset":
    """A run's realisations as lazy Dask arrays; unfinished ones are NaN."""
    from scalebridge.ensemble.folder import open_folder
    from scalebridge.ensemble.views import open_dataset

    return open_dataset(open_folder(folder))


@translated_errors()
def report(folder: Location) -> str:
    """Draw the report of a finished run again, and return where it is."""
    from scalebridge.ensemble.folder import open_folder
    from scalebridge.reporting.upscaling import publish_upscaling

    publish_upscaling(load(folder), open_folder(folder))
    return f"{open_folder(folder)}/report.html"


@translated_errors()
def export(folder: Location, out: Location, samples: int = 10_000, seed: int = 0) -> Path:
    """Write `samples` posterior draws of each case to the new CSV file `out`."""
    from scalebridge.reporting.spreadsheet import draws_as_csv

    if not 1 <= samples <= _MOST_EXPORTED or seed < 0:
        raise InputError(f"samples must lie between 1 and {_MOST_EXPORTED:,}, and the seed must not be negative")
    result, path = load(folder), Path(out)
    try:
        with path.open("xb") as file:
            file.write(draws_as_csv(result, samples, seed))
    except OSError as error:
        raise InputError(f"cannot create {path} ({error.strerror}): choose another --out") from error
    return path


def preset(name: str | None = None) -> dict[str, str]:
    """The YAML text of every packaged study, or of the one named."""
    from scalebridge.configs.loading import presets

    texts = presets() | presets("learning")
    if name is not None and name not in texts:
        raise InputError(f"there is no preset {name!r}; the presets are {', '.join(texts)}")
    return texts if name is None else {name: texts[name]}
