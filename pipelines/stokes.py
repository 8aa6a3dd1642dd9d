"""The Stokes permeability of one image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.resources import usable_threads
from scalebridge.geometry.image import VoxelImage
from scalebridge.names import Resolution, StokesBoundary, require_choice
from scalebridge.pipelines.inputs import for_stokes
from scalebridge.pipelines.physics.flow_memory import bytes_for, require_room
from scalebridge.pipelines.scans import PUBLISHED_FLOW_BYTES, as_prism, read_image
from scalebridge.readers.scans import ImageOptions, ImageSource, ScanReading
from scalebridge.readers.segmentation import PhaseChoice
from scalebridge.solvers.voxel.resolution import probes
from scalebridge.solvers.voxel.resolution.limit import Extrapolated, extrapolate, summary_of
from scalebridge.solvers.voxel.stokes.flow import TIGHTEST, Stokes
from scalebridge.solvers.voxel.stokes.results import StokesFlow


@dataclass(frozen=True, kw_only=True)
class ImageStokesFlow(StokesFlow):
    reading: ScanReading
    extrapolated: Extrapolated | None

    def summary(self) -> dict[str, Any]:
        return (
            self.reading.summary()
            | {"pore": self.reading.phases}
            | super().summary()
            | summary_of(self.extrapolated, "k")
        )


@dataclass(frozen=True)
class ImageStokes:
    """Checked when it is made, before anything is read or written."""

    choice: PhaseChoice
    options: ImageOptions
    law: Stokes
    axes: Sequence[int] | None
    fields: bool
    resolution: Resolution

    @classmethod
    def of(
        cls,
        choice: PhaseChoice,
        options: ImageOptions,
        boundary: StokesBoundary,
        axes: Sequence[int] | None,
        tolerance: float,
        threads: int | None,
        fields: bool,
        resolution: Resolution,
    ) -> "ImageStokes":
        require_choice("boundary", boundary, StokesBoundary)
        require_choice("resolution", resolution, Resolution)
        law = Stokes(boundary, tolerance, usable_threads(threads))
        # The error of k is the square of the fields' error.
        return cls(choice, options, replace(law, tolerance=TIGHTEST) if fields else law, axes, fields, resolution)

    def through(self, source: ImageSource) -> ImageStokesFlow:
        return self._solved(*self._read(source, 0))

    def published(
        self, source: ImageSource, folder: Folder, publish: Callable[[ImageStokesFlow, Draft], None]
    ) -> ImageStokesFlow:
        image, reading = self._read(source, PUBLISHED_FLOW_BYTES)
        destination = for_stokes(folder, image, self._law_for(reading), self.axes)
        return destination.produce(lambda: self._solved(image, reading), publish)

    def _read(self, source: ImageSource, output_bytes: int) -> tuple[VoxelImage, ScanReading]:
        def needed(shape: tuple[int, ...], voxel: tuple[float, ...]) -> int:
            axes = len(self.axes or shape)
            solving = bytes_for(self.law.footprint(shape, voxel, self.fields * axes), None)
            return max(solving, prod(shape) * output_bytes * axes)

        image, reading = as_prism(*read_image(source, self.choice, self.options, needed, needs_unit=True))
        require_room(self.law.footprint(image.shape, image.edges, self.fields * len(self.axes or image.shape)), image)
        return image, reading

    def _law_for(self, reading: ScanReading) -> Stokes:
        """A specimen that ends at a mask is in a sleeve, also where it reaches the sides of the image."""
        return replace(self.law, boundary="walled") if reading.masked and self.law.boundary == "sealed" else self.law

    def _solved(self, image: VoxelImage, reading: ScanReading) -> ImageStokesFlow:
        law = self._law_for(reading)
        flow = law.solve(image, self.axes, self.fields)
        limit = extrapolate(probes.of_stokes(law, self.axes), image, flow.k.diagonal(), self.resolution)
        return ImageStokesFlow(**vars(flow), reading=reading, extrapolated=limit)
