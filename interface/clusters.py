"""Work that is about many cores: scaling studies, and one specimen across MPI ranks."""

from collections.abc import Mapping, Sequence
from typing import Any

from scalebridge import configs, ensemble, pipelines, reporting
from scalebridge.progress import progress_bar
from scalebridge.studies import Location, Overrides
from scalebridge.translation import translated_errors


@translated_errors()
def scaling(
    study: Location | Mapping[str, Any],
    out: Location,
    overrides: Overrides = (),
    *,
    workers: Sequence[int] = (),
    repeats: int = 1,
    address: str | None = None,
    progress: bool = True,
) -> "pipelines.scaling.Scaling":
    """Time a study with each number of `workers`; by default 1, 2, 4 and so on, up to all cores."""
    settings = pipelines.kinds.load_study(study, overrides)
    folder = ensemble.locations.open_folder(out)
    destination = pipelines.inputs.for_scaling(folder, settings, workers)
    destination.reserve()
    with progress_bar("Solving", progress) as update:
        result = pipelines.scaling.scaling(
            settings, folder, workers, repeats, pipelines.workers.RunOptions(address, progress=update)
        )
    with destination.drafted() as draft:
        reporting.scaling.publish_scaling(result, draft)
    return result


@translated_errors()
def specimen(
    study: Location | Mapping[str, Any] = "concrete", overrides: Overrides = (), *, realisation: int = 0
) -> "pipelines.specimen.SpecimenEnergy":
    """Solve one concrete specimen across the ranks of `mpiexec`. Every rank must call it, and gets the result."""
    settings = pipelines.kinds.load_study_for("specimen", configs.concrete.ConcreteStudy, study, overrides)
    return pipelines.specimen.specimen(settings, realisation)
