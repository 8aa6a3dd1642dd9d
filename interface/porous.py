"""Flow through one image, one cell, or a two-scale body."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from scalebridge.errors import InputError, translated_errors
from scalebridge.studies import Location, Overrides

if TYPE_CHECKING:
    import numpy as np

    from scalebridge.pipelines.cell import CellComparison
    from scalebridge.pipelines.fe2 import TwoScaleFlow
    from scalebridge.pipelines.permeability import Permeability


@translated_errors()
def permeability(
    image: "str | os.PathLike[str] | np.ndarray",
    *,
    pore: float | None = None,
    below: float | None = None,
    above: float | None = None,
    phases: Mapping[float, float] | None = None,
    voxel: Sequence[float] | None = None,
    boundary: Literal["sealed", "brownian", "periodic"] = "sealed",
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
    in the result; `out` names a folder for a report, with the fields for ParaView and as Zarr.
    """
    from scalebridge.ensemble.resources import usable_cores
    from scalebridge.pipelines.permeability import permeability
    from scalebridge.pipelines.scans import PoreChoice
    from scalebridge.solvers.porous.voxel.flow import FlowSolver

    if boundary not in ("sealed", "brownian", "periodic"):
        raise InputError(f"the boundary must be sealed, brownian or periodic, not {boundary!r}")
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    choice = PoreChoice(pore, below, above, phases, voxel)
    if solver == "mpi":
        from scalebridge.pipelines.ranks import permeability_on_ranks

        if fields or out is not None:
            raise InputError("the mpi solver gives k alone, since no rank holds the whole field: leave out --out")
        return permeability_on_ranks(image, choice, boundary, axes, petsc or {})
    if solver == "petsc" or petsc:
        from scalebridge.pipelines.problems.base import check_solver

        check_solver(solver, petsc or {})
    if out is not None:
        from scalebridge.reporting.flow import publish_flow
        from scalebridge.reporting.outputs import result_folder
        from scalebridge.reporting.volumes import VTK_FILE, ZARR_STORE

        folder = result_folder(out, "permeability", VTK_FILE, f"{ZARR_STORE}/zarr.json", f"{ZARR_STORE}/.zgroup")

    fields = fields or out is not None
    # The error of k is the square of the fields' error.
    accuracy = min(tolerance, 1e-8) if fields and tolerance <= 0.1 else tolerance
    method = FlowSolver(solver, accuracy, min(threads or usable_cores(), usable_cores()), petsc or {})
    result = permeability(image, choice, boundary, method, axes, fields)
    if out is not None:
        publish_flow(result, folder)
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
) -> "CellComparison":
    """One cell of a porous study by particle walk, transition matrix, stationary state and finite elements."""
    from scalebridge.configs.loading import load_study
    from scalebridge.configs.porous import PorousStudy
    from scalebridge.ensemble.resources import usable_cores
    from scalebridge.pipelines.cell import cell
    from scalebridge.reporting.flow import publish_cell
    from scalebridge.reporting.outputs import result_folder

    settings = load_study(study, overrides)
    if not isinstance(settings, PorousStudy):
        raise InputError(f"`cell` needs a porous study, not a {settings.kind} one")
    folder = None if out is None else result_folder(out, "cell")
    result = cell(settings, realisation, particles, steps, usable_cores())
    if folder:
        publish_cell(result, folder)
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
) -> "TwoScaleFlow":
    """Macroscopic Darcy flow with a cell of discs at each Gauss point. The same call resumes."""
    from scalebridge.configs.loading import load_study
    from scalebridge.configs.porous import TwoScaleStudy
    from scalebridge.ensemble.folder import open_folder
    from scalebridge.pipelines.fe2 import fe2
    from scalebridge.pipelines.generate import RunOptions
    from scalebridge.progress import progress_bar
    from scalebridge.reporting.flow import publish_two_scale

    settings = load_study(study, overrides)
    if not isinstance(settings, TwoScaleStudy):
        raise InputError(
            f"`fe2` needs a study with `kind: fe2`, such as the preset fe2-graded, not a {settings.kind} one"
        )
    with progress_bar("Solving", progress) as update:
        result = fe2(settings, open_folder(out), RunOptions(address, retry_failed, update))
    publish_two_scale(result, open_folder(out))
    return result
