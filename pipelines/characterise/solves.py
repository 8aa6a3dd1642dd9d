"""The solves of one scan as an experiment for the runner, with a realisation for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from scalebridge.ensemble.errors import RefusedError, memory_errors
from scalebridge.ensemble.experiment import Layout, Output, Solve
from scalebridge.geometry.extent import divided
from scalebridge.geometry.image import VoxelImage
from scalebridge.pipelines.characterise.request import Property, Request
from scalebridge.pipelines.physics.base import Values, one_by_one
from scalebridge.pipelines.stiffness import ImageStiffness
from scalebridge.readers.scans import ImageSource, ScanReading

ALONG = ("connected porosity", "tortuosity", "solver error", "extrapolated", "lower", "upper")
_MOST_BLOCKS, _SOLVED_DIVISORS = 16, (2, 4)
_OUTPUTS = {
    "tensor": Output({"row": 6, "column": 6}, "1, m² or MPa", "k in its first rows, or the stiffness", partial=True),
    "along": Output({"quantity": len(ALONG), "row": 6}, "", "for each entry of its diagonal", partial=True),
}


class Task(NamedTuple):
    property: Property
    moved: float = 0.0
    """The threshold, towards more pore."""
    divisor: int = 1
    block: int = 0


def content_of(image: VoxelImage) -> str:
    return image.digest(range(256))


def block_tasks(name: Property, image: VoxelImage) -> list[Task]:
    """Of a quarter's edge, only some of the blocks are solved."""
    tasks = []
    for divisor in _SOLVED_DIVISORS:
        count = len(divided(image, divisor))
        chosen = np.sort(np.random.default_rng(0).permutation(count)[:_MOST_BLOCKS]).tolist()
        tasks += [Task(name, 0.0, divisor, block) for block in chosen if count > 1]
    return tasks


@dataclass(frozen=True, eq=False)
class ScanExperiment:
    source: ImageSource
    request: Request
    tasks: Sequence[Task]
    contents: Mapping[tuple[Property, float], str]
    """What was read for each property and move of the threshold, when the tasks were planned."""
    worker_bytes: int
    threads: int = 1

    @property
    def layout(self) -> Layout:
        return Layout(_OUTPUTS, 1, coordinates={"quantity": ALONG}, worker_bytes=self.worker_bytes, uneven=True)

    def prepare(self) -> Solve:
        @lru_cache(maxsize=1)
        def read(name: Property, moved: float) -> tuple[VoxelImage, ScanReading]:
            image, reading = self.request.with_threshold_moved(moved).commands(1)[name].read(self.source)
            if content_of(image) != self.contents[name, moved]:
                raise RefusedError("it has changed since the command started: repeat the command")
            return image, reading

        @lru_cache(maxsize=1)
        def parts(name: Property, divisor: int) -> list[VoxelImage]:
            return divided(read(name, 0.0)[0], divisor)

        @memory_errors()
        def measure(number: int) -> Values:
            name, moved, divisor, block = self.tasks[number]
            request = self.request.with_threshold_moved(moved)
            image, reading = read(name, moved)
            if divisor > 1:
                axes = request.axes or image.prismatic_axes()
                image, reading = parts(name, divisor)[block], replace(reading, masked=False)
                request = replace(request.for_blocks(), axes=axes)
                if name == "stokes" and image.labels.all():
                    return {"tensor": np.diag(np.full(6, np.inf)), "along": np.full((6, 6), np.nan)}
            return _as_row(request.commands(self.threads)[name].solved(image, reading))

        return lambda case, numbers: one_by_one(measure)(numbers)


def _as_row(result: Any) -> Values:
    tensor, along = np.full((2, 6, 6), np.nan)
    own = result.stiffness if isinstance(result, ImageStiffness) else result.k
    found = {"solver error": result.error}
    if not isinstance(result, ImageStiffness):
        found |= {"connected porosity": result.connected_porosity, "tortuosity": result.tortuosity}
    if limit := result.extrapolated:
        found |= {"extrapolated": limit.value, "lower": limit.lower, "upper": limit.upper}
    tensor[: len(own), : len(own)] = own
    for name, values in found.items():
        along[ALONG.index(name), : len(own)] = values
    return {"tensor": tensor, "along": along}
