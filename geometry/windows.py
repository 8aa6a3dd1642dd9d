"""Windows cut from a scan."""

import numpy as np

from scalebridge.geometry.errors import GeometryError
from scalebridge.geometry.image import VoxelImage

_SMALLEST_DEFAULT = 4


def graded_sizes(shape: tuple[int, ...]) -> list[int]:
    """A sixteenth, an eighth and a quarter of the edge."""
    edge = sorted(shape)[-2]
    return sorted({max(edge // parts, min(_SMALLEST_DEFAULT, edge)) for parts in (16, 8, 4)})


def window_shape(shape: tuple[int, ...], size: int) -> tuple[int, ...]:
    """A cube. Along one axis that is too short, as in a thin stack, it takes all there is."""
    if size > sorted(shape)[-2]:
        raise GeometryError(f"a window of {size} does not fit the scan, whose shape is {shape}")
    return tuple(min(size, length) for length in shape)


def random_window(image: VoxelImage, shape: tuple[int, ...], rng: np.random.Generator) -> VoxelImage:
    corner = rng.integers(np.subtract(image.shape, shape) + 1)
    return image.part(tuple(map(slice, corner, corner + shape)))
