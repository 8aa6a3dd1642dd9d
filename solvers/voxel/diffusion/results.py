"""What a flow solve says about an image."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from scalebridge.names import Boundary
from scalebridge.solvers.voxel.tensor import Fields, FlowTensor

MEANING = (
    "k is relative Darcy permeability, equal to relative diffusivity and conductivity. "
    "It is not the Stokes permeability (m²) of the open pores, which `scalebridge stokes` gives."
)


@dataclass(frozen=True)
class DiagonalEstimate:
    """The paper's k_xy = k_45 − (k_0 + k_90)/2 beside the periodic one. Flow at 0° is along axis 1."""

    k_0: float
    k_90: float
    k_45: float
    k_xy: float
    periodic_k_xy: float


@dataclass(frozen=True)
class Permeability(FlowTensor):
    boundary: Boundary
    mean_permeability: float
    """The volume average, which for a single pore phase is the porosity."""
    diagonal_estimate: DiagonalEstimate | None = None

    @property
    def formation_factor(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return 1 / np.diag(self.k)

    @property
    def tortuosity(self) -> np.ndarray:
        """The tortuosity factor, total porosity over k. It is infinite where nothing flows."""
        diagonal = np.diag(self.k)
        return np.divide(self.mean_permeability, diagonal, out=np.full(len(diagonal), np.inf), where=diagonal != 0)

    @property
    def connected_tortuosity(self) -> np.ndarray:
        """The same with the connected porosity."""
        return self.tortuosity * np.where(
            self.connected_porosity > 0, self.connected_porosity / (self.porosity or 1), 1
        )

    def summary(self) -> dict[str, Any]:
        arrays = ("k", "connected_porosity", "tortuosity", "connected_tortuosity", "formation_factor", "error")
        return {
            **self._summary(arrays),
            "diagonal_estimate": asdict(self.diagonal_estimate) if self.diagonal_estimate else None,
            "meaning": MEANING,
        }


@dataclass(frozen=True)
class Along:
    """What the flow along one axis says."""

    k: float
    connected: float
    error: float
    iterations: int
    mixed: dict[int, float] = field(default_factory=dict)
    """The entries of k that it shares with the axes that were solved before."""
    fields: Fields | None = None
