"""The permeability of one image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.resources import usable_threads
from scalebridge.errors import InputError
from scalebridge.geometry.image import VoxelImage
from scalebridge.names import Boundary, Resolution, require_choice
from scalebridge.pipelines.inputs import for_flow
from scalebridge.pipelines.on_image import OnImage
from scalebridge.pipelines.ownership import Destination
from scalebridge.pipelines.physics.diffusion import Diffusion
from scalebridge.pipelines.scans import PUBLISHED_FLOW_BYTES, as_prism
from scalebridge.readers.scans import ImageOptions, ImageSource, ScanReading
from scalebridge.readers.segmentation import PhaseChoice, properties_of
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.porous.brownian import diagonal_estimate
from scalebridge.solvers.voxel.diffusion.flow import Darcy, flow_axes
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


@dataclass(frozen=True, kw_only=True)
class ImageFlow(OnImage[ImagePermeability]):
    darcy: Darcy
    axes: Sequence[int] | None

    @classmethod
    def of(
        cls,
        choice: PhaseChoice,
        options: ImageOptions,
        boundary: Boundary,
        axes: Sequence[int] | None,
        backend: str,
        petsc: Mapping[str, Any],
        tolerance: float,
        threads: int | None,
        fields: bool,
        resolution: Resolution,
    ) -> ImageFlow:
        require_choice("boundary", boundary, Boundary)
        if backend == "mpi" and fields:
            raise InputError("the mpi solver gives k alone, since no rank has room for the fields: leave out --out")
        solver = SolverChoice(backend, tolerance, usable_threads(threads), petsc)
        darcy = Darcy(boundary, solver, properties_of(choice.phases))
        if fields and tolerance > _TOLERANCE_FOR_FIELDS:
            darcy = replace(darcy, solver=replace(solver, tolerance=_TOLERANCE_FOR_FIELDS))
        return cls(choice=choice, options=options, fields=fields, resolution=resolution, darcy=darcy, axes=axes)

    def through(self, source: ImageSource) -> ImagePermeability:
        return self.darcy.solver.run(lambda: self.solved(*self.read(source)))

    def destination(self, folder: Folder, image: VoxelImage, reading: ScanReading) -> Destination:
        return for_flow(folder, image, reading.phases, self.darcy, sorted(set(self.axes or image.prismatic_axes())))

    def peak_bytes(self, image: VoxelImage) -> int:
        return self.darcy.footprint(image.shape, image.edges).of(image) * self._growth(image.shape)

    def _growth(self, shape: tuple[int, ...]) -> int:
        return 2 ** len(shape) if self.resolution == "full" else 1

    def _physics(self, shape: tuple[int, ...], voxel: tuple[float, ...]) -> Diffusion:
        return Diffusion(self.darcy, shape, voxel, self.fields * len(self.axes or shape))

    def _least_bytes(self, shape: tuple[int, ...], voxel: tuple[float, ...]) -> int:
        return max(
            self._physics(shape, voxel).worker_bytes, self.darcy.footprint(shape, voxel).least * self._growth(shape)
        )

    def _published_bytes(self, shape: tuple[int, ...]) -> int:
        return PUBLISHED_FLOW_BYTES * len(self.axes or shape)

    def _solvable(self, image: VoxelImage, reading: ScanReading, publishing: bool) -> tuple[VoxelImage, ScanReading]:
        image, reading = as_prism(image, reading)
        flow_axes(image, self.axes, self.darcy.boundary != "sealed")
        return image, reading

    def solved(self, image: VoxelImage, reading: ScanReading) -> ImagePermeability:
        flow = self._physics(image.shape, image.edges).flow(image, self.axes)
        limit = extrapolate(probes.of_darcy(self.darcy, self.axes), image, flow.k.diagonal(), self.resolution)
        result = ImagePermeability(**vars(flow), reading=reading, extrapolated=limit)
        square = image.shape == image.shape[:1] * 2 and len(set(image.edges)) == 1
        if self.darcy.boundary == "brownian" and square and not self.axes:
            return replace(result, diagonal_estimate=diagonal_estimate(self.darcy, image, result.k))
        return result
