"""Which part of an image is the specimen."""

import os

import numpy as np

from scalebridge.geometry.outline import (
    enclosed_gaps,
    inscribed_circle,
)
from scalebridge.names import MASK_WORD
from scalebridge.readers.errors import ReadError
from scalebridge.readers.images.colour import Pixels, brightness
from scalebridge.readers.images.opening import open_stored
from scalebridge.readers.images.selection import Selection, select
from scalebridge.readers.images.stored import in_memory, product

Mask = str | float | os.PathLike[str] | np.ndarray
"""An image that is 0 outside the specimen; the value that lies outside; `circle`; or `none`."""

# A bore or two, but not pores.
_MOST_GAPS = 2


def specimen_mask(pixels: Pixels, mask: Mask | None, image: Selection) -> tuple[np.ndarray | None, list[str]]:
    """True in the specimen; and how that was decided, in words."""
    values, found = pixels.values, {}
    word = _word(mask)
    if pixels.outside is not None and word != "none":
        found["what is transparent or masked"] = _around(pixels.outside, "transparent or masked voxels")
    if values.dtype.kind == "f" and np.isnan(values.min()) and word in (None, "nan"):
        found["NaN"] = _around(np.isnan(values), "NaN")
    if word is not None and word.startswith("circle"):
        axis = word.partition(":")[2] or "0"
        if axis not in ("0", "1", "2"):
            raise ReadError(f"a circle's axis is 0, 1 or 2, as in circle:2, not {axis!r}")
        found["all beyond the inscribed circle"] = inscribed_circle(values.shape, int(axis))
    elif word not in (None, "none", "nan"):
        inside = _around(values == float(word or ""), f"the value {word}")
        if values.min(where=inside, initial=values.max()) == values.max(where=inside, initial=values.min()):
            raise ReadError(f"the value {word} is one of only two, so it cannot mark the outside: use --mask circle")
        found[f"the value {word}"] = inside
    elif word is None and mask is not None:
        found["where the mask is 0"] = _from_image(mask, image)
    if not found:
        return None, []
    return np.logical_and.reduce(list(found.values())), [f"Outside the specimen is {' and '.join(found)}."]


def is_deliberate(mask: Mask | None) -> bool:
    """An image, or `none`: the user has said just where the specimen is."""
    return mask is not None and _word(mask) in (None, "none")


def _word(mask: Mask | None) -> str | None:
    """None for an image."""
    word = str(mask).strip().lower() if isinstance(mask, str | int | float | np.number) else ""
    if not MASK_WORD.fullmatch(word):
        return None
    return word if word[0].isalpha() else f"{float(word):.15g}"


def _around(outside: np.ndarray, what: str) -> np.ndarray:
    if outside.all() or not outside.any():
        raise ReadError(f"masking {what} leaves {'nothing' if outside.all() else 'all'} of the image")
    if enclosed_gaps(~outside) > _MOST_GAPS:
        raise ReadError(
            f"{what} cannot mark the outside, being scattered through the specimen too: "
            "give those voxels their phase, or use --mask circle or --mask FILE"
        )
    return ~outside


def _from_image(mask: Mask, image: Selection) -> np.ndarray:
    """Of the image's shape before or after the crop; or one cross-section, for every slice."""
    is_file = isinstance(mask, str | os.PathLike)
    stored, origin = (open_stored(str(mask)), mask) if is_file else (in_memory(np.asarray(mask)), "the mask")
    shape = select(stored, origin).shape
    count = len(shape)
    if shape not in (image.full_shape[-count:], image.shape[-count:]):
        raise ReadError(f"the mask is {product(shape)}, and the image {product(image.full_shape)}")
    pixels = select(stored, origin, crop=image.region[-count:] if shape == image.full_shape[-count:] else None).read()
    values = brightness(pixels.look.colours[:, :3])[pixels.values] if _is_drawn(pixels) else pixels.values
    values = values if pixels.outside is None else np.where(pixels.outside, 0, values)
    inside = values != 0
    if not ((values == values.max()) | ~inside).all() or not inside.any():
        raise ReadError("a mask has two values: 0 outside the specimen, and one other in it")
    if inside[tuple(np.ix_(*[[0, -1]] * count))].all() and not inside[tuple(each // 2 for each in inside.shape)]:
        raise ReadError(f"{origin} keeps the corners and leaves out the middle: a mask is 0 outside the specimen")
    return np.broadcast_to(inside, image.shape).copy()


def _is_drawn(pixels: Pixels) -> bool:
    """Black on white, with a palette only to make the file small."""
    return bool(pixels.look.palette) and not np.ptp(pixels.look.colours[:, :3], axis=1).any()
