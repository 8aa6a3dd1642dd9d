"""How a specimen's size compares with that of its structure."""

from typing import NamedTuple, Self

import numpy as np

from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.outline import inscribed_box
from scalebridge.geometry.windows import blocks

_SHORTEST_BLOCK = 4
# A seam between ends that belong together has hardly more changes of phase than some other plane.
_ROUGH_SEAM = 1.2


class Extent(NamedTuple):
    independent: dict[int, float]
    """For each divisor of the edge, how many independent blocks those side by side are worth."""
    thin_axes: list[int]
    """Too short to divide, though the structure varies along them."""
    repeats: bool
    """Whether it goes on at its opposite sides."""

    @classmethod
    def of(cls, image: VoxelImage, divisors: tuple[int, ...]) -> Self:
        labels = _box(image).labels
        lines = [np.moveaxis(labels, axis, 0) for axis in range(labels.ndim)]
        changes = [np.array([np.mean(own[plane] != own[plane - 1]) for plane in range(len(own))]) for own in lines]
        return cls(
            {
                each: float(np.prod([_independent(own, _block_length(len(own), each)) for own in lines]))
                for each in divisors
            },
            [axis for axis, own in enumerate(changes) if own.any() and _block_length(len(own), 2) == len(own)],
            all(own[0] <= _ROUGH_SEAM * own[1:].max(initial=0) for own in changes),
        )


def divided(image: VoxelImage, divisor: int) -> list[VoxelImage]:
    """Blocks that lie side by side within the specimen. An axis that is too short stays whole."""
    box = _box(image)
    return blocks(box, tuple(_block_length(each, divisor) for each in box.shape))


def _box(image: VoxelImage) -> VoxelImage:
    return image if image.mask is None else image.part(inscribed_box(image.mask)).cropped()


def _block_length(length: int, divisor: int) -> int:
    return length // divisor if length // divisor >= _SHORTEST_BLOCK else length


def _independent(lines: np.ndarray, length: int) -> float:
    """Of the stretches of this length along the first axis: by how much the variance falls in their mean."""
    means = np.array(
        [
            lines[start : start + length].mean(axis=0, dtype=np.float32)
            for start in range(0, len(lines) - length + 1, length)
        ]
    )
    of_lines = float(means.mean(axis=0).var())
    return min(float(means.var()) / of_lines, len(means)) if of_lines else len(means)
