"""The solves of one scan as an experiment for the runner, with a realisation for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from scalebridge.ensemble.errors import memory_errors
from scalebridge.ensemble.experiment import Layout, Output, Solve
from scalebridge.geometry.image import VoxelImage
from scalebridge.pipelines.characterise.request import Property, Request
from scalebridge.pipelines.characterise.survey import Survey, divided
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


def tasks_of(name: Property, image: VoxelImage, survey: Survey, by_threshold: bool) -> list[Task]:
    """Of a quarter's edge, only some of the blocks are solved."""
    tasks, greys = [Task(name)], survey.greys
    if by_threshold and greys and len(set(greys.porosities)) > 1:
        tasks += [Task(name, way * greys.step) for way in (-1, 1)]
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
    worker_bytes: int
    threads: int = 1

    @property
    def layout(self) -> Layout:
        return Layout(_OUTPUTS, 1, coordinates={"quantity": ALONG}, worker_bytes=self.worker_bytes, uneven=True)

    def prepare(self) -> Solve:
        @lru_cache(maxsize=1)
        def read(name: Property, moved: float) -> tuple[VoxelImage, ScanReading]:
            request = self.request.with_threshold_moved(moved) if moved else self.request
            return request.commands(1)[name].read(self.source)

        @lru_cache(maxsize=1)
        def parts(name: Property, divisor: int) -> list[VoxelImage]:
            return divided(read(name, 0.0)[0], divisor)

        @memory_errors()
        def measure(number: int) -> Values:
            (name, moved, divisor, block), request = self.tasks[number], self.request
            image, reading = read(name, moved)
            if divisor > 1:
                axes = request.axes or image.prismatic_axes()
                image, reading = parts(name, divisor)[block], replace(reading, masked=False)
                request = replace(request.for_blocks(), axes=axes)
            elif moved:
                request = request.with_threshold_moved(moved)
            return _as_row(request.commands(self.threads)[name].solved(image, reading))

        return lambda case, numbers: one_by_one(measure)(numbers)


def _as_row(result: Any) -> Values:
    tensor, along = np.full((2, 6, 6), np.nan)
    own = result.stiffness if isinstance(result, ImageStiffness) else result.k
    count = len(own)
    tensor[:count, :count], along[2, :count] = own, result.error
    if not isinstance(result, ImageStiffness):
        along[:2, :count] = result.connected_porosity, result.tortuosity
    if limit := result.extrapolated:
        along[3:, :count] = limit.value, limit.lower, limit.upper
    return {"tensor": tensor, "along": along}
