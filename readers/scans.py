"""A user's image as a specimen of voxels, with a record of how it was read."""

import os
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from scalebridge.geometry.image import VoxelImage
from scalebridge.lengths import VoxelSize, in_one_unit, typed
from scalebridge.readers.errors import ReadError
from scalebridge.readers.images.arrays import unlabelled
from scalebridge.readers.images.colour import Look, brightness
from scalebridge.readers.images.opening import open_stored
from scalebridge.readers.images.raw import Shape
from scalebridge.readers.images.selection import Crop, Plane, Selection, select
from scalebridge.readers.images.stored import product
from scalebridge.readers.masks import Mask, is_deliberate, specimen_mask
from scalebridge.readers.segmentation import PhaseChoice, segment
from scalebridge.readers.surroundings import require_no_outside

ImageSource = str | os.PathLike[str] | np.ndarray
VoxelSource = Literal["given", "file", "assumed"]
_SOURCES = {"given": "as given", "file": "from the file", "assumed": "assumed"}


class ImageOptions(TypedDict, total=False):
    """What every function on an image takes; None is the same as leaving one out."""

    voxel: VoxelSize | None
    mask: Mask | None
    crop: Crop | None
    channel: Plane
    frame: Plane
    shape: Shape | None
    dtype: str | None


@dataclass(frozen=True)
class ScanReading:
    shape: tuple[int, ...]
    """Of the whole image, before any crop or mask."""
    voxel: tuple[float, ...]
    unit: str | None
    source: VoxelSource
    phases: str
    """Which values are which phase, in words."""
    notes: tuple[str, ...]
    masked: bool
    """Whether some of it lay outside the specimen, which may still be a box."""

    def lines(self) -> list[str]:
        size = " × ".join(f"{edge:.6g}" for edge in self.voxel) + f" {self.unit}" * bool(self.unit)
        even = "square pixels" if len(self.shape) == 2 else "cubic voxels"
        voxels = f"{even} assumed" if self.source == "assumed" else f"voxel size {size}, {_SOURCES[self.source]}"
        return [f"Read {product(self.shape)}; {voxels}.", *self.notes]

    def summary(self) -> dict[str, Any]:
        voxel = {"voxel": self.voxel, "voxel_unit": self.unit, "voxel_source": self.source}
        return {"shape_read": self.shape, **voxel, "notes": list(self.notes)}


class ScanValues(NamedTuple):
    stored: np.ndarray
    look: Look
    inside: np.ndarray | None
    notes: tuple[str, ...]

    @property
    def grey(self) -> np.ndarray:
        """What a threshold divides: the stored values, or the shades of a grey palette."""
        colours = self.look.colours[:, :3] if self.look.palette else None
        if colours is None or np.ptp(colours[np.unique(self.stored)], axis=1).any():
            return self.stored
        return brightness(colours)[self.stored]


@dataclass(frozen=True)
class OpenScan:
    """Opened, but not yet read."""

    image: Selection
    mask: Mask | None
    voxel: tuple[float, ...]
    unit: str | None
    source: VoxelSource
    notes: tuple[str, ...]

    def read(self, choice: PhaseChoice) -> tuple[VoxelImage, ScanReading]:
        whole, reading = self.segmented(self.values(), choice)
        return whole.cropped(), reading

    def values(self) -> ScanValues:
        pixels = self.image.read()
        if pixels.values.dtype.kind not in "biuf":
            raise ReadError(f"an image must hold numbers, and {self.image.origin} holds {pixels.values.dtype}")
        values, (inside, notes) = pixels.values, specimen_mask(pixels, self.mask, self.image)
        if inside is not None:
            # What lies outside may be anything, and must not count as a phase.
            values = np.where(inside, values, values.flat[inside.argmax()])
        return ScanValues(values, pixels.look, inside, tuple(notes))

    def segmented(self, read: ScanValues, choice: PhaseChoice) -> tuple[VoxelImage, ScanReading]:
        """With all that lies around the specimen."""
        values, look, inside, notes = read
        found = segment(values, choice, look)
        if not is_deliberate(self.mask):
            require_no_outside(values, found.labels, inside, self.image)
        said = (*self.image.notes, *self.notes, *notes)
        masked = inside is not None and not inside.all()
        return VoxelImage(np.ascontiguousarray(found.labels), self.voxel, inside, self.unit), ScanReading(
            self.image.full_shape, self.voxel, self.unit, self.source, found.description, said, masked
        )


def open_scan(source: ImageSource, options: ImageOptions) -> OpenScan:
    for name in options.keys() - ImageOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {name!r}")
    if isinstance(source, str | os.PathLike):
        stored, origin = open_stored(source, options.get("shape"), options.get("dtype")), str(source)
    else:
        stored, origin = unlabelled(np.asanyarray(source)), "the array"
    image = select(stored, origin, options.get("channel"), options.get("frame"), options.get("crop"))
    return OpenScan(image, options.get("mask"), *_voxel_size(image, options.get("voxel")))


def _voxel_size(
    image: Selection, given: VoxelSize | None
) -> tuple[tuple[float, ...], str | None, VoxelSource, tuple[str, ...]]:
    count, edges = len(image.shape), image.edges
    if given is not None:
        lengths = typed(given)
        if len(lengths) not in (1, count):
            raise ReadError(f"the voxel size needs one number or {count}, one for each array axis, with decimal points")
        return *in_one_unit(lengths * (count // len(lengths))), "given", ()
    known = [edge for edge in edges if edge and np.isfinite(edge.value)]
    if len(known) == count:
        return *in_one_unit(known), "file", ()
    if not known:
        return (1.0,) * count, None, "assumed", ()
    sizes, unit = in_one_unit(known)
    thin = image.full_shape[0] == 1
    if len(set(sizes)) > 1 or (len(known) < count - edges.count(None) and not thin):
        example = ",".join(["DEPTH", *(f"{size:g}" for size in sizes)]) + (unit or "")
        raise ReadError(f"{image.origin} states its pixels' size, but not the slices' spacing: give --voxel {example}")
    note = "The file does not state the slices' spacing, which is taken to be the pixels' width."
    return sizes[:1] * count, unit, "file", () if thin else (note,)
