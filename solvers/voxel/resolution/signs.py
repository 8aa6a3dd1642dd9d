"""What an image tells of its own resolution: how the value moves with larger voxels, and how fine its surfaces are."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

import numpy as np

from scalebridge.geometry.errors import GeometryError
from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.resampling import Surface, long_axes, surface_of, thinned, varying_axes
from scalebridge.solvers.errors import NotConvergedError, ProblemError
from scalebridge.solvers.voxel.resolution.probes import Probe

_ALL = 8
_ROUNDNESS_OF_BOXES = 0.3
# A quarter of the voxels in all.
_QUICK_VERSIONS = {2: 1, 3: 2}
# Beyond these the known shapes followed no rule.
_FINEST, _FINEST_TO_REFINE, _MOST_LOST, _LARGEST_CHANGE = 0.75, 1.2, 0.38, 0.5


class Signs(NamedTuple):
    """Of the value's logarithm. An entry's are NaN where the image is too coarse to follow any rule."""

    shifts: np.ndarray
    """(entries, terms): the limit lies a weighted sum of these from the voxels' value."""
    doubts: np.ndarray
    """(entries, terms): half the interval's width is a weighted sum of these."""
    straight: np.ndarray
    """The shift itself along an axis with one section throughout, where no staircase is in the way; else NaN."""
    dimensions: int
    """Of the structure: 2 for an extruded one."""


@np.errstate(divide="ignore", invalid="ignore")
def signs_of(probe: Probe, image: VoxelImage, values: np.ndarray, full: bool) -> Signs:
    """`values` is the diagonal on the image itself."""
    long, varying = long_axes(image.shape), varying_axes(image)
    across = [axis for axis in long if axis in varying]
    coarser = _relative(probe, lambda: thinned(image, 2, _ALL if full else _QUICK_VERSIONS[max(len(long), 2)]), values)
    change, scatter = _first_order(coarser.mean(axis=0)), coarser.std(axis=0) / np.maximum(coarser.mean(axis=0), 1)
    effect, fineness, (faces, roundness, lost) = _structure(probe, image, across, values)
    first = effect * fineness
    edges = min(roundness / _ROUNDNESS_OF_BOXES, 1) * (1 - roundness)
    shifts = [change, change * abs(change), first * roundness, first * edges, first * fineness]
    repeats = prod(length for axis, length in enumerate(image.shape) if axis not in varying)
    chance = effect / np.sqrt(max(faces * image.count / repeats, 1))
    doubts = [abs(change), change**2, scatter, first, first * fineness, chance * bool(faces), effect * abs(lost)]
    known = (abs(change) < _LARGEST_CHANGE) & (fineness <= _FINEST)
    if full and (refine := probe.refine):
        gain = np.log(_relative(probe, lambda: [refine(image)], values)[0])
        shifts += [gain, gain * abs(gain)]
        doubts += [abs(gain), abs(2 * gain - change)]
        known = np.isfinite(change + gain) & (fineness <= _FINEST_TO_REFINE)
    elif full:
        # An error of first order doubles with the voxel, and leaves no bend.
        bend = change - _first_order(_relative(probe, lambda: thinned(image, 4, _ALL), values).mean(axis=0), 4)
        shifts.append(np.nan_to_num(bend))
        doubts.append(np.where(np.isnan(bend), abs(change), abs(bend)))
    entries, known = np.arange(len(values)), known & (lost <= _MOST_LOST)
    for short in set(range(len(image.shape))) - set(long):
        known &= short not in varying and (entries == short) | (not probe.walled)
    # There only a viscous flow errs, and in second order.
    straight = np.log1p((1 - coarser.mean(axis=0)) / 3) if probe.phases is None else 0.0
    straight = np.where((entries < len(image.shape)) & ~np.isin(entries, varying), straight, np.nan)
    return Signs(np.where(known, shifts, np.nan).T, np.where(known, doubts, np.nan).T, straight, max(len(across), 2))


def _relative(probe: Probe, versions: Callable[[], list[VoxelImage]], values: np.ndarray) -> np.ndarray:
    """(versions, entries) over the image's own values; NaN if one has lost its specimen or its walls."""
    try:
        return np.array([probe.diagonal(version) for version in versions()]) / values
    except GeometryError, ProblemError, NotConvergedError:
        return np.full((1, len(values)), np.nan)


def _first_order(ratio: np.ndarray, step: int = 2) -> np.ndarray:
    """The logarithm's shift if the value, or its inverse, falls in a straight line as the voxels grow by this step."""
    return np.sign(1 - ratio) * np.log1p((1 - np.minimum(ratio, 1 / ratio)) / (step - 1))


def _structure(
    probe: Probe, image: VoxelImage, axes: list[int], values: np.ndarray
) -> tuple[np.ndarray, float, Surface]:
    """By how much it lowers each value below the phases' mean; and the voxel's edge over its width, roughly."""
    shares = image.shares()
    if probe.phases is None:
        phase, narrow, effect = np.arange(2), shares[1], np.ones_like(values)
    else:
        phase = np.unique(probe.phases[:, 0], return_inverse=True)[1]
        narrow = 1 - np.bincount(phase[: len(shares)], shares).max()
        effect = np.maximum(np.log(shares @ probe.phases[: len(shares)] / values), 0)
    surface = surface_of(image, phase.astype(np.uint8), axes)
    return effect, surface.faces / (max(len(axes), 2) * narrow) if narrow else 0.0, surface
