"""Drawing 2-D flow fields. Axis 0 runs down and axis 1 to the right, as in an image viewer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps

_MOST_PIXELS, _MOST_SLENDER = 600, 8


def density_plot(
    axis: Any,
    values: np.ndarray,
    pores: np.ndarray,
    label: str,
    top: float | None = None,
    edges: Sequence[float] = (1, 1),
) -> None:
    """Pixels have the shape of their `edges`, unless that would leave only a line to see."""
    step = -(-max(pores.shape) // _MOST_PIXELS)
    shown = np.where(pores, values, np.nan)[::step, ::step]
    colours = colormaps["viridis"].with_extremes(bad="#c9c9c9")
    extent, wide = (-0.5, pores.shape[1] - 0.5, pores.shape[0] - 0.5, -0.5), pores.shape[1] / pores.shape[0]
    aspect = np.clip(edges[0] / edges[1], min(wide / _MOST_SLENDER, 1), max(wide * _MOST_SLENDER, 1))
    image = axis.imshow(shown, cmap=colours, vmax=top, extent=extent, aspect=aspect, interpolation="nearest")
    axis.figure.colorbar(image, ax=axis, label=label, shrink=0.85)
    axis.set(xticks=[], yticks=[])


def stream_plot(
    axis: Any,
    flux: np.ndarray,
    pores: np.ndarray,
    top: float | None = None,
    speed: np.ndarray | None = None,
    label: str = "|q|",
    edges: Sequence[float] = (1, 1),
) -> None:
    """Stream lines of the flux (2, H, W) over its magnitude, or over `speed` if there is a third component."""
    speed = np.linalg.norm(flux, axis=0) if speed is None else speed
    density_plot(axis, speed, pores, label, top or float(np.quantile(speed, 0.998)) or None, edges)
    step = -(-max(pores.shape) // _MOST_PIXELS)
    rows, columns = (np.arange(0, length, step) for length in pores.shape)
    if len(rows) > 2 and len(columns) > 2 and flux.any():
        limits = axis.axis()
        down, right = np.where(pores, flux, np.nan)[:, ::step, ::step] / np.reshape(edges, (2, 1, 1))
        axis.streamplot(columns, rows, right, down, color="white", linewidth=0.5, arrowsize=0.5, density=0.8)
        axis.axis(limits)
