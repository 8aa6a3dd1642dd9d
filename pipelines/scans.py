"""From a user's image to voxels, refusing first what would not fit in memory."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from scalebridge.ensemble.resources import require_memory
from scalebridge.geometry.image import VoxelImage
from scalebridge.readers.errors import ReadError
from scalebridge.readers.images import ImageFile, open_image
from scalebridge.readers.segmentation import segment

ImageSource = str | os.PathLike[str] | np.ndarray
_READING_BYTES = 16
_NEVER_TOO_LARGE = 2**27


@dataclass(frozen=True)
class PhaseChoice:
    """Which values are the `subject`: a label, a range, or `phases` with a property for each of several labels."""

    label: float | None = None
    below: float | None = None
    above: float | None = None
    phases: Mapping[float, float] | None = None
    voxel: Sequence[float] | None = None
    subject: str = "pore"


def read_image(
    image: ImageSource, choice: PhaseChoice, bytes_needed: Callable[[tuple[int, ...]], int] = lambda shape: 0
) -> tuple[VoxelImage, str]:
    """The voxels, and the choice in words. `bytes_needed` is what the caller will go on to use, given their shape."""
    file = (
        open_image(image)
        if isinstance(image, str | os.PathLike)
        else ImageFile(np.shape(image), lambda: np.asarray(image))
    )
    shape = file.shape
    if len(shape) not in (2, 3):
        raise ReadError(f"an image must have 2 or 3 axes, and this one has shape {shape}")
    needed = max(bytes_needed(shape), prod(shape) * _READING_BYTES)
    if needed > _NEVER_TOO_LARGE:
        require_memory(needed, f"an image of {' × '.join(map(str, shape))}", "crop it, or use a larger machine")
    values, mask = file.read(), ~image.mask if np.ma.is_masked(image) else None  # type: ignore[union-attr]
    if mask is not None:
        # What lies outside may be anything, and must not count as a phase.
        values = np.where(mask, values, values.flat[mask.argmax()])
    found = segment(values, choice.label, choice.below, choice.above, choice.phases, choice.subject)
    edges = None if choice.voxel is None else tuple(map(float, choice.voxel))
    return VoxelImage(
        found.labels, edges * len(shape) if edges and len(edges) == 1 else edges, mask
    ).cropped(), found.description
