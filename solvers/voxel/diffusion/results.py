"""What a flow solve says about an image."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from scalebridge.names import Boundary

MEANING = (
    "k is relative Darcy permeability, equal to relative diffusivity and conductivity. "
    "It is not the Stokes permeability (m²) of the open pores, which `scalebridge stokes` gives."
)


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
class DiagonalEstimate:
    """The paper's k_xy = k_45 − (k_0 + k_90)/2 beside the periodic one. Flow at 0° is along axis 1."""

    k_0: float
    k_90: float
    k_45: float
    k_xy: float
    periodic_k_xy: float


@dataclass(frozen=True)
class Permeability:
    """Arrays are in array-axis order, with NaN for what was not solved or is not defined."""

    shape: tuple[int, ...]
    voxel: tuple[float, ...]
    boundary: Boundary
    porosity: float
    mean_permeability: float
    """The volume average, which for a single pore phase is the porosity."""
    connected_porosity: np.ndarray
    k: np.ndarray
    error: np.ndarray
    """Estimated relative error of the diagonal from stopping the solver. The image's resolution adds its own."""
    iterations: int
    fields: dict[int, Fields] = field(repr=False)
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

    @property
    def principal(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Principal values, largest first, and their axes as rows; None unless the whole tensor is known."""
        return principal_axes(self.k)

    def summary(self) -> dict[str, Any]:
        arrays = ("k", "connected_porosity", "tortuosity", "connected_tortuosity", "formation_factor", "error")
        values, axes = self.principal or (None, None)
        return {
            **{name: getattr(self, name) for name in ("shape", "voxel", "boundary", "porosity", "iterations")},
            **{name: with_nulls(getattr(self, name)) for name in arrays},
            "principal_values": None if values is None else values.tolist(),
            "principal_axes": None if axes is None else axes.tolist(),
            "diagonal_estimate": asdict(self.diagonal_estimate) if self.diagonal_estimate else None,
            "meaning": MEANING,
        }


def principal_axes(k: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    if np.isnan(k).any():
        return None
    values, vectors = np.linalg.eigh(k)
    axes = vectors.T[::-1]
    signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])
    return np.maximum(values[::-1], 0), axes * signs[:, None] + 0.0


def with_nulls(values: np.ndarray) -> list[Any]:
    return np.where(np.isfinite(values), values.astype(object), np.array(None)).tolist()
