"""The stiffness of one image."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.resources import require_memory, usable_memory, usable_threads
from scalebridge.errors import InputError
from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.outline import inscribed_box
from scalebridge.names import ElasticBoundary, Resolution, require_choice
from scalebridge.pipelines.on_image import OnImage
from scalebridge.pipelines.ownership import Destination
from scalebridge.readers.images.stored import product
from scalebridge.readers.materials import TypedPhase, young_and_poisson
from scalebridge.readers.scans import ImageOptions, ScanReading
from scalebridge.readers.segmentation import PhaseChoice
from scalebridge.solvers.materials.isotropic import Isotropic
from scalebridge.solvers.voxel.elasticity.results import Stiffness
from scalebridge.solvers.voxel.elasticity.solid import Solid, least_bytes, most_bytes
from scalebridge.solvers.voxel.resolution import probes
from scalebridge.solvers.voxel.resolution.limit import Extrapolated, extrapolate, summary_of

# The error of the stiffness is the square of the fields' error.
_TOLERANCE_FOR_FIELDS = 1e-6
# Strain and stress under six loads, and their file.
_PUBLISHED_BYTES = 600


@dataclass(frozen=True, kw_only=True)
class ImageStiffness(Stiffness):
    reading: ScanReading
    extrapolated: Extrapolated | None

    def summary(self) -> dict[str, Any]:
        limit = summary_of(self.extrapolated, "stiffness")
        return super().summary() | {"phases": self.reading.phases} | self.reading.summary() | limit


@dataclass(frozen=True, kw_only=True)
class ImageSolid(OnImage[ImageStiffness]):
    solid: Solid

    @classmethod
    def of(
        cls,
        phases: Mapping[float, TypedPhase],
        solid: TypedPhase,
        pores: PhaseChoice,
        options: ImageOptions,
        boundary: ElasticBoundary,
        tolerance: float,
        threads: int | None,
        fields: bool,
        resolution: Resolution,
    ) -> ImageSolid:
        """Either `phases` for every label, or one `solid` with these `pores`."""
        require_choice("boundary", boundary, ElasticBoundary)
        if bool(phases) == (solid is not None):
            raise InputError("give either --phase LABEL=E,NU or LABEL=void for every label, or --solid E,NU")
        named = {label: Isotropic.of(*young_and_poisson(phase)) for label, phase in phases.items()}
        materials = [Isotropic(), *named.values()] if named else [Isotropic.of(*young_and_poisson(solid)), Isotropic()]
        law = Solid(materials, boundary, tolerance, usable_threads(threads))
        if fields:
            law = replace(law, tolerance=min(tolerance, _TOLERANCE_FOR_FIELDS))
        choice = replace(pores, phases=named, names_every_value=True)
        return cls(choice=choice, options=options, fields=fields, resolution=resolution, solid=law)

    def destination(self, folder: Folder, image: VoxelImage, reading: ScanReading) -> Destination:
        solved = {
            "specimen": image.digest(range(len(self.solid.phases))),
            "phases": self.solid.phases,
            "boundary": self.solid.boundary,
        }
        return Destination(folder, "stiffness", solved)

    def peak_bytes(self, image: VoxelImage) -> int:
        return most_bytes(image.shape, image.edges)

    def _least_bytes(self, shape: tuple[int, ...], voxel: tuple[float, ...]) -> int:
        return least_bytes(shape, voxel, False, self.fields)

    def _published_bytes(self, shape: tuple[int, ...]) -> int:
        return _PUBLISHED_BYTES

    def _solvable(self, image: VoxelImage, reading: ScanReading, publishing: bool) -> tuple[VoxelImage, ScanReading]:
        if image.mask is not None:
            image = image.part(inscribed_box(image.mask)).cropped()
            note = f"Walls carry the load, so a box of {product(image.shape)} within the specimen was solved."
            reading = replace(reading, notes=(*reading.notes, note))
        solid = np.array([phase.E > 0 for phase in self.solid.phases])[image.labels]
        job = f"the stiffness of this image of {product(image.shape)}"
        needed = least_bytes(image.shape, image.edges, solid, self.fields) + publishing * solid.size * _PUBLISHED_BYTES
        require_memory(needed, job, "take a part with --crop, or use a larger machine")
        return image, reading

    def solved(self, image: VoxelImage, reading: ScanReading) -> ImageStiffness:
        result = self.solid.solve_for_moduli(image, self.fields, usable_memory())
        limit = extrapolate(probes.of_solid(self.solid), image, result.stiffness.diagonal(), self.resolution)
        return ImageStiffness(**vars(result), reading=reading, extrapolated=limit)
