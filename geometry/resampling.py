"""The same specimen with larger or smaller voxels, and what tells how well its surfaces are resolved."""

from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from scalebridge.geometry.image import VoxelImage

_SHORTEST_THINNED = 4
_GREYS = 255
_VOXELS_COUNTED = 2**18
# Steps for each face of a surface that has all directions alike, in 2-D and in 3-D.
_STEPS_IF_ROUND = {2: 0.58, 3: 1.16}


class Surface(NamedTuple):
    faces: float
    """Between two phases, for each voxel."""
    roundness: float
    """From 0 where it follows the grid to 1 where it has all directions."""
    lost: float
    """The share of its area that voxels twice as large would miss."""


def long_axes(shape: tuple[int, ...]) -> list[int]:
    """A thin stack is coarsened only within its slices."""
    return [axis for axis, length in enumerate(shape) if length >= _SHORTEST_THINNED]


def varying_axes(image: VoxelImage) -> list[int]:
    """Along the others, every section is the same."""
    arrays = [image.labels] if image.mask is None else [image.labels, image.mask]
    return [axis for axis in range(image.labels.ndim) if any(_varies(np.moveaxis(each, axis, 0)) for each in arrays)]


def _varies(sections: np.ndarray) -> bool:
    return any(not np.array_equal(section, sections[0]) for section in sections[1:])


def thinned(image: VoxelImage, step: int, count: int) -> list[VoxelImage]:
    """What scans with voxels `step` times as large would show, at up to `count` positions of their grid.

    Each keeps one voxel of every block. A majority would smooth the surfaces, and so show another shape.
    """
    axes, versions = long_axes(image.shape), []
    corners = [corner for half in product((0, 1), repeat=max(len(axes) - 1, 0)) for corner in _opposite((0, *half))]
    spacing = tuple(edge * (step if axis in axes else 1) for axis, edge in enumerate(image.edges))
    for corner in corners[:count]:
        starts = dict(zip(axes, (step // 4 + step // 2 * side for side in corner), strict=False))
        region = tuple(slice(starts[a], None, step) if a in starts else slice(None) for a in range(len(image.shape)))
        part = image.part(region)
        versions.append(replace(part, labels=np.ascontiguousarray(part.labels), spacing=spacing))
    return versions


def _opposite(corner: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
    return corner, tuple(1 - side for side in corner)


def refined(image: VoxelImage, phase: np.ndarray, wraps: bool) -> VoxelImage:
    """Each voxel split in two along the long axes, and the surfaces smoothed so that the phases keep their shares.

    `phase` numbers the labels so that those alike are equal.
    """
    from scipy.ndimage import gaussian_filter

    axes, first_alike = long_axes(image.shape), np.argmax(phase[:, None] == phase, axis=0).astype(np.uint8)
    split, mask = first_alike[image.labels], image.mask
    for axis in axes:
        split, mask = split.repeat(2, axis), None if mask is None else mask.repeat(2, axis)
    of_labels = image.shares()
    shares = np.bincount(first_alike[: len(of_labels)], of_labels)
    *others, commonest = (label for label in np.argsort(shares).tolist() if shares[label])
    labels, free = np.full_like(split, commonest), np.ones(split.shape, bool)
    for label in others:
        own = split == label
        grey = gaussian_filter(own * np.float32(_GREYS), 1, mode="wrap" if wraps else "reflect", axes=axes)
        grey = np.rint(grey, out=grey).astype(np.uint8) * free
        counts = np.sum([np.bincount(plane.ravel(), minlength=_GREYS + 1) for plane in grey], axis=0)
        brighter = counts[:0:-1].cumsum()[::-1]
        chosen = grey > np.abs(brighter - np.count_nonzero(own)).argmin()
        labels[chosen], free = label, free & ~chosen
    spacing = tuple(edge / (1 + (axis in axes)) for axis, edge in enumerate(image.edges))
    return replace(image, labels=labels, spacing=spacing, mask=mask)


def surface_of(image: VoxelImage, phase: np.ndarray, axes: list[int]) -> Surface:
    """Across these long axes, with `phase` as in `refined`. A large image is judged by some of its slabs."""
    layers = image.shape[0]
    depth = min(layers, 8)
    slabs = min(max(_VOXELS_COUNTED * layers // (image.labels.size * depth), 4), layers // depth)
    starts = [0] if slabs * depth > layers / 2 else np.linspace(0, layers - depth, slabs).astype(int).tolist()
    depth = layers if len(starts) == 1 else depth
    labels = phase[np.array([image.labels[start : start + depth] for start in starts])]
    within = [axis + 1 for axis in axes]
    coarse = labels[tuple(slice(None, None, 2 if axis in within else 1) for axis in range(labels.ndim))]
    faces = {axis: np.diff(labels, axis=axis) != 0 for axis in within}
    density = sum(map(_share, faces.values()))
    if not density:
        return Surface(0.0, 0.0, 0.0)
    steps = sum(_share(np.diff(faces[first], axis=second)) for first, second in combinations(within, 2))
    coarse_density = sum(_share(np.diff(coarse, axis=axis)) for axis in within)
    roundness = min(steps / density / _STEPS_IF_ROUND[max(len(axes), 2)], 1.0)
    return Surface(density * image.labels.size / image.count, roundness, 1 - coarse_density / (2 * density))


def _share(values: np.ndarray) -> float:
    return np.count_nonzero(values) / values.size
