"""The Stokes permeability of one image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.resources import usable_threads
from scalebridge.geometry.image import VoxelImage
from scalebridge.names import Resolution, StokesBoundary, require_choice
from scalebridge.pipelines.inputs import for_stokes
from scalebridge.pipelines.on_image import OnImage
from scalebridge.pipelines.ownership import Destination
from scalebridge.pipelines.physics.flow_memory import bytes_for, require_room
from scalebridge.pipelines.scans import PUBLISHED_FLOW_BYTES, as_prism
from scalebridge.readers.scans import ImageOptions, ScanReading
from scalebridge.readers.segmentation import PhaseChoice
from scalebridge.solvers.voxel.diffusion.memory import Footprint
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


@dataclass(frozen=True, kw_only=True)
class ImageStokes(OnImage[ImageStokesFlow]):
    law: Stokes
    axes: Sequence[int] | None

    needs_unit = True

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
    ) -> ImageStokes:
        require_choice("boundary", boundary, StokesBoundary)
        law = Stokes(boundary, tolerance, usable_threads(threads))
        # The error of k is the square of the fields' error.
        law = replace(law, tolerance=TIGHTEST) if fields else law
        return cls(choice=choice, options=options, fields=fields, resolution=resolution, law=law, axes=axes)

    def destination(self, folder: Folder, image: VoxelImage, reading: ScanReading) -> Destination:
        return for_stokes(folder, image, self._law_for(reading), self.axes)

    def peak_bytes(self, image: VoxelImage) -> int:
        return self._footprint(image.shape, image.edges).of(image)

    def _footprint(self, shape: tuple[int, ...], voxel: tuple[float, ...]) -> Footprint:
        return self.law.footprint(shape, voxel, self.fields * len(self.axes or shape))

    def _least_bytes(self, shape: tuple[int, ...], voxel: tuple[float, ...]) -> int:
        return bytes_for(self._footprint(shape, voxel), None)

    def _published_bytes(self, shape: tuple[int, ...]) -> int:
        return PUBLISHED_FLOW_BYTES * len(self.axes or shape)

    def _solvable(self, image: VoxelImage, reading: ScanReading, publishing: bool) -> tuple[VoxelImage, ScanReading]:
        image, reading = as_prism(image, reading)
        self._law_for(reading).solvable_axes(image, self.axes)
        require_room(self._footprint(image.shape, image.edges), image)
        return image, reading

    def _law_for(self, reading: ScanReading) -> Stokes:
        """A specimen that ends at a mask is in a sleeve, also where it reaches the sides of the image."""
        return replace(self.law, boundary="walled") if reading.masked and self.law.boundary == "sealed" else self.law

    def solved(self, image: VoxelImage, reading: ScanReading) -> ImageStokesFlow:
        law = self._law_for(reading)
        flow = law.solve(image, self.axes, self.fields)
        limit = extrapolate(probes.of_stokes(law, self.axes), image, flow.k.diagonal(), self.resolution)
        return ImageStokesFlow(**vars(flow), reading=reading, extrapolated=limit)
