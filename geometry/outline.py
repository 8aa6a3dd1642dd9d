"""Specimens that do not fill their image: finding a core's outline, and shapes for masks."""

from typing import Literal, NamedTuple

import numpy as np

_SMALLEST_SECTION, _SAMPLED_EDGE, _SAMPLED_SLICES = 12, 256, 32
_SMALLEST_SHARE, _LARGEST_SHARE = 0.1, 0.96
_FEWEST_PIECES_IF_ROUND, _FEWEST_PIECES = 3, 15
_CLEAR_GAP = 2.5
_FINE_SECTION = 32
_RIM = 0.4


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
    # At half its level the outline of a leaning core is sharp; loose fibres need all that is above the noise.
    for level in (0.5 * np.quantile(share, 0.9), 0)[: 1 + (width >= _FINE_SECTION)]:
        filled = share > max(2 * noise, level, 1e-9)
        hull = _hull(ndimage.binary_opening(filled) if noise else filled)
        if not _SMALLEST_SHARE <= hull.mean() <= _LARGEST_SHARE or hull[ends[:, None], ends].mean() > 0.1:
            continue
        inner, rim = ndimage.binary_erosion(hull, iterations=2), hull & ~ndimage.binary_erosion(hull, border_value=1)
        is_round, is_sharp = _is_ellipse(rim), bool(filled[rim].mean() > 0.6)
        middles = {len(sample) * quarter // 4 for quarter in (1, 2, 3)}
        pieces = max(_pieces(phases[each], _hull(other[each] & hull) & inner) for each in middles)
        gap = ndimage.distance_transform_edt(~hull)[[0, 0, -1, -1], [0, -1, 0, -1]].min()
        # Spheres that keep clear of the walls leave small corners empty, through any depth.
        seen = filled if gap > 0.1 * width >= 0.1 * _FINE_SECTION else other[len(sample) // 2]
        stands_apart = gap > _CLEAR_GAP * max(ndimage.distance_transform_edt(hull & ~seen).max(), 1)
        if (is_round and (is_sharp or stands_apart) and pieces >= _FEWEST_PIECES_IF_ROUND) or (
            stands_apart and pieces >= _FEWEST_PIECES
        ):
            rows, columns = ndimage.find_objects(_at_both_ends(hull, other, noise).view(np.uint8))[0]
            box = [slice(part.start * step, (part.stop - 1) * step + 1) for part in (rows, columns)]
            kind: Literal["box", "other"] = "box" if hull[rows, columns].mean() > 0.95 else "other"
            return Outline(axis, (box[0], box[1]), hull.mean(), "circle" if is_round else kind, is_sharp, float(around))
    return None


def _at_both_ends(hull: np.ndarray, other: np.ndarray, noise: float) -> np.ndarray:
    """What a leaning or tapering specimen fills all along. An end that is empty is no guide."""
    from scipy import ndimage

    common, count = hull, -(-len(other) // 12)
    for slab in (other[:count], other[-count:]):
        filled = ndimage.binary_opening(slab.mean(axis=0) > 0.4) if noise else slab.any(axis=0)
        if (own := _hull(filled & hull)).sum() > 0.6 * hull.sum():
            common = common & own
    return common


def without_blank_ends(labels: np.ndarray) -> tuple[slice, ...] | None:
    """The part between slabs of a single phase, if one of those is not phase 0, and the structure cannot explain it."""
    region, is_open = [], False
    for axis, length in enumerate(labels.shape):
        stack = np.moveaxis(labels, axis, 0)
        sample = stack[:, *(slice(None, None, -(-2 * each // _SAMPLED_EDGE)) for each in stack.shape[1:])]
        thinnest = max(round(0.03 * length), 2)
        blank = [_blank_slices(sample[::step]) for step in (1, -1)] if sample[0].size >= _SMALLEST_SECTION else [0, 0]
        if max(blank) < thinnest or sum(blank) > 0.8 * length:
            region.append(slice(0, length))
            continue
        from scipy import ndimage

        rest = sample[blank[0] : length - blank[1]]
        sections = [rest] if rest.ndim == 2 else [rest[len(rest) // 2], rest[:, rest.shape[1] // 2]]
        is_structured = max(_pieces(each, np.ones(each.shape, bool)) for each in sections) >= _FEWEST_PIECES
        for end, label in enumerate(np.bincount(sample[place].ravel()).argmax() for place in (0, -1)):
            empty = rest == label if rest.ndim == 2 else (rest == label).all(axis=2)
            widest = ndimage.distance_transform_edt(np.pad(empty, 1)).max()
            is_open |= bool(label and is_structured and blank[end] >= max(thinnest, 2 * widest))
        region.append(slice(blank[0], length - blank[1]))
    return tuple(region) if is_open else None


def _blank_slices(stack: np.ndarray) -> int:
    """From its start."""
    label = np.bincount(stack[0].ravel()).argmax()
    return next((count for count, each in enumerate(stack) if (each != label).mean() > 0.002), len(stack))


def sleeve_depth(labels: np.ndarray, section: np.ndarray) -> int:
    """How far in a sleeve or a gap reaches: an arc near the section's rim, of one phase all along axis 0."""
    from scipy import ndimage

    stack = labels[:: -(-len(labels) // _SAMPLED_SLICES)]
    depth, deepest = ndimage.distance_transform_edt(np.pad(section, 1))[1:-1, 1:-1], 0
    middle, share = depth > _RIM * depth.max(), (stack != 0).mean(axis=0)
    for constant in (share >= 0.9, share <= 0.02) if middle.sum() > _SMALLEST_SECTION**2 else ():
        # Straight channels and tight rock are the same from end to end in the middle too.
        arcs = ndimage.label(constant & section & ~middle, np.ones((3, 3)))[0] * (constant[middle].mean() < 0.2)
        for number, box in enumerate(ndimage.find_objects(arcs), start=1):
            own = depth[arcs == number]
            if min(part.stop - part.start for part in box) > 0.8 * depth.max() and own.size > 2 * depth.max():
                deepest = max(deepest, int(np.quantile(own, 0.9)) + 1)
    return deepest


def _hull(section: np.ndarray) -> np.ndarray:
    from scipy.spatial import ConvexHull, QhullError

    try:
        faces = ConvexHull(np.argwhere(section)).equations
    except QhullError, ValueError:
        return np.zeros_like(section)
    rows, columns = np.ogrid[: section.shape[0], : section.shape[1]]
    return np.logical_and.reduce([down * rows + across * columns + offset < 1e-9 for down, across, offset in faces])


def _pieces(labels: np.ndarray, region: np.ndarray) -> int:
    from scipy import ndimage

    same = labels == np.bincount(labels[region], minlength=1).argmax()
    return sum(ndimage.label(part & region, np.ones((3, 3)))[1] for part in (same, ~same))


def _is_ellipse(rim: np.ndarray) -> bool:
    """Nearly a circle, and at least a third of one: the image's frame may cut off the rest."""
    points = np.argwhere(rim).astype(float)
    y, x = (points - points.mean(axis=0)).T if len(points) > 5 else np.ones((2, 6))
    skew, turn, *rest = np.linalg.lstsq(np.c_[y * y - x * x, 2 * x * y, 2 * y, 2 * x, np.ones(len(y))], y * y + x * x)[
        0
    ]
    # In few pixels, any rounded shape is some ellipse.
    if np.hypot(skew, turn) > (0.3 if np.ptp(y) + 1 >= _FINE_SECTION else 0.04):
        return False
    form = np.array([[1 - skew, -turn], [-turn, 1 + skew]])
    offsets = np.c_[y, x] - np.linalg.solve(form, rest[:2])
    radii = np.sqrt((offsets @ form * offsets).sum(axis=1))
    return bool(radii.std() <= max(0.45, 0.02 * radii.mean()) and len(points) > max(1.9 * radii.mean(), 5))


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


def inscribed_box(mask: np.ndarray) -> tuple[slice, ...]:
    """A large box within a mask: its largest cube, grown on each side for as long as that stays inside."""
    from scipy import ndimage

    depth = ndimage.distance_transform_cdt(np.pad(mask, 1), "chessboard")[(slice(1, -1),) * mask.ndim]
    # Of equally deep places the most central, since a short core is shallow everywhere.
    places = np.argwhere(depth == depth.max())
    centre = places[np.abs(places - places.mean(axis=0)).sum(axis=1).argmin()]
    ends = np.column_stack([centre - depth.max() + 1, centre + depth.max()])
    growing = list(np.ndindex(ends.shape))
    while growing:
        axis, side = growing.pop(0)
        layer, region = ends[axis, side] + side - 1, [slice(*each) for each in ends.tolist()]
        region[axis] = slice(layer, layer + 1)
        if 0 <= layer < mask.shape[axis] and mask[tuple(region)].all():
            ends[axis, side] += 2 * side - 1
            growing.append((axis, side))
    return tuple(slice(*each) for each in ends.tolist())
