"""What the results of all flows through an image share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

_ROUNDING = 1e-14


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
class FlowTensor:
    """Arrays are in array-axis order, with NaN for what was not solved or is not defined."""

    shape: tuple[int, ...]
    voxel: tuple[float, ...]
    boundary: str
    porosity: float
    connected_porosity: np.ndarray
    k: np.ndarray
    error: np.ndarray
    """Estimated relative error of the diagonal from stopping the solver. The image's resolution adds its own."""
    iterations: int
    fields: dict[int, Fields] = field(repr=False)

    @property
    def principal(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Principal values, largest first, and their axes as rows; None unless the whole tensor is known."""
        if np.isnan(self.k).any():
            return None
        values, vectors = np.linalg.eigh(self.k)
        axes = vectors.T[::-1]
        signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])
        return np.where(values > _ROUNDING * values[-1], values, 0.0)[::-1], axes * signs[:, None] + 0.0

    def _summary(self, arrays: Sequence[str]) -> dict[str, Any]:
        values, axes = self.principal or (None, None)
        return {
            **{name: getattr(self, name) for name in ("shape", "voxel", "boundary", "porosity", "iterations")},
            **{name: with_nulls(getattr(self, name)) for name in arrays},
            "principal_values": None if values is None else values.tolist(),
            "principal_axes": None if axes is None else axes.tolist(),
        }


def with_nulls(values: np.ndarray) -> list[Any]:
    return np.where(np.isfinite(values), values.astype(object), np.array(None)).tolist()
