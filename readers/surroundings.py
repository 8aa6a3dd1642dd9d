"""Refusing an image whose air, sleeve or empty ends would count as material, with the options that leave them out."""

from collections.abc import Sequence

import numpy as np

from scalebridge.geometry.outline import (
    Outline,
    find_outline,
    sleeve_depth,
    without_blank_ends,
)
from scalebridge.readers.errors import ReadError
from scalebridge.readers.images.selection import Selection, crop_text

# A circle that touches a core's rough surface would leave channels along it.
_MARGIN = 0.02


def require_no_outside(values: np.ndarray, labels: np.ndarray, inside: np.ndarray | None, image: Selection) -> None:
    """The air around a core would count as pore, or as solid, and change every result."""
    if inside is not None:
        _require_filled(labels, inside, image)
    else:
        _require_no_outline(values, labels, image)
    if part := without_blank_ends(labels if inside is None else _in_middle(labels, inside)):
        ends = [
            part[axis] if inside is None or inside.all(axis).any() else slice(0, length)
            for axis, length in enumerate(labels.shape)
        ]
        raise ReadError(
            f"{image.origin} has empty slices at an end, which would count as material: "
            f"give --crop {_crop(ends, image)}" + "; or --mask none if they belong to the specimen" * (inside is None)
        )


def _require_no_outline(values: np.ndarray, labels: np.ndarray, image: Selection) -> None:
    if values.dtype != bool and (by_value := find_outline(values, labels)) and _only_outside(values, by_value):
        raise ReadError(
            f"{image.origin} shows a specimen with the value {by_value.around:g} around it, which is no part of "
            f"it: give --mask {by_value.around:g}, or --mask none if the whole image is the specimen"
        )
    # A plain frame of solid is a duct's wall.
    if (outline := find_outline(labels, labels)) and (outline.shape != "box" or outline.around):
        raise ReadError(
            f"{image.origin} shows {'a round core' if outline.shape == 'circle' else 'a specimen'} that does not fill "
            f"the image, and its outside would count as material: give {_remedy(outline, image)}; or --mask FILE; "
            "or --mask none if the whole image is the specimen"
        )


def _require_filled(labels: np.ndarray, inside: np.ndarray, image: Selection) -> None:
    """What is left between the mask and the core: air, or a sleeve."""
    outline, problem = find_outline((labels != 0) | ~inside, labels), "a round core that does not fill its mask"
    if outline and outline.shape == "circle" and outline.is_sharp and outline.share < 0.96 * inside.mean():
        remedy = _remedy(outline, image)
    elif outline := _within_sleeve(labels, inside):
        remedy, problem = _remedy(outline, image), "a sleeve or a gap that runs along the core, inside its mask"
    else:
        return
    raise ReadError(f"{image.origin} shows {problem}, and that would count as material: give {remedy}; or --mask FILE")


def _within_sleeve(labels: np.ndarray, inside: np.ndarray) -> Outline | None:
    if labels.ndim == 2:
        return None
    axis = int(np.argmax([inside.all(axis).mean() for axis in range(3)]))
    section = np.asarray(inside.all(axis))
    if not section.any() or not (depth := sleeve_depth(np.moveaxis(labels, axis, 0), section)):
        return None
    rows, columns = (np.flatnonzero(section.any(other)) for other in (1, 0))
    box = slice(rows[0] + depth, rows[-1] + 1 - depth), slice(columns[0] + depth, columns[-1] + 1 - depth)
    return Outline(axis, box, section.mean(), "circle", True, 0)


def _in_middle(labels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """All of a core's length, and the middle of its section."""
    return labels[
        tuple(
            slice(None) if inside.all(axis).any() else slice(length // 5, -(length // 5) or None)
            for axis, length in enumerate(labels.shape)
        )
    ]


def _only_outside(values: np.ndarray, outline: Outline) -> bool:
    """And not the value of a phase."""
    section = values if outline.axis is None else values.take(values.shape[outline.axis] // 2, outline.axis)
    box = section[outline.box]
    middle = box[tuple(slice(length // 4, -(length // 4)) for length in box.shape)]
    return bool((middle != outline.around).all() and middle.min() != middle.max())


def _remedy(outline: Outline, image: Selection) -> str:
    region = [slice(0, length) for length in image.shape]
    for axis, part in zip((axis for axis in range(len(region)) if axis != outline.axis), outline.box, strict=True):
        # Of any other outline, only the middle is sure to be inside.
        margin = round((part.stop - part.start) * (0.25 if outline.shape == "other" else _MARGIN))
        if outline.shape != "box" or part.stop - part.start < 0.98 * image.shape[axis]:
            region[axis] = slice(part.start + margin, part.stop - margin)
    if outline.shape != "circle":
        return f"a crop inside it, such as --crop {_crop(region, image)}"
    return f"--crop {_crop(region, image)} --mask circle" + f":{outline.axis}" * bool(outline.axis)


def _crop(parts: Sequence[slice], image: Selection) -> str:
    """From ranges of what was read to those of the file."""
    return crop_text(
        [slice(own.start + part.start, own.start + part.stop) for own, part in zip(image.region, parts, strict=True)]
    )
