"""Windows cut from a scan."""

from dataclasses import replace

import numpy as np

from scalebridge.geometry.errors import GeometryError
from scalebridge.geometry.image import VoxelImage

_SMALLEST_DEFAULT = 4
_MOST_TRIES = 100_000


def graded_sizes(shape: tuple[int, ...], divisors: tuple[int, ...] = (16, 8, 4)) -> list[int]:
    """By default a sixteenth, an eighth and a quarter of the edge."""
    edge = sorted(shape)[-2]
    return sorted({max(edge // parts, min(_SMALLEST_DEFAULT, edge)) for parts in divisors})


def window_shape(shape: tuple[int, ...], size: int) -> tuple[int, ...]:
    """A cube. Along one axis that is too short, as in a thin stack, it takes all there is."""
    if size > sorted(shape)[-2]:
        raise GeometryError(f"a window of {size} does not fit the scan, whose shape is {shape}")
    return tuple(min(size, length) for length in shape)


def random_window(image: VoxelImage, shape: tuple[int, ...], rng: np.random.Generator) -> VoxelImage:
    """Every place that lies wholly in the specimen is equally likely."""
    for _ in range(_MOST_TRIES):
        corner = rng.integers(np.subtract(image.shape, shape) + 1)
        region = tuple(map(slice, corner, corner + shape, strict=True))
        if image.mask is None:
            return image.part(region)
        # Most places fail at a corner, which is quick to see.
        mask = image.mask[region]
        if mask[tuple(slice(None, None, max(length - 1, 1)) for length in shape)].all() and mask.all():
            return replace(image.part(region), mask=None)
    raise GeometryError(f"a window of {max(shape)} does not fit inside the specimen's mask: choose a smaller one")


def blocks(image: VoxelImage, shape: tuple[int, ...]) -> list[VoxelImage]:
    """As many as fit side by side."""
    corners = np.array(list(np.ndindex(*np.floor_divide(image.shape, shape)))) * shape
    return [image.part(tuple(map(slice, corner, corner + shape, strict=True))) for corner in corners]


def has_open_window(image: VoxelImage, shape: tuple[int, ...]) -> bool:
    """Whether phase 1 alone fills a window of this shape somewhere in the specimen."""
    filled = (image.labels == 1) & (image.mask is None or image.mask)
    for length in shape:
        reached = 1
        while reached < length:
            step = min(reached, length - reached)
            filled, reached = filled[step:] & filled[:-step], reached + step
        filled = np.moveaxis(filled, 0, -1)
    return bool(filled.any())


def cube_shape(edges: tuple[float, ...], size: int) -> tuple[int, ...]:
    """In voxels of these edges, of a cube that is `size` of the shortest long."""
    return tuple(max(round(size * min(edges) / edge), 1) for edge in edges)


def mean_overlap(scan: tuple[int, ...], shape: tuple[int, ...]) -> float:
    """The share of their volume that two random windows have in common."""
    room = np.divide(scan, shape) - 1
    wide = np.maximum(room, 1)
    return float(np.where(room <= 1, 1 - room / 3, 1 / wide - 1 / (3 * wide**2)).prod())
