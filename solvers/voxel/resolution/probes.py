"""Each physics as the estimate of resolution sees it: a diagonal that it can solve for on any version of an image."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.resampling import refined
from scalebridge.solvers.voxel.diffusion.flow import Darcy
from scalebridge.solvers.voxel.elasticity.solid import Solid
from scalebridge.solvers.voxel.stokes.flow import Stokes

# The solvers are cautious, and so far more exact than these say; and than the estimate needs.
_TOLERANCE, _STOKES_TOLERANCE = 1e-3, 1e-2


class Probe(NamedTuple):
    physics: str
    diagonal: Callable[[VoxelImage], np.ndarray]
    phases: np.ndarray | None
    """(labels, entries): the diagonal of each pure phase. None where pores have none without their walls."""
    refine: Callable[[VoxelImage], VoxelImage] | None = None
    """Where a smoothed, finer image tells more than coarser ones do. For the others, the smoothing errs too much."""
    walled: bool = False
    """Whether the image's sides resist the flow."""


def of_darcy(darcy: Darcy, axes: Sequence[int] | None) -> Probe:
    loose = replace(darcy, solver=replace(darcy.solver, tolerance=_TOLERANCE))
    phases = np.array(darcy.permeabilities, float)
    refine = partial(refined, phase=phases, wraps=darcy.boundary == "periodic")
    return Probe("diffusion", lambda image: loose.solve(image, axes).k.diagonal(), phases[:, None], refine)


def of_stokes(stokes: Stokes, axes: Sequence[int] | None) -> Probe:
    loose = replace(stokes, tolerance=_STOKES_TOLERANCE)
    return Probe(
        "stokes", lambda image: loose.solve(image, axes).k.diagonal(), None, walled=stokes.boundary == "walled"
    )


def of_solid(solid: Solid) -> Probe:
    loose, phases = replace(solid, tolerance=_TOLERANCE), np.array([each.matrix.diagonal() for each in solid.phases])
    return Probe("stiffness", lambda image: loose.solve(image).stiffness.diagonal(), phases)
