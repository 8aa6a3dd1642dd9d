"""A porous medium on a regular grid, and what a flow solve says about it.

Permeability here is Darcy permeability relative to a phase of permeability 1. It equals relative diffusivity and
conductivity. It is not the Stokes permeability, in m², of the open pores.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from scalebridge.solvers.errors import ProblemError

Boundary = Literal["sealed", "brownian", "periodic"]
"""`sealed`: pressure fixed on the outer voxel faces, closed sides. `brownian`: pressure fixed in ghost cells one
voxel beyond, periodic sides. `periodic`: a unit mean gradient, periodic in all directions."""

LARGEST_CONTRAST = 1e9
_LARGEST_ASPECT = 1e3


@dataclass(frozen=True, eq=False)
class Medium:
    phases: np.ndarray
    """2-D or 3-D, uint8: each voxel's index into `permeabilities`."""
    permeabilities: tuple[float, ...] = (0.0, 1.0)
    spacing: tuple[float, ...] | None = None
    """The voxel's edges in array-axis order; cubic if None."""

    def __post_init__(self) -> None:
        if self.phases.ndim not in (2, 3) or not self.phases.size:
            raise ProblemError(
                f"an image must have 2 or 3 axes, none empty, and this one has shape {self.phases.shape}"
            )
        if not all(0 <= value < np.inf for value in self.permeabilities):
            raise ProblemError("a phase's permeability must be a finite number, zero or more")
        positive = [value for value in self.permeabilities if value]
        if positive and max(positive) > LARGEST_CONTRAST * min(positive) * (1 + 1e-9):
            raise ProblemError(
                f"permeabilities may differ by a factor of {LARGEST_CONTRAST:.0e} at most: use 0 for solid"
            )
        edges = self.edges
        if len(edges) != self.phases.ndim or not all(0 < edge < np.inf for edge in edges):
            raise ProblemError(f"the voxel size needs {self.phases.ndim} positive numbers, one for each array axis")
        if max(edges) > _LARGEST_ASPECT * min(edges):
            raise ProblemError(f"a voxel's edges may differ by a factor of {_LARGEST_ASPECT:.0f} at most")

    @classmethod
    def of_pores(cls, pores: np.ndarray, spacing: tuple[float, ...] | None = None) -> "Medium":
        return cls(np.asarray(pores, dtype=bool).view(np.uint8), spacing=spacing)

    @property
    def edges(self) -> tuple[float, ...]:
        return self.spacing or (1.0,) * self.phases.ndim


@dataclass(frozen=True)
class Fields:
    """The flow under a mean pressure gradient of −1 along one axis."""

    pressure: np.ndarray
    """At voxel centres; NaN in solid."""
    flux: tuple[np.ndarray, ...]
    """For each axis, the flux density through the faces normal to it: one more entry than voxels along that axis."""

    def centred_flux(self) -> np.ndarray:
        """(d, *shape): the mean of each voxel's two faces."""
        lines = [np.moveaxis(flux, axis, 0) for axis, flux in enumerate(self.flux)]
        return np.stack([np.moveaxis(line[1:] + line[:-1], 0, axis) / 2 for axis, line in enumerate(lines)])


@dataclass(frozen=True)
class Flow:
    k: np.ndarray
    """(d, d) in array-axis order. NaN where the boundary condition defines no entry, or the axis was not solved."""
    error: np.ndarray
    """(d,) estimated relative error of each diagonal entry from stopping the iteration."""
    connected_porosity: np.ndarray
    """(d,) share of the voxels that belong to a cluster that carries flow along each axis."""
    iterations: int
    fields: dict[int, Fields]
