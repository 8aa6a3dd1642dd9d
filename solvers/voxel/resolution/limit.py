"""The value for the true shape and its 90 % interval, from an image's signs and weights that known shapes gave."""

import json
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.resampling import long_axes
from scalebridge.names import Resolution
from scalebridge.solvers.voxel.resolution.probes import Probe
from scalebridge.solvers.voxel.resolution.signs import Signs, signs_of
from scalebridge.solvers.voxel.tensor import with_nulls

LEAST_DOUBT = 1e-3
_WIDEST = np.log(2)


class Weights(NamedTuple):
    shifts: np.ndarray
    doubts: np.ndarray

    def limit(self, signs: Signs) -> tuple[np.ndarray, np.ndarray]:
        """Of the logarithm: the shift, and half the interval's width. NaN where the image is too coarse to tell."""
        shift, doubt = signs.shifts @ self.shifts, signs.doubts @ self.doubts + LEAST_DOUBT
        shift = np.where(np.isnan(signs.straight), shift, signs.straight)
        told = doubt <= _WIDEST
        return np.where(told, shift, np.nan), np.where(told, doubt, np.nan)


@dataclass(frozen=True)
class Extrapolated:
    """Along the diagonal. NaN for what was not solved, and where the image is `too_coarse` to tell."""

    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    too_coarse: np.ndarray
    resolution: Resolution


def summary_of(found: Extrapolated | None, name: str) -> dict[str, Any]:
    if found is None:
        return {"extrapolated": None}
    numbers = {name: found.value, "lower": found.lower, "upper": found.upper}
    told = {"too_coarse": found.too_coarse.tolist(), "resolution": found.resolution}
    return {"extrapolated": {key: with_nulls(values) for key, values in numbers.items()} | told}


def extrapolate(probe: Probe, image: VoxelImage, values: np.ndarray, resolution: Resolution) -> Extrapolated | None:
    """`values` is the diagonal on the image itself. A zero stays: no image shows what connects below its voxels."""
    if resolution == "off":
        return None
    shift = doubt = np.full(len(values), np.nan)
    if (values > 0).any() and long_axes(image.shape):
        signs = signs_of(probe, image, values, resolution == "full")
        shift, doubt = _weights()[f"{probe.physics} {signs.dimensions}-D {resolution}"].limit(signs)
    found = np.where(values == 0, 0, values * np.exp([shift, shift - doubt, shift + doubt]))
    if probe.phases is not None:
        found = np.clip(found, probe.phases.min(axis=0), probe.phases.max(axis=0))
    value, lower, upper = found
    return Extrapolated(value, lower, upper, np.isnan(value) & (values > 0), resolution)


@cache
def _weights() -> dict[str, Weights]:
    """`benchmarks/resolution.py` writes them."""
    stored = json.loads((resources.files(__package__) / "weights.json").read_bytes())
    return {name: Weights(**{key: np.array(each) for key, each in own.items()}) for name, own in stored.items()}
