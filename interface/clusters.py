"""Work that is about many cores: scaling studies, and one specimen across MPI ranks."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from scalebridge.errors import InputError, translated_errors
from scalebridge.studies import Location, Overrides

if TYPE_CHECKING:
    from scalebridge.pipelines.ranks import SpecimenEnergy
    from scalebridge.pipelines.scaling import Scaling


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
) -> "Scaling":
    """Time a study with each number of `workers`; by default 1, 2, 4 and so on, up to all cores."""
    from scalebridge.configs.loading import load_study
    from scalebridge.pipelines.generate import RunOptions
    from scalebridge.pipelines.scaling import scaling
    from scalebridge.progress import progress_bar
    from scalebridge.reporting.outputs import result_folder
    from scalebridge.reporting.scaling import publish_scaling

    settings = load_study(study, overrides)
    folder = result_folder(out, "scaling")
    with progress_bar("Solving", progress) as update:
        result = scaling(settings, folder, workers, repeats, RunOptions(address, progress=update))
    publish_scaling(result, folder)
    return result


@translated_errors()
def specimen(
    study: Location | Mapping[str, Any] = "concrete", overrides: Overrides = (), *, realisation: int = 0
) -> "SpecimenEnergy":
    """Solve one concrete specimen across the ranks of `mpiexec`. Every rank must call it, and gets the result."""
    from scalebridge.configs.concrete import ConcreteStudy
    from scalebridge.configs.loading import load_study
    from scalebridge.pipelines.ranks import specimen_on_ranks

    settings = load_study(study, overrides)
    if not isinstance(settings, ConcreteStudy):
        raise InputError(f"`specimen` needs a concrete study, not a {settings.kind} one; for images use --solver mpi")
    return specimen_on_ranks(settings, realisation)
