"""A microstructure and a physics together, as the experiment that the runner fans out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from scalebridge.configs.base import Study
from scalebridge.ensemble.errors import memory_errors
from scalebridge.ensemble.experiment import Layout, Solve
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.physics.base import Arrays, Physics, in_batches

MakeMicrostructure = Callable[[Any], Microstructure]
MakePhysics = Callable[[Any, Microstructure], Physics]


@dataclass(frozen=True)
class StudyExperiment:
    """Small enough to send to every worker, which makes the two for itself."""

    study: Study
    microstructure: MakeMicrostructure
    physics: MakePhysics
    layout: Layout

    def prepare(self) -> Solve:
        microstructure = self.microstructure(self.study)
        physics = self.physics(self.study, microstructure)
        solve_batch = physics.prepare()

        @memory_errors()
        def solve(case: int, realisations: Sequence[int]) -> Arrays:
            return in_batches(solve_batch, physics.batch, lambda each: microstructure.draw(case, each), realisations)

        return solve


def layout_of(microstructure: Microstructure, physics: Physics) -> Layout:
    cases = {microstructure.case_dimension: microstructure.labels} if microstructure.case_dimension else {}
    return Layout(
        physics.outputs,
        physics.chunk,
        microstructure.case_dimension,
        {**cases, **physics.coordinates},
        microstructure.worker_bytes + physics.worker_bytes,
        physics.time_limit,
        physics.singly,
        physics.isolated,
    )
