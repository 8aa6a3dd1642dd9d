"""Windows of a scan, at random places."""

import re
from collections.abc import Sequence
from math import prod
from typing import NamedTuple, Self, cast

import numpy as np

from scalebridge.configs.base import Image, StudyError
from scalebridge.configs.concrete import PhaseImage
from scalebridge.configs.porous import Scan
from scalebridge.ensemble.experiment import realisation_rng
from scalebridge.geometry.image import MOST_EXTRA_VOXELS, VoxelImage
from scalebridge.geometry.windows import (
    blocks,
    cube_shape,
    graded_sizes,
    has_open_window,
    mean_overlap,
    random_window,
    window_shape,
)
from scalebridge.pipelines.findings import Remarks
from scalebridge.pipelines.microstructures.base import Microstructure, SourceScatter, TwoSizes
from scalebridge.pipelines.scans import READING_BYTES, read_image
from scalebridge.readers.errors import ReadError
from scalebridge.readers.scans import ImageOptions
from scalebridge.readers.segmentation import PhaseChoice, properties_of
from scalebridge.surrogates.representative import scatter_of_the_whole

_FEW_INDEPENDENT, _MOST_OVERLAP = 30, 0.5


class _Material(NamedTuple):
    voxels: VoxelImage
    said: list[str]
    """How it was read."""
    properties: tuple[float, ...]


