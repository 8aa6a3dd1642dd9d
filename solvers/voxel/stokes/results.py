"""What a Stokes solve says about an image."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from scalebridge.names import StokesBoundary
from scalebridge.solvers.voxel.diffusion.results import Fields, principal_axes, with_nulls

MEANING = "k is the Stokes permeability of the pores as the voxels show them, with no slip on their walls."
MILLIDARCY = 9.869233e-16
"""In m²."""


@dataclass(frozen=True)
class StokesFlow:
    """In SI units. Arrays are in array-axis order, with NaN for what was not solved or is not defined."""

    shape: tuple[int, ...]
    voxel: tuple[float, ...]
    boundary: StokesBoundary
    porosity: float
    connected_porosity: np.ndarray
    k: np.ndarray
    tortuosity: np.ndarray
    """Hydraulic: the mean speed, over the mean velocity along the axis. It is infinite where nothing flows."""
    error: np.ndarray
    """Estimated relative error of the diagonal from stopping the solver. The image's resolution adds its own."""
    iterations: int
    fields: dict[int, Fields] = field(repr=False)
    """Pressure and, as `flux`, velocity: under a mean gradient of −1 Pa/m, for a viscosity of 1 Pa·s."""

    @property
    def millidarcy(self) -> np.ndarray:
        return self.k / MILLIDARCY

    @property
    def principal(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Principal values, largest first, and their axes as rows; None unless the whole tensor is known."""
        return principal_axes(self.k)

    def summary(self) -> dict[str, Any]:
        arrays = ("k", "millidarcy", "connected_porosity", "tortuosity", "error")
        values, axes = self.principal or (None, None)
        return {
            **{name: getattr(self, name) for name in ("shape", "voxel", "boundary", "porosity", "iterations")},
            **{name: with_nulls(getattr(self, name)) for name in arrays},
            "principal_values": None if values is None else values.tolist(),
            "principal_axes": None if axes is None else axes.tolist(),
            "k_unit": "m²",
            "voxel_unit": "m",
            "meaning": MEANING,
        }
