"""Flow through one image, one cell, or a two-scale body."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from scalebridge import configs, ensemble, pipelines, reporting
from scalebridge.names import Boundary
from scalebridge.progress import progress_bar
from scalebridge.studies import Location, Overrides
from scalebridge.translation import translated_errors

if TYPE_CHECKING:
    import numpy as np

    from scalebridge.solvers.voxel.diffusion.results import Permeability


@translated_errors()
def permeability(
    image: "str | os.PathLike[str] | np.ndarray",
    *,
    pore: float | None = None,
    below: float | None = None,
    above: float | None = None,
    phases: Mapping[float, float] | None = None,
    voxel: Sequence[float] | None = None,
    boundary: Boundary = "sealed",
    axes: Sequence[int] | None = None,
    tolerance: float = 1e-4,
    solver: str = "auto",
    petsc: Mapping[str, Any] | None = None,
    threads: int | None = None,
    fields: bool = False,
    out: str | os.PathLike[str] | None = None,
) -> "Permeability":
    """The relative Darcy permeability of a 2-D or 3-D array, image file, or folder of slices.

    Of two values the brighter is pore, unless `pore` names a label, `below` or `above` a threshold, or `phases` a
    permeability for each label. `voxel` gives the voxel's edges in array-axis order. `fields` keeps pressure and flux
    in the result; `out` names a folder for a report, with the fields for ParaView and as Zarr. Of a NumPy masked array,
    only the part that is not masked is the specimen.
    """
    choice = pipelines.scans.PhaseChoice(pore, below, above, phases, voxel)
    flow = pipelines.permeability.ImageFlow.of(
        choice, boundary, solver, petsc or {}, tolerance, threads, fields or out is not None
    )
    folder = None if out is None else pipelines.ownership.marked_folder(out, "permeability", *reporting.volumes.FILES)
    result = flow.through(image, axes)
    if folder:
        reporting.flow.publish_flow(result, folder)
    return result


@translated_errors()
def cell(
    study: Location | Mapping[str, Any] = "porous",
    out: Location | None = None,
    overrides: Overrides = (),
    *,
    realisation: int = 0,
    particles: int = 400_000,
    steps: int | None = None,
) -> "pipelines.cell.CellComparison":
    """One cell of a porous study by particle walk, transition matrix, stationary state and finite elements."""
    settings = pipelines.kinds.load_study_for("cell", configs.porous.PorousStudy, study, overrides)
    folder = None if out is None else pipelines.ownership.marked_folder(out, "cell")
    result = pipelines.cell.cell(settings, realisation, particles, steps)
    if folder:
        reporting.flow.publish_cell(result, folder)
    return result


@translated_errors()
def fe2(
    study: Location | Mapping[str, Any],
    out: Location,
    overrides: Overrides = (),
    *,
    address: str | None = None,
    retry_failed: bool = False,
    progress: bool = True,
) -> "pipelines.fe2.TwoScaleFlow":
    """Macroscopic Darcy flow with a cell of discs at each Gauss point. The same call resumes."""
    settings = pipelines.kinds.load_study_for("fe2", configs.porous.TwoScaleStudy, study, overrides)
    folder = ensemble.locations.open_folder(out)
    with progress_bar("Solving", progress) as update:
        options = pipelines.runs.RunOptions(address, retry_failed, update)
        return pipelines.fe2.fe2(
            settings, folder, options, lambda result: reporting.flow.publish_two_scale(result, folder)
        )
