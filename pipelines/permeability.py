"""The permeability of one image: the road of a porous study, with one specimen and no store."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.resources import usable_threads
from scalebridge.errors import InputError
from scalebridge.geometry.image import VoxelImage
from scalebridge.names import Boundary, Resolution, require_choice
from scalebridge.pipelines.inputs import for_flow
from scalebridge.pipelines.physics.diffusion import Diffusion
from scalebridge.pipelines.scans import PUBLISHED_FLOW_BYTES, as_prism, read_image
from scalebridge.readers.scans import ImageOptions, ImageSource, ScanReading
from scalebridge.readers.segmentation import PhaseChoice, properties_of
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.porous.brownian import diagonal_estimate
from scalebridge.solvers.voxel.diffusion.flow import Darcy
from scalebridge.solvers.voxel.diffusion.results import Permeability
from scalebridge.solvers.voxel.resolution import probes
from scalebridge.solvers.voxel.resolution.limit import Extrapolated, extrapolate, summary_of

# The error of k is the square of the fields' error.
_TOLERANCE_FOR_FIELDS = 1e-8


@dataclass(frozen=True, kw_only=True)
class ImagePermeability(Permeability):
    reading: ScanReading
    extrapolated: Extrapolated | None

    @property
    def pore(self) -> str:
        """What was taken as pore, in words."""
        return self.reading.phases

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"pore": self.pore} | self.reading.summary() | summary_of(self.extrapolated, "k")


@dataclass(frozen=True)
class ImageFlow:
    """Checked when it is made, before anything is read or written."""

    choice: PhaseChoice
    options: ImageOptions
    darcy: Darcy
    fields: bool
    resolution: Resolution

    @classmethod
    def of(
        cls,
        choice: PhaseChoice,
        options: ImageOptions,
        boundary: Boundary,
        backend: str,
        petsc: Mapping[str, Any],
        tolerance: float,
        threads: int | None,
        fields: bool,
        resolution: Resolution,
    ) -> "ImageFlow":
        require_choice("boundary", boundary, Boundary)
        require_choice("resolution", resolution, Resolution)
        if backend == "mpi" and fields:
            raise InputError("the mpi solver gives k alone, since no rank has room for the fields: leave out --out")
        solver = SolverChoice(backend, tolerance, usable_threads(threads), petsc)
        darcy = Darcy(boundary, solver, properties_of(choice.phases))
        if fields and tolerance > _TOLERANCE_FOR_FIELDS:
            darcy = replace(darcy, solver=replace(solver, tolerance=_TOLERANCE_FOR_FIELDS))
        return cls(choice, options, darcy, fields, resolution)

    def through(self, source: ImageSource, axes: Sequence[int] | None) -> ImagePermeability:
        return self.darcy.solver.run(lambda: self._solved(*self._read(source, axes), axes))

    def published(
        self,
        source: ImageSource,
        axes: Sequence[int] | None,
        folder: Folder,
        publish: Callable[[ImagePermeability, Draft], None],
    ) -> ImagePermeability:
        image, reading = self._read(source, axes, PUBLISHED_FLOW_BYTES)
        destination = for_flow(folder, image, reading.phases, self.darcy, sorted(set(axes or image.prismatic_axes())))
        return destination.produce(lambda: self._solved(image, reading, axes), publish)

    def _physics(self, shape: tuple[int, ...], voxel: tuple[float, ...], axes: Sequence[int] | None) -> Diffusion:
        return Diffusion(self.darcy, shape, voxel, self.fields * len(axes or shape))

    def _read(
        self, source: ImageSource, axes: Sequence[int] | None, output_bytes: int = 0
    ) -> tuple[VoxelImage, ScanReading]:
        def needed(shape: tuple[int, ...], voxel: tuple[float, ...]) -> int:
            split = tuple(2 * length for length in shape) if self.resolution == "full" else shape
            solving = max(self._physics(shape, voxel, axes).worker_bytes, self.darcy.footprint(split, voxel).least)
            return max(solving, prod(shape) * output_bytes * len(axes or shape))

        return as_prism(*read_image(source, self.choice, self.options, needed))

    def _solved(self, image: VoxelImage, reading: ScanReading, axes: Sequence[int] | None) -> ImagePermeability:
        flow = self._physics(image.shape, image.edges, axes).flow(image, axes)
        limit = extrapolate(probes.of_darcy(self.darcy, axes), image, flow.k.diagonal(), self.resolution)
        result = ImagePermeability(**vars(flow), reading=reading, extrapolated=limit)
        square = image.shape == image.shape[:1] * 2 and len(set(image.edges)) == 1
        if self.darcy.boundary == "brownian" and square and not axes:
            return replace(result, diagonal_estimate=diagonal_estimate(self.darcy, image, result.k))
        return result
