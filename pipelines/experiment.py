"""A microstructure and a physics together, as the experiment that the runner fans out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from scalebridge.configs.base import Study
from scalebridge.configs.varying import with_values
from scalebridge.ensemble.errors import memory_errors
from scalebridge.ensemble.experiment import Arrays, Layout, Solve
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.physics.base import Physics, Varied, in_batches
from scalebridge.pipelines.uncertain import STORED_AS, Uncertain, may_change_physics, may_shape_specimens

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
        solve = self._uncertain(microstructure, physics) if self.study.uncertain else _certain(microstructure, physics)
        return memory_errors()(solve)

    def _uncertain(self, microstructure: Microstructure, physics: Physics) -> Solve:
        """Each realisation has a study of its own, from which only the part that differs is made again."""
        uncertain = Uncertain(self.study)
        reshapes, is_varied = (any(map(each, uncertain.keys)) for each in (may_shape_specimens, may_change_physics))
        solve_batch = (
            physics.prepare_varied(lambda own: self.physics(own, microstructure)) if is_varied else physics.prepare()
        )

        def draw(case: int, realisation: int) -> Any:
            own = with_values(self.study, uncertain.values(realisation))
            specimen = (self.microstructure(own) if reshapes else microstructure).draw(case, realisation)
            return Varied(own, specimen) if is_varied else specimen

        def solve(case: int, realisations: Sequence[int]) -> Arrays:
            drawn = np.array([list(uncertain.values(each).values()) for each in realisations], float)
            return {**in_batches(solve_batch, physics.batch, partial(draw, case), realisations), STORED_AS: drawn}

        return solve


def _certain(microstructure: Microstructure, physics: Physics) -> Solve:
    solve_batch = physics.prepare()
    return lambda case, numbers: in_batches(solve_batch, physics.batch, partial(microstructure.draw, case), numbers)


def layout_of(microstructure: Microstructure, physics: Physics, uncertain: Uncertain) -> Layout:
    cases = {microstructure.case_dimension: microstructure.labels} if microstructure.case_dimension else {}
    return Layout(
        {**physics.outputs, **uncertain.outputs},
        physics.chunk,
        microstructure.case_dimension,
        {**cases, **physics.coordinates, **({"key": uncertain.keys} if uncertain.keys else {})},
        microstructure.worker_bytes + physics.worker_bytes,
        physics.time_limit,
        physics.singly,
        physics.isolated,
        seconds=physics.seconds,
        threaded=physics.threaded,
    )
