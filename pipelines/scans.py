"""From a user's image to voxels, refusing first what would not fit in memory."""

from collections.abc import Callable
from dataclasses import replace

from scalebridge.ensemble.resources import NEVER_TOO_LARGE, require_memory
from scalebridge.geometry.image import VoxelImage
from scalebridge.readers.errors import ReadError
from scalebridge.readers.images.stored import product
from scalebridge.readers.scans import ImageOptions, ImageSource, OpenScan, ScanReading, open_scan
from scalebridge.readers.segmentation import PhaseChoice

READING_BYTES = 16
PUBLISHED_FLOW_BYTES = 100
"""For each voxel and axis: the fields, and their files while those are drafted."""
Needed = Callable[[tuple[int, ...], tuple[float, ...]], int]
"""The bytes that a caller will go on to use, given the shape and the voxel's edges."""


def _nothing(shape: tuple[int, ...], voxel: tuple[float, ...]) -> int:
    return 0


def read_image(
    source: ImageSource, choice: PhaseChoice, options: ImageOptions, needed: Needed = _nothing, needs_unit: bool = False
) -> tuple[VoxelImage, ScanReading]:
    return open_within_memory(source, options, needed, needs_unit).read(choice)


def open_within_memory(
    source: ImageSource,
    options: ImageOptions,
    bytes_needed: Needed = _nothing,
    needs_unit: bool = False,
) -> OpenScan:
    scan = open_scan(source, options)
    if needs_unit and not scan.unit:
        lacking = (
            "the one given has no unit" if scan.source == "given" else f"{scan.image.origin} states none in a unit"
        )
        raise ReadError(f"k in m² needs the voxel's size, and {lacking}: give it as in --voxel 1.3um")
    shape = scan.image.shape
    needed = max(bytes_needed(shape, scan.voxel), scan.image.values_read * READING_BYTES)
    if needed > NEVER_TOO_LARGE:
        require_memory(needed, f"an image of {product(shape)}", "take a part with --crop, or use a larger machine")
    return scan


def as_prism(image: VoxelImage, reading: ScanReading) -> tuple[VoxelImage, ScanReading]:
    """The part of a masked specimen that a flow can pass from end to end."""
    if (prism := image.prism()) is image:
        return image, reading
    note = f"Solved the {prism.count / image.count:.0%} of the specimen that has one cross-section from end to end."
    return prism, replace(reading, notes=(*reading.notes, note))
