"""Windows of a scan, at random places."""

from collections.abc import Sequence
from math import prod
from typing import Self

import numpy as np

from scalebridge.configs.base import StudyError
from scalebridge.configs.concrete import PhaseImage
from scalebridge.configs.porous import Scan
from scalebridge.ensemble.experiment import realisation_rng
from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.windows import graded_sizes, random_window, window_shape
from scalebridge.pipelines.findings import Remarks
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.scans import PhaseChoice, read_image

_FEW_INDEPENDENT = 30
_BYTES_PER_VOXEL = 4


class Windows(Microstructure):
    case_dimension = "window"

    def __init__(self, scan: VoxelImage, phases: str, sizes: Sequence[int], seed: int, streams: Sequence[int]) -> None:
        """`phases` says in words which values are which. Each size draws from its own one of the `streams`."""
        self._scan, self._phases, self.labels, self._seed, self._streams = scan, phases, sizes, seed, streams
        self._shapes = [window_shape(scan.shape, size) for size in sizes]
        self.largest, self.worker_bytes = max(self._shapes, key=prod), _BYTES_PER_VOXEL * scan.labels.size

    @classmethod
    def graded(cls, image: Scan, sizes: Sequence[int], seed: int) -> Self:
        scan, pore = read_image(
            image.path, PhaseChoice(image.pore, image.below, image.above, image.own_phases, image.voxel)
        )
        sizes = sizes or graded_sizes(scan.shape)
        return cls(scan, f"Pore is {pore}", sizes, seed, streams=sizes)

    @classmethod
    def cubes(cls, image: PhaseImage, seed: int) -> Self:
        choice = PhaseChoice(image.inclusion, image.below, image.above, image.phases, subject="inclusion")
        scan, chosen = read_image(image.path, choice)
        size = image.window or max(min(scan.shape) // 2, 1)
        if len(scan.shape) != 3 or size > min(scan.shape):
            raise StudyError(f"the specimens need a 3-D image that holds a cube of {size} voxels, not {scan.shape}")
        return cls(scan, f"The {'phases are' if image.phases else 'inclusion is'} {chosen}", [size], seed, streams=[0])

    def draw(self, case: int, realisation: int) -> VoxelImage:
        return random_window(
            self._scan, self._shapes[case], realisation_rng(self._seed, realisation, self._streams[case])
        )

    def phase_shares(self) -> np.ndarray:
        return self._scan.shares()

    def remarks(self, case: int) -> Remarks:
        fitting = self._scan.labels.size // prod(self._shapes[case])
        notes = [f"{self._phases}. Sampling errors refer to this scan, not to the material."]
        if fitting < _FEW_INDEPENDENT:
            notes.append(f"Only {fitting} windows fit side by side, so they overlap and understate the spread.")
        return Remarks({"independent_windows": fitting}, tuple(notes))
