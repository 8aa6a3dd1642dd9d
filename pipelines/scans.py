"""From a user's image to a medium, refusing first what would not fit in memory."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from scalebridge.ensemble.resources import require_memory
from scalebridge.readers.errors import ReadError
from scalebridge.readers.images import ImageFile, open_image
from scalebridge.readers.segmentation import segment
from scalebridge.solvers.porous.medium import Medium

ImageSource = str | os.PathLike[str] | np.ndarray
_READING_BYTES = 16
_NEVER_TOO_LARGE = 2**27


@dataclass(frozen=True)
class PoreChoice:
    pore: float | None = None
    below: float | None = None
    above: float | None = None
    phases: Mapping[float, float] | None = None
    voxel: Sequence[float] | None = None


def read_values(image: ImageSource, bytes_needed: Callable[[tuple[int, ...]], int] = lambda shape: 0) -> np.ndarray:
    """`bytes_needed` is what the caller will go on to use, given the image's shape."""
    is_file = isinstance(image, str | os.PathLike)
    file = open_image(image) if is_file else ImageFile(np.shape(image), lambda: np.asarray(image))  # type: ignore[arg-type]
    shape = file.shape
    if len(shape) not in (2, 3):
        raise ReadError(f"an image must have 2 or 3 axes, and this one has shape {shape}")
    needed = max(bytes_needed(shape), prod(shape) * _READING_BYTES)
    if needed > _NEVER_TOO_LARGE:
        require_memory(needed, f"an image of {' × '.join(map(str, shape))}", "crop it, or use a larger machine")
    return file.read()


def as_medium(values: np.ndarray, choice: PoreChoice) -> tuple[Medium, str]:
    """The medium, and in words what was taken as pore."""
    found = segment(values, choice.pore, choice.below, choice.above, choice.phases)
    voxel = None if choice.voxel is None else tuple(map(float, choice.voxel))
    return Medium(
        found.phases, found.properties, voxel * values.ndim if voxel and len(voxel) == 1 else voxel
    ), found.description
