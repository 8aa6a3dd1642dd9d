"""From a user's image to voxels, refusing first what would not fit in memory."""

from collections.abc import Callable

from scalebridge.ensemble.resources import NEVER_TOO_LARGE, require_memory
from scalebridge.geometry.image import VoxelImage
from scalebridge.readers.images.stored import product
from scalebridge.readers.scans import ImageOptions, ImageSource, ScanReading, open_scan
from scalebridge.readers.segmentation import PhaseChoice

READING_BYTES = 16


def read_image(
    source: ImageSource,
    choice: PhaseChoice,
    options: ImageOptions,
    bytes_needed: Callable[[tuple[int, ...], tuple[float, ...]], int] = lambda shape, voxel: 0,
) -> tuple[VoxelImage, ScanReading]:
    """`bytes_needed` is what the caller will go on to use, given the shape and the voxel's edges."""
    scan = open_scan(source, options)
    shape = scan.image.shape
    needed = max(bytes_needed(shape, scan.voxel), scan.image.values_read * READING_BYTES)
    if needed > NEVER_TOO_LARGE:
        require_memory(needed, f"an image of {product(shape)}", "take a part with --crop, or use a larger machine")
    return scan.read(choice)
