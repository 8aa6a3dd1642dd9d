"""What a Stokes solve says about an image."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scalebridge.lengths import DARCY
from scalebridge.names import StokesBoundary
from scalebridge.solvers.voxel.tensor import FlowTensor

MEANING = "k is the Stokes permeability of the pores as the voxels show them, with no slip on their walls."
MILLIDARCY = DARCY / 1000
"""In m²."""


@dataclass(frozen=True)
class StokesFlow(FlowTensor):
    """In SI units. The fields' flux is the velocity, for a viscosity of 1 Pa·s."""

    boundary: StokesBoundary
    tortuosity: np.ndarray
    """Hydraulic: the mean speed, over the mean velocity along the axis. It is infinite where nothing flows."""

    @property
    def millidarcy(self) -> np.ndarray:
        return self.k / MILLIDARCY

    def summary(self) -> dict[str, Any]:
        arrays = ("k", "millidarcy", "connected_porosity", "tortuosity", "error")
        return self._summary(arrays) | {"k_unit": "m²", "voxel_unit": "m", "meaning": MEANING}
