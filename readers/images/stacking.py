"""Slices that were stored one by one, as pages or as files, as one volume."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from scalebridge.readers.errors import ReadError
from scalebridge.readers.images.selection import flattened
from scalebridge.readers.images.stored import SPACE, Index, StoredImage, decoding, product


def stacked(slices: Sequence[StoredImage], names: Sequence[object]) -> StoredImage:
    """The first slice says how all are shown, as in ImageJ. Their spacing is left open."""
    if len({(each.axes, each.shape, each.look.palette) for each in slices}) > 1:
        # Programs that make files small give each slice a palette of its own.
        slices = [flattened(each, name) for each, name in zip(slices, names, strict=True)]
    first = slices[0]
    for each, name in zip(slices, names, strict=True):
        if each.axes.count(SPACE) != 2 or each.shape != first.shape:
            raise ReadError(f"{name} has shape {product(each.shape)}, but slices must be 2-D and of one shape")

    def read(index: Index) -> np.ndarray:
        numbers, volume = range(len(slices))[index[0]], None
        for place, number in enumerate(numbers):
            with decoding(names[number]):
                plane = slices[number].read(index[1:])
            if volume is None:
                volume = np.empty((len(numbers), *plane.shape), plane.dtype.newbyteorder("="))
            if plane.dtype.newbyteorder("=") != volume.dtype:
                raise ReadError(f"{names[number]} has another bit depth than the slices before it: save them all alike")
            if np.ma.is_masked(plane):
                volume = np.ma.asarray(volume)
            volume[place] = plane
        assert volume is not None
        _require_one_sense(volume, [slices[number].look.inverted for number in numbers], names[0])
        return volume

    look = replace(first.look, lossy=any(each.look.lossy for each in slices))
    return StoredImage(
        (len(slices), *first.shape), SPACE + first.axes, read, first.edges and [None, *first.edges], look
    )


def _require_one_sense(volume: np.ndarray, inverted: Sequence[bool], origin: object) -> None:
    """Where only some slices are tagged as inverted, neighbours show whether their values are."""
    changes = [place for place, (before, after) in enumerate(pairwise(inverted)) if before != after]
    if not changes:
        return
    span = float(volume.min()) + float(volume.max())
    pairs = ((volume[place].astype(float), volume[place + 1].astype(float)) for place in changes)
    if sum((np.abs(before - after) - np.abs(before + after - span)).sum() for before, after in pairs) > 0:
        raise ReadError(f"{origin} and the slices after it are partly stored as negatives: save them all alike")
