"""The stiffness of one image."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.resources import require_memory, usable_memory, usable_threads
from scalebridge.errors import InputError
from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.outline import inscribed_box
from scalebridge.names import ElasticBoundary, Resolution, require_choice
from scalebridge.pipelines.ownership import Destination
from scalebridge.pipelines.scans import read_image
from scalebridge.readers.images.stored import product
from scalebridge.readers.materials import TypedPhase, young_and_poisson
from scalebridge.readers.scans import ImageOptions, ImageSource, ScanReading
from scalebridge.readers.segmentation import PhaseChoice
from scalebridge.solvers.materials.isotropic import Isotropic
from scalebridge.solvers.voxel.elasticity.results import Stiffness
from scalebridge.solvers.voxel.elasticity.solid import Solid, least_bytes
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


@dataclass(frozen=True)
class ImageSolid:
    """Checked when it is made, before anything is read or written."""

    choice: PhaseChoice
    options: ImageOptions
    solid: Solid
    fields: bool
    resolution: Resolution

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
    ) -> "ImageSolid":
        """Either `phases` for every label, or one `solid` with these `pores`."""
        require_choice("boundary", boundary, ElasticBoundary)
        require_choice("resolution", resolution, Resolution)
        if bool(phases) == (solid is not None):
            raise InputError("give either --phase LABEL=E,NU or LABEL=void for every label, or --solid E,NU")
        named = {label: Isotropic.of(*young_and_poisson(phase)) for label, phase in phases.items()}
        materials = [Isotropic(), *named.values()] if named else [Isotropic.of(*young_and_poisson(solid)), Isotropic()]
        law = Solid(materials, boundary, tolerance, usable_threads(threads))
        if fields:
            law = replace(law, tolerance=min(tolerance, _TOLERANCE_FOR_FIELDS))
        return cls(replace(pores, phases=named, names_every_value=True), options, law, fields, resolution)

    def through(self, source: ImageSource) -> ImageStiffness:
        return self._solved(*self._read(source, 0))

    def published(
        self, source: ImageSource, folder: Folder, publish: Callable[[ImageStiffness, Draft], None]
    ) -> ImageStiffness:
        image, reading = self._read(source, _PUBLISHED_BYTES)
        solved = {
            "specimen": image.digest(range(len(self.solid.phases))),
            "phases": self.solid.phases,
            "boundary": self.solid.boundary,
        }
        destination = Destination(folder, "stiffness", solved)
        return destination.produce(lambda: self._solved(image, reading), publish)

    def _read(self, source: ImageSource, further_bytes: int) -> tuple[VoxelImage, ScanReading]:
        def needed(shape: Sequence[int], voxel: Sequence[float], solid: np.ndarray | bool = False) -> int:
            return least_bytes(shape, voxel, solid, self.fields) + prod(shape) * further_bytes

        image, reading = read_image(source, self.choice, self.options, needed)
        if image.mask is not None:
            image = image.part(inscribed_box(image.mask)).cropped()
            note = f"Walls carry the load, so a box of {product(image.shape)} within the specimen was solved."
            reading = replace(reading, notes=(*reading.notes, note))
        solid = np.array([phase.E > 0 for phase in self.solid.phases])[image.labels]
        job = f"the stiffness of this image of {product(image.shape)}"
        require_memory(needed(image.shape, image.edges, solid), job, "take a part with --crop, or use a larger machine")
        return image, reading

    def _solved(self, image: VoxelImage, reading: ScanReading) -> ImageStiffness:
        result = self.solid.solve_for_moduli(image, self.fields, usable_memory())
        limit = extrapolate(probes.of_solid(self.solid), image, result.stiffness.diagonal(), self.resolution)
        return ImageStiffness(**vars(result), reading=reading, extrapolated=limit)