class Windows(Microstructure):
    case_dimension = "window"

    def __init__(self, scan: _Material, shapes: dict[int, tuple[int, ...]], seed: int, streams: Sequence[int]) -> None:
        """Each size has its shape, and draws from its own one of the `streams`."""
        self._scan, self._said, self._properties = scan
        self._seed, self._streams, self._fits_mask = seed, streams, dict[tuple[int, ...], bool]()
        self.labels, self._shapes, self.voxel = list(shapes), list(shapes.values()), scan.voxels.edges
        self.largest, self.worker_bytes = max(self._shapes, key=prod), READING_BYTES * scan.voxels.labels.size

    @classmethod
    def graded(cls, image: Scan, sizes: Sequence[int], seed: int, need_solid: bool) -> Self:
        scan = _read(
            image,
            PhaseChoice(
                image.pore, image.below, image.above, image.own_phases, names_every_value=image.needs_every_phase
            ),
        )
        sizes = _with_solid(scan.voxels, sizes) if need_solid else sizes or graded_sizes(scan.voxels.shape)
        shapes = {size: window_shape(scan.voxels.shape, size) for size in sizes}
        return cls(scan, shapes, seed, streams=list(shapes))

    @classmethod
    def cubes(cls, image: PhaseImage, seed: int) -> Self:
        choice = PhaseChoice(image.inclusion, image.below, image.above, image.phases, subject="inclusion")
        read = _read(image, choice)
        scan = read.voxels
        size = image.window or max(int(min(np.multiply(scan.shape, scan.edges)) / min(scan.edges) / 2 + 1e-6), 1)
        shape = cube_shape(scan.edges, size)
        if len(scan.shape) != 3 or any(np.greater(shape, scan.shape)):
            raise StudyError(f"the specimens need a 3-D image that holds a cube of {size} voxels, not {scan.shape}")
        return cls(read, {size: shape}, seed, streams=[0])

    def draw(self, case: int, realisation: int) -> VoxelImage:
        return random_window(
            self._scan, self._shapes[case], realisation_rng(self._seed, realisation, self._streams[case])
        )

    def can_double(self, case: int) -> bool:
        doubled = self._doubled(case)
        if prod(doubled) > MOST_EXTRA_VOXELS or any(np.greater(doubled, self._scan.shape)):
            return False
        if doubled not in self._fits_mask:
            mask = self._scan.mask
            self._fits_mask[doubled] = mask is None or has_open_window(VoxelImage.binary(mask), doubled)
        return self._fits_mask[doubled]

    def _doubled(self, case: int) -> tuple[int, ...]:
        """A window that goes through all of a thin stack's slices stays so."""
        shape = self._shapes[case]
        return tuple(
            own if own == whole < max(shape) else 2 * own for own, whole in zip(shape, self._scan.shape, strict=True)
        )

    def _sizes(self, case: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        own, doubled = self._shapes[case], self._doubled(case)
        if self.can_double(case):
            return own, doubled
        parts = np.where(np.greater(own, 1), np.floor_divide(doubled, own), 1)
        return tuple((own // parts).tolist()), tuple((own // parts * parts).tolist())

    def two_sizes(self, case: int, number: int) -> TwoSizes:
        small, large = self._sizes(case)
        window = random_window(self._scan, large, realisation_rng(self._seed, number, max(large)))
        return TwoSizes(blocks(window, small), window)

    def scatter_of_source(self, case: int) -> SourceScatter:
        shape = self._shapes[case]
        if self.can_double(case) or mean_overlap(self._scan.shape, shape) <= _MOST_OVERLAP:
            return SourceScatter(of_specimens=self._scatter_over(shape))
        return SourceScatter(of_parts=self._scatter_over(self._sizes(case)[0]))

    def _scatter_over(self, shape: tuple[int, ...]) -> float:
        return scatter_of_the_whole(self._scan.count / prod(shape), min(mean_overlap(self._scan.shape, shape), 0.9))

    def _side_by_side(self, case: int) -> int:
        scan = self._scan
        return max(prod(np.floor_divide(scan.shape, self._shapes[case]).tolist()) * scan.count // scan.labels.size, 1)

    def material(self) -> VoxelImage:
        return self._scan

    def digest(self) -> str:
        return self._scan.digest(self._properties)

    def check(self, realisations: int) -> None:
        for case in range(len(self._shapes)):
            self.draw(case, 0)

    def remarks(self, case: int) -> Remarks:
        fitting, notes = self._side_by_side(case), [" ".join(self._said)]
        if fitting < _FEW_INDEPENDENT:
            notes.append(f"Only {fitting} windows fit side by side, so they overlap and understate the spread.")
        return Remarks({"independent_windows": fitting}, tuple(notes))


def _with_solid(scan: VoxelImage, sizes: Sequence[int]) -> Sequence[int]:
    """The default sizes grow until no window is all pore."""
    tried = sizes or graded_sizes(scan.shape, (16, 8, 4, 2))
    open_sizes = [size for size in tried if has_open_window(scan, window_shape(scan.shape, size))]
    if open_sizes and (sizes or len(open_sizes) == len(tried)):
        raise StudyError(
            f"some windows of {max(open_sizes)} hold no solid, so no wall resists the flow there: "
            "set larger windows, or boundary=walled"
        )
    usual = [size for size in sizes or graded_sizes(scan.shape) if size not in open_sizes]
    return usual or tried[-1:]


def _read(image: Image, choice: PhaseChoice) -> _Material:
    options = {name: getattr(image, name) for name in ImageOptions.__optional_keys__}
    try:
        voxels, reading = read_image(image.path, choice, cast(ImageOptions, options), needs_unit=image.needs_unit)
    except ReadError as error:
        # What is an option of a command on one image is a key in a study.
        keys = re.sub(rf"--({'|'.join(type(image).model_fields)})\b", r"image.\1", str(error))
        raise StudyError(re.sub(r"(image\.[a-z]+) (?!or |and |to )", r"\1=", keys)) from error
    chosen = "The phases are" if choice.phases else f"{choice.subject.capitalize()} is"
    return _Material(voxels, [f"{chosen} {reading.phases}.", *reading.lines()], _ranks(choice))


def _ranks(choice: PhaseChoice) -> tuple[float, ...]:
    """Numbers that tell its phases apart, whatever order they were named in."""
    return (0, *choice.phases) if choice.phases and choice.names_every_value else properties_of(choice.phases)
