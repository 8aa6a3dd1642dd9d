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
from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.windows import cube_shape, graded_sizes, has_open_window, random_window, window_shape
from scalebridge.pipelines.findings import Remarks
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.scans import READING_BYTES, read_image
from scalebridge.readers.errors import ReadError
from scalebridge.readers.scans import ImageOptions
from scalebridge.readers.segmentation import PhaseChoice, properties_of

_FEW_INDEPENDENT = 30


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
        self._seed, self._streams = seed, streams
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

    def material(self) -> VoxelImage:
        return self._scan

    def digest(self) -> str:
        return self._scan.digest(self._properties)

    def check(self, realisations: int) -> None:
        for case in range(len(self._shapes)):
            self.draw(case, 0)

    def remarks(self, case: int) -> Remarks:
        scan = self._scan
        fitting = max(
            prod(np.floor_divide(scan.shape, self._shapes[case]).tolist()) * scan.count // scan.labels.size, 1
        )
        notes = [" ".join([*self._said, "Sampling errors refer to this scan, not to the material."])]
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
