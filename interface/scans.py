"""All properties of one scan or many, on one page."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Unpack

from scalebridge import configs, ensemble, pipelines, reporting
from scalebridge.names import Resolution, ScanBoundary
from scalebridge.progress import progress_bar
from scalebridge.studies import Location
from scalebridge.translation import translated_errors

if TYPE_CHECKING:
    from scalebridge.pipelines.characterise.batch import Sources
    from scalebridge.pipelines.characterise.results import Characterisation
    from scalebridge.readers.materials import TypedPhase
    from scalebridge.readers.scans import ImageOptions


@translated_errors()
def characterise(
    images: "Sources",
    out: Location,
    *,
    pore: float | Sequence[float] | None = None,
    below: float | None = None,
    above: float | None = None,
    phases: "Mapping[float, TypedPhase] | None" = None,
    solid: "TypedPhase" = None,
    boundary: ScanBoundary = "sealed",
    axes: Sequence[int] | None = None,
    tolerance: float | None = None,
    resolution: Resolution = "quick",
    workers: int | None = None,
    threads: int | None = None,
    address: str | None = None,
    progress: bool = True,
    **reading: "Unpack[ImageOptions]",
) -> "Characterisation":
    """Porosity, specific surface, diffusivity, permeability and stiffness of scans, with a report in the folder `out`.

    `images` is a path or an array, a list of them, or a dictionary of them by name. Each is read as by `permeability`.
    The stiffness is solved if `phases` or `solid` is given, as for `stiffness`. The same call resumes. A scan that
    fails does not stop the others, and is listed in the result's `failures`.
    """
    choice = pipelines.scans.PhaseChoice(pore, below, above)
    request = pipelines.characterise.request.Request(
        pores=pipelines.characterise.request.pores_of(choice, phases or {}),
        phases=phases or {},
        solid=solid,
        options=reading,
        boundary=boundary,
        axes=axes,
        tolerance=tolerance,
        resolution=resolution,
    )
    execution = configs.loading.load_settings(configs.base.Execution, {"workers": workers})
    folder = ensemble.locations.open_folder(out)
    with progress_bar("Solving", progress) as update:
        options = pipelines.workers.RunOptions(address, retry_failed=True, progress=update)
        return pipelines.characterise.batch.characterise(
            images, request, folder, execution, threads, options, reporting.scans.publish_scans
        )
