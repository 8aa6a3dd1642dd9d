"""Whether a flow fits in memory. Counting an image's pieces takes time, so it is done only if they could matter."""

from scalebridge.ensemble.resources import NEVER_TOO_LARGE, require_memory, usable_memory
from scalebridge.geometry.image import VoxelImage
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.readers.images.stored import product
from scalebridge.solvers.voxel.diffusion.memory import Footprint


def bytes_for(footprint: Footprint, source: Microstructure | None) -> int:
    """Without a source, the least: one image is not yet read, and `require_room` looks at what it holds."""
    if footprint.most < NEVER_TOO_LARGE:
        return footprint.most
    if source is None or footprint.least > usable_memory():
        return footprint.least
    return footprint.of(source.material())


def require_room(footprint: Footprint, image: VoxelImage) -> None:
    if footprint.most >= NEVER_TOO_LARGE and footprint.most > usable_memory():
        require_memory(
            footprint.of(image),
            f"flow through this image of {product(image.shape)}",
            "crop it, filter out any voxel-sized noise, or use a larger machine",
        )
