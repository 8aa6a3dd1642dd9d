"""Specimens that do not fill their image: finding a core's outline, and shapes for masks."""

from typing import Literal, NamedTuple

import numpy as np

_SMALLEST_SECTION, _SAMPLED_EDGE, _SAMPLED_SLICES = 12, 256, 32
_SMALLEST_SHARE, _LARGEST_SHARE = 0.1, 0.96
_FEWEST_PIECES_IF_ROUND, _FEWEST_PIECES = 3, 15
_CLEAR_GAP = 2.5


class Outline(NamedTuple):
    axis: int | None
    """Along which it runs; None in 2-D."""
    box: tuple[slice, slice]
    """Around it, on the other two axes."""
    share: float
    """Of the cross-section."""
    shape: Literal["circle", "box", "other"]
    is_sharp: bool
    """Whether the specimen mostly reaches it, as a rock does and loose fibres do not."""
    around: float
    """The value that surrounds it."""


def find_outline(values: np.ndarray, labels: np.ndarray) -> Outline | None:
    """The convex outline of a structured specimen with a single value around it, if there is one.

    One disc or sphere in a cell has no structure, and the corners of a random medium are no emptier than its inside.
    """
    found = filter(None, (_outline(values, labels, axis) for axis in (range(3) if values.ndim == 3 else [None])))
    # Seen from its side, a core is a box.
    return min(found, key=lambda outline: (outline.shape != "circle", outline.share), default=None)


def _outline(values: np.ndarray, labels: np.ndarray, axis: int | None) -> Outline | None:
    stacks = [each[None] if axis is None else np.moveaxis(each, axis, 0) for each in (values, labels)]
    step = -(-max(stacks[0].shape[1:]) // _SAMPLED_EDGE)
    sample, phases = (each[:: -(-len(each) // _SAMPLED_SLICES), ::step, ::step] for each in stacks)
    if (width := min(sample.shape[1:])) < _SMALLEST_SECTION:
        return None
    ends = np.arange(-max(width // 16, 1), max(width // 16, 1))
    corners = np.sort(sample[:, ends[:, None], ends], axis=None)
    around = corners[len(corners) // 2]
    if (noise := np.count_nonzero(corners != around) / len(corners)) > 0.1:
        return None
    from scipy import ndimage

    other = sample != around
    share = ndimage.uniform_filter(other.mean(axis=0), width // 128 * 2 + 1)
    filled = share > max(2 * noise, 0.5 * np.quantile(share, 0.9), 1e-9)
    hull = _hull(ndimage.binary_opening(filled) if noise else filled)
    if not _SMALLEST_SHARE <= hull.mean() <= _LARGEST_SHARE or hull[ends[:, None], ends].mean() > 0.1:
        return None
    inner, rim = ndimage.binary_erosion(hull, iterations=2), hull & ~ndimage.binary_erosion(hull, border_value=1)
    is_round, is_sharp = _is_circle(rim), bool(filled[rim].mean() > 0.6)
    middles = {len(sample) * quarter // 4 for quarter in (1, 2, 3)}
    pieces = max(_pieces(phases[each], _hull(other[each] & hull) & inner) for each in middles)
    if not (is_round and is_sharp and pieces >= _FEWEST_PIECES_IF_ROUND):
        widest = ndimage.distance_transform_edt(hull & ~other[len(sample) // 2]).max()
        gap = ndimage.distance_transform_edt(~hull)[[0, 0, -1, -1], [0, -1, 0, -1]].min()
        if pieces < _FEWEST_PIECES or gap <= _CLEAR_GAP * max(widest, 1):
            return None
    rows, columns = ndimage.find_objects(hull.view(np.uint8))[0]
    box = [slice(part.start * step, (part.stop - 1) * step + 1) for part in (rows, columns)]
    kind: Literal["box", "other"] = "box" if hull[rows, columns].mean() > 0.95 else "other"
    return Outline(axis, (box[0], box[1]), hull.mean(), "circle" if is_round else kind, is_sharp, float(around))


def _hull(section: np.ndarray) -> np.ndarray:
    from scipy.spatial import ConvexHull, QhullError

    try:
        faces = ConvexHull(np.argwhere(section)).equations
    except (QhullError, ValueError):
        return np.zeros_like(section)
    rows, columns = np.ogrid[: section.shape[0], : section.shape[1]]
    return np.logical_and.reduce([down * rows + across * columns + offset < 1e-9 for down, across, offset in faces])


def _pieces(labels: np.ndarray, region: np.ndarray) -> int:
    from scipy import ndimage

    same = labels == np.bincount(labels[region], minlength=1).argmax()
    return sum(ndimage.label(part & region, np.ones((3, 3)))[1] for part in (same, ~same))


def _is_circle(rim: np.ndarray) -> bool:
    """At least a third of one: the image's frame may cut off the rest."""
    points = np.argwhere(rim)
    fit = np.linalg.lstsq(np.c_[2 * points, np.ones(len(points))], (points**2).sum(axis=1))[0]
    radii = np.linalg.norm(points - fit[:2], axis=1)
    return bool(radii.std() <= max(0.45, 0.02 * radii.mean()) and len(points) > 1.9 * radii.mean())


def inscribed_circle(shape: tuple[int, ...], axis: int) -> np.ndarray:
    """The same on every slice along `axis`; an ellipse where they are not square."""
    others = [other for other in range(len(shape)) if other != axis or len(shape) == 2]
    centres = np.ogrid[tuple(slice(length) for length in shape)]
    radius = sum(((2 * centres[other] + 1) / shape[other] - 1) ** 2 for other in others)
    return np.broadcast_to(np.less(radius, 1), shape).copy()


def enclosed_gaps(mask: np.ndarray) -> int:
    """The most that any middle section of a mask has."""
    from scipy import ndimage

    sections = [mask] if mask.ndim == 2 else [mask.take(length // 2, axis) for axis, length in enumerate(mask.shape)]
    return max(ndimage.label(ndimage.binary_fill_holes(section) & ~section)[1] for section in sections)
