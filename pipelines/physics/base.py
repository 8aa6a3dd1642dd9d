"""What every physics offers."""

from collections.abc import Callable, Mapping, Sequence
from itertools import batched
from math import prod
from typing import Any, NamedTuple

import numpy as np

from scalebridge.ensemble.experiment import Arrays, Output
from scalebridge.geometry.image import VoxelImage, Voxelisable
from scalebridge.pipelines.findings import Picture, Remarks
from scalebridge.solvers.errors import ProblemError
from scalebridge.solvers.voxel.resolution.limit import extrapolate
from scalebridge.solvers.voxel.resolution.probes import Probe
from scalebridge.surrogates.tensors import with_diagonal

Values = Mapping[str, np.ndarray | float]
Solve = Callable[[Sequence[Any]], Arrays]

_VOXELS_IN_A_CHUNK = 2**19
_LARGEST_CHUNK = 128
_FEWEST_VOXELS_FOR_THREADS = 2**12
_LARGEST_PICTURE = 512


class Varied(NamedTuple):
    """A specimen, with the study that holds its own draws of the uncertain inputs."""

    study: Any
    specimen: Any


class Physics:
    """Made from a study and its microstructure, on the driver and again on each worker.

    A new one sets `outputs` and defines `measure`; or `prepare`, if it has a set-up or solves batches.
    """

    outputs: Mapping[str, Output]
    coordinates: Mapping[str, Sequence[str] | Sequence[float]] = {}
    batch = 1
    """Specimens that are solved together."""
    chunk = 1
    """Specimens that are worth one task: from a fraction of a second to a few seconds of work."""
    worker_bytes = 0
    seconds = 0.0
    """A guess for one specimen. Worth giving if `prepare` is slow."""
    threaded = False
    """Whether two threads may solve side by side, each with a physics of its own, and so spare a short job Ray."""
    time_limit = 0.0
    singly = False
    isolated = False
    """These three are for code that is not ours; see `Layout`."""
    probe: Probe | None = None
    """Of the first output's diagonal, if the resolution of a scan can be judged for it."""

    def measure(self, specimen: Any) -> Values:
        raise NotImplementedError

    def prepare(self) -> Solve:
        """Do what all specimens share, once a worker."""
        return one_by_one(self.measure)

    def prepare_varied(self, make: Callable[[Any], Physics]) -> Solve:
        """For `Varied` specimens, whose physics is made from their study. Worth defining if a set-up takes long."""
        return lambda varied: in_batches(
            lambda own: make(own[0].study).prepare()([own[0].specimen]), 1, Varied._make, varied
        )

    def extrapolated(self, image: VoxelImage, end: str) -> Values:
        """Like `measure`, for the shape that the voxels show, at the `lower` or `upper` end of its interval."""
        values, name = self.measure(image), next(iter(self.outputs))
        tensor = np.asarray(values[name])
        diagonal = tensor.diagonal() if tensor.ndim == 2 else tensor
        limit = self.probe and extrapolate(self.probe, image, diagonal, "quick")
        if not limit or limit.too_coarse.any():
            raise ProblemError("the error of this image's resolution cannot be told")
        return {**values, name: with_diagonal(tensor, getattr(limit, end))}

    def check(self) -> None:
        """Refuse, before any long work, what cannot be solved."""

    def remarks(self, outputs: Arrays) -> Remarks:
        return Remarks()

    def picture(self, specimen: Any, which: str) -> Picture | None:
        return None


def one_by_one(measure: Callable[[Any], Values]) -> Solve:
    def solve(specimens: Sequence[Any]) -> Arrays:
        rows = [measure(specimen) for specimen in specimens]
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    return solve


def in_batches(solve: Solve, size: int, draw: Callable[[Any], Any], numbers: Sequence[Any]) -> Arrays:
    parts = [solve([draw(each) for each in batch]) for batch in batched(numbers, size, strict=False)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def pays_threads(shape: tuple[int, ...]) -> bool:
    """A smaller specimen is mostly Python, for which two threads only get in each other's way."""
    return prod(shape) >= _FEWEST_VOXELS_FOR_THREADS


def voxel_chunk(shape: tuple[int, ...]) -> int:
    return max(min(_VOXELS_IN_A_CHUNK // prod(shape), _LARGEST_CHUNK), 1)


def voxel_picture(specimen: Voxelisable, which: str, label: str, properties: Sequence[float]) -> Picture:
    """Each phase in the colour of its property."""
    labels = specimen.voxels().labels
    section = labels if labels.ndim == 2 else labels[len(labels) // 2]
    step = -(-max(section.shape) // _LARGEST_PICTURE)
    caption = which.capitalize() if labels.ndim == 2 else f"The middle slice of {which}"
    return Picture(caption, label, np.array(properties)[section[::step, ::step]])
