"""From all that a file stores to one grey image: a channel, a time frame, a part of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from scalebridge.lengths import Length
from scalebridge.readers.errors import ReadError
from scalebridge.readers.images.colour import Look, Pixels, grey, with_transparency
from scalebridge.readers.images.stored import CHANNEL, COLOUR, FRAME, SPACE, StoredImage, decoding, product

Crop = str | Sequence[str | slice | Sequence[int | None]]
"""A range for each array axis: `0:100,20:80,all`, slices, or pairs."""
Plane = int | str | None
"""A number, counted from 0; or `all`, to stack them as slices."""


@dataclass(frozen=True)
class Selection:
    stored: StoredImage
    origin: object
    index: tuple[slice, ...]
    kept: tuple[int, ...]
    """The stored axes that are the image's."""
    notes: tuple[str, ...]

    @property
    def full_shape(self) -> tuple[int, ...]:
        return tuple(self.stored.shape[axis] for axis in self.kept)

    @property
    def region(self) -> tuple[slice, ...]:
        return tuple(self.index[axis] for axis in self.kept)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(part.stop - part.start for part in self.region)

    @property
    def edges(self) -> list[Length | None]:
        return [self.stored.edges[axis] if self.stored.edges else None for axis in self.kept]

    @property
    def values_read(self) -> int:
        return prod(self.stored.shape if self.stored.loads_all else [part.stop - part.start for part in self.index])

    def read(self) -> Pixels:
        look, colour = self.stored.look, self.stored.axes.find(COLOUR)
        with decoding(self.origin):
            values = self.stored.read(self.index)
        if colour >= 0 and values.shape[colour] > 1:
            channels = np.moveaxis(values, colour, -1).reshape(*self.shape, -1)
            values = grey(channels, self.origin)
            if channels.shape[-1] in (2, 4):
                return with_transparency(values, channels[..., -1], look, self.origin)
        values = values.reshape(self.shape)
        if look.palette:
            values = values.astype(np.uint8) if values.dtype == bool else values
            used = look.colours[: int(values.max()) + 1]
            if used[:, 3].min() < used[:, 3].max():
                return with_transparency(values, look.colours[:, 3][values], look, self.origin)
        if np.ma.is_masked(values):
            return Pixels(np.ma.getdata(values), look, np.ma.getmaskarray(values))
        return Pixels(np.asarray(values), look)


def select(
    stored: StoredImage, origin: object, channel: Plane = None, frame: Plane = None, crop: Crop | None = None
) -> Selection:
    index, axes, notes = [slice(0, length) for length in stored.shape], list(stored.axes), list(stored.notes)
    for kind, word, chosen in ((FRAME, "frame", frame), (CHANNEL, "channel", channel)):
        found = [axis for axis, own in enumerate(axes) if own == kind and stored.shape[axis] > 1]
        if not found and chosen is not None and kind == CHANNEL and COLOUR in axes:
            found = [axes.index(COLOUR)]
        if not found and chosen is not None and kind == CHANNEL and len(axes) > 2 and stored.shape[-1] <= 4:
            found = [len(axes) - 1]
        count = stored.shape[found[0]] if found else 1
        if len(found) > 1 or (found and chosen is None):
            raise ReadError(
                f"{origin} has {count} {'time ' * (kind == FRAME)}{word}s: choose one with --{word} 0 to {count - 1}, "
                f"or --{word} all if they really are the slices of a volume"
            )
        if str(chosen).lower() == "all" and found:
            axes[found[0]] = SPACE
            notes.append(f"The file's {count} {word}s are taken as slices.")
        elif chosen is not None and not (str(chosen).isdecimal() and int(chosen) < count):
            raise ReadError(f"{origin} has no {word} {chosen}: it has {count}, counted from 0")
        elif found and chosen is not None:
            index[found[0]], axes[found[0]] = slice(int(chosen), int(chosen) + 1), kind
            notes.append(f"Read {word} {chosen} of {count}.")

    kept = [axis for axis, own in enumerate(axes) if own == SPACE]
    while len(kept) > 3 and (single := [axis for axis in kept if stored.shape[axis] == 1]):
        kept.remove(single[0])
    if len(kept) not in (2, 3) or 0 in stored.shape:
        raise ReadError(f"an image must have 2 or 3 axes, none empty, and {origin} has shape {stored.shape}")
    if crop is not None:
        shape = [stored.shape[axis] for axis in kept]
        for axis, part in zip(kept, _ranges(crop, shape), strict=True):
            index[axis] = part
        notes.append(f"Cropped to {crop_text([index[axis] for axis in kept])} of {product(shape)}.")
    return Selection(stored, origin, tuple(index), tuple(kept), tuple(notes))


def flattened(stored: StoredImage, origin: object) -> StoredImage:
    """As its brightness, without colours or palette."""
    selection = select(stored, origin)

    def read(index: tuple[slice, ...]) -> np.ndarray:
        pixels = selection.read()
        values = grey(pixels.look.colours[pixels.values], origin) if pixels.look.palette else pixels.values
        return np.ma.masked_array(values, pixels.outside)[index] if pixels.outside is not None else values[index]

    look = Look(inverted=stored.look.inverted, lossy=stored.look.lossy)
    return StoredImage(selection.shape, SPACE * len(selection.shape), read, selection.edges, look)


def crop_text(region: Sequence[slice]) -> str:
    return ",".join(f"{part.start}:{part.stop}" for part in region)


def _ranges(crop: Crop, shape: Sequence[int]) -> list[slice]:
    text = crop if isinstance(crop, str) else ",".join(map(_range_text, crop))
    parts = re.split(r"\s*[,;]\s*|\s+", re.sub(r"\s*:\s*", ":", text.strip("[]() ").lower()))
    matches = [re.fullmatch(r"(-?\d+)?:(-?\d+)?|all", part) for part in parts]
    if len(matches) != len(shape) or not all(matches):
        example = ",".join(f"0:{length}" for length in shape)
        raise ReadError(f"a crop is START:STOP for each array axis, as in {example}, not {text!r}")
    ranges = []
    for axis, (match, length) in enumerate(zip(filter(None, matches), shape, strict=True)):
        start, stop = (end + length * (end < 0) for end in (int(match[1] or 0), int(match[2] or length)))
        if not 0 <= start < stop <= length:
            raise ReadError(f"the crop {match[0]} is empty or leaves axis {axis} of this {product(shape)} image")
        ranges.append(slice(start, stop))
    return ranges


def _range_text(part: object) -> str:
    if isinstance(part, slice):
        part = (part.start, part.stop, part.step)[: 2 if part.step in (None, 1) else 3]
    return ":".join("" if end is None else str(end) for end in part) if isinstance(part, tuple | list) else str(part)
