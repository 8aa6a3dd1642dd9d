"""Flow through one image, one cell, or a two-scale body."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from scalebridge import configs, ensemble, pipelines, reporting
from scalebridge.names import Boundary, Resolution, StokesBoundary
from scalebridge.progress import progress_bar
from scalebridge.studies import Location, Overrides
from scalebridge.translation import translated_errors

if TYPE_CHECKING:
    import numpy as np

    from scalebridge.readers.scans import ImageOptions


@translated_errors()
def permeability(
    image: "str | os.PathLike[str] | np.ndarray",
    *,
    pore: float | Sequence[float] | None = None,
    below: float | None = None,
    above: float | None = None,
    phases: Mapping[float, float] | None = None,
    boundary: Boundary = "sealed",
    axes: Sequence[int] | None = None,
    tolerance: float = 1e-4,
    solver: str = "auto",
    petsc: Mapping[str, Any] | None = None,
    resolution: Resolution = "quick",
    threads: int | None = None,
    fields: bool = False,
    out: str | os.PathLike[str] | None = None,
    **reading: "Unpack[ImageOptions]",
) -> "pipelines.permeability.ImagePermeability":
    """The relative Darcy permeability of a 2-D or 3-D array, image file, or folder of slices.

    Of two values the brighter is pore, unless `pore` names labels, `below` or `above` a threshold, or `phases` a
    permeability for each label. `fields` keeps pressure and flux in the result; `out` names a folder for a report, with
    the fields for ParaView and as Zarr. `resolution` is how much work goes into `extrapolated`: k of the shape that the
    voxels show, with its interval.

    `voxel` gives the voxel's edges in array-axis order, in place of the file's. `crop` takes a range of each axis, and
    `mask` says which part is the specimen, as that of a NumPy masked array does. `channel` and `frame` choose among
    several; `shape` and `dtype` describe a raw file.
    """
    choice = pipelines.scans.PhaseChoice(pore, below, above, phases)
    flow = pipelines.permeability.ImageFlow.of(
        choice, reading, boundary, axes, solver, petsc or {}, tolerance, threads, fields or out is not None, resolution
    )
    if out is None:
        return flow.through(image)
    return flow.published(image, ensemble.locations.open_folder(out), reporting.flow.publish_flow)


@translated_errors()
def stokes(
    image: "str | os.PathLike[str] | np.ndarray",
    *,
    pore: float | Sequence[float] | None = None,
    below: float | None = None,
    above: float | None = None,
    boundary: StokesBoundary = "sealed",
    axes: Sequence[int] | None = None,
    tolerance: float = 1e-3,
    resolution: Resolution = "quick",
    threads: int | None = None,
    fields: bool = False,
    out: str | os.PathLike[str] | None = None,
    **reading: "Unpack[ImageOptions]",
) -> "pipelines.stokes.ImageStokesFlow":
    """The permeability in m² of a 2-D or 3-D array, image file, or folder of slices, from creeping flow in its pores.

    The image is read, its pores are chosen and its `resolution` is judged as by `permeability`. Unless the file states
    it, `voxel` must give the voxel's size with a unit, as in `"1.3um"`. `fields` keeps pressure and velocity in the
    result; `out` names a folder for a report, with the fields for ParaView.
    """
    choice = pipelines.scans.PhaseChoice(pore, below, above)
    flow = pipelines.stokes.ImageStokes.of(
        choice, reading, boundary, axes, tolerance, threads, fields or out is not None, resolution
    )
    if out is None:
        return flow.through(image)
    return flow.published(image, ensemble.locations.open_folder(out), reporting.flow.publish_stokes)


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
    compare = partial(pipelines.cell.cell, settings, realisation, particles, steps)
    if out is None:
        return compare()
    destination = pipelines.inputs.for_cell(
        ensemble.locations.open_folder(out), settings, realisation, particles, steps
    )
    return destination.produce(compare, reporting.flow.publish_cell)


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
        options = pipelines.workers.RunOptions(address, retry_failed, update)
        return pipelines.fe2.fe2(settings, folder, options, reporting.flow.publish_two_scale)
