"""How a file shows its values: colours, palettes, look-up tables and transparency."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from scalebridge.readers.errors import ReadError

_LUMINANCE = np.array([299, 587, 114])
_MOST_LABEL_COLOURS = 16
_LARGEST_RAMP_STEP = 32


@dataclass(frozen=True)
class Look:
    palette: bytes = field(default=b"", repr=False)
    """RGBA of each stored value, where these are indices. A smooth look-up table is no palette."""
    inverted: bool = False
    """Higher values are shown darker."""
    lossy: bool = False

    @classmethod
    def of_table(cls, colours: np.ndarray) -> Self:
        """From (n, 4) bytes."""
        steps = np.abs(np.diff(colours.astype(int), axis=0))
        # A grey picture's palette may be sorted too, but skips shades.
        largest = _LARGEST_RAMP_STEP if np.ptp(colours[:, :3], axis=1).any() else 1
        if len(colours) >= 256 and steps.max() <= largest and steps.any(axis=1).mean() > 0.9:
            first, last = brightness(colours[[0, -1], :3])
            return cls(inverted=bool(first > last))
        return cls(np.pad(colours, ((0, max(256 - len(colours), 0)), (0, 0))).astype(np.uint8).tobytes())

    @property
    def colours(self) -> np.ndarray:
        return np.frombuffer(self.palette, np.uint8).reshape(-1, 4)


@dataclass(frozen=True)
class Pixels:
    values: np.ndarray
    look: Look = Look()
    outside: np.ndarray | None = None
    """What is transparent or masked."""


def brightness(colour: np.ndarray) -> np.ndarray:
    """From RGB on the last axis."""
    if colour.dtype.kind == "f":
        return colour @ _LUMINANCE / 1000
    return ((colour @ _LUMINANCE + 500) // 1000).astype(colour.dtype)


def grey(channels: np.ndarray, origin: object) -> np.ndarray:
    """From channels on the last axis: grey or RGB, with or without alpha."""
    colour = channels[..., : 3 if channels.shape[-1] >= 3 else 1]
    if (colour == colour[..., :1]).all():
        return np.ascontiguousarray(colour[..., 0])
    shades = brightness(colour)
    if colour.dtype.kind != "f" and (count := len(np.unique(shades))) < _MOST_LABEL_COLOURS:
        colours = len(np.unique(colour @ np.array([2**32, 2**16, 1])))
        if count < colours <= _MOST_LABEL_COLOURS:
            raise ReadError(f"{origin} has different colours of equal brightness: choose one with --channel")
    return shades


def with_transparency(values: np.ndarray, alpha: np.ndarray, look: Look, origin: object) -> Pixels:
    """What is transparent lies outside the specimen, unless it is one of just two phases."""
    clear = alpha < alpha.max() / 2
    if not clear.any():
        return Pixels(values, look)
    opaque = values[~clear]
    if opaque.min() != opaque.max():
        return Pixels(values, look, clear)
    if (values[clear] == opaque[0]).any():
        raise ReadError(f"{origin} shows its structure only through transparency: flatten it onto a background")
    shades = brightness(look.colours[:, :3])[values] if look.palette else values
    # A viewer's white page shines through, however dark the stored value.
    flips = shades[clear].max() < shades[~clear][0] < 0.9 * alpha.max()
    return Pixels(values, Look(look.palette, look.inverted or bool(flips), look.lossy))
