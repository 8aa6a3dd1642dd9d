"""What a file holds, known before any pixel is read."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from scalebridge.lengths import Length
from scalebridge.readers.errors import ReadError
from scalebridge.readers.images.colour import Look

Index = tuple[slice, ...]
SPACE, CHANNEL, FRAME, COLOUR = "xcts"


@dataclass(frozen=True)
class StoredImage:
    shape: tuple[int, ...]
    axes: str
    """For each axis: SPACE, CHANNEL, FRAME, or COLOUR (grey or RGB, with or without alpha)."""
    read: Callable[[Index], np.ndarray]
    """Given a slice of every axis."""
    edges: Sequence[Length | None] = ()
    """Of a voxel along each axis, if the file states any."""
    look: Look = field(default_factory=Look)
    notes: tuple[str, ...] = ()
    """What was left out or assumed."""
    loads_all: bool = False
    """Whether reading a part takes the memory of the whole."""

    def whole(self) -> np.ndarray:
        return self.read((slice(None),) * len(self.shape))


def in_memory(array: np.ndarray) -> StoredImage:
    return StoredImage(array.shape, SPACE * array.ndim, array.__getitem__)


def role(name: object) -> str:
    """Of an axis that a format names."""
    lower = str(name).lower()
    if lower in ("t", "time", "times", "frame", "frames"):
        return FRAME
    return CHANNEL if lower in ("c", "ch", "channel", "channels", "band") else SPACE


def product(shape: Sequence[int]) -> str:
    return " × ".join(map(str, shape))


@contextmanager
def decoding(origin: object) -> Iterator[None]:
    try:
        yield
    except ReadError, MemoryError, ModuleNotFoundError:
        raise
    except PermissionError as error:
        raise ReadError(f"cannot read {origin}: {error.strerror}") from error
    except Exception as error:
        # Each decoder has errors of its own for bytes that it does not understand.
        cause = str(error).strip().rpartition("\n")[2]
        raise ReadError(f"{origin} is truncated or damaged, or not what its name says ({cause})") from error
