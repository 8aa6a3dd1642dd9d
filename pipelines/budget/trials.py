"""The extra solves as an experiment for the runner: a case for each trial, and a realisation for each repeat."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scalebridge.configs.base import Study
from scalebridge.configs.concrete import Mesh
from scalebridge.ensemble.errors import memory_errors
from scalebridge.ensemble.experiment import Arrays, Layout, Solve
from scalebridge.errors import InputError
from scalebridge.geometry.image import VoxelImage
from scalebridge.pipelines.budget.plan import Plan, Specimens, Trial
from scalebridge.pipelines.experiment import StudyExperiment
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.physics.base import Physics, in_batches, one_by_one
from scalebridge.solvers.errors import NotConvergedError
from scalebridge.surrogates.tensors import mean_tensor

_MOST_TOGETHER, _PARTS_OF_A_CHUNK = 8, 16
_ALIKE_IN_ALL_CASES = ("uniform", "typical", "lower", "upper")


@dataclass(frozen=True)
class TrialExperiment:
    """An output has a row for each of the study's cases: the mean over some specimens, or NaN if one failed."""

    study: StudyExperiment
    trials: Sequence[Trial]
    together: int
    """How many specimens that is."""
    layout: Layout

    @classmethod
    def of(cls, study: StudyExperiment, plan: Plan, scan_bytes: int) -> TrialExperiment:
        own, trials, cases = study.layout, plan.trials, {"study_case": study.layout.cases}
        outputs = {
            name: replace(output, dimensions=cases | dict(output.dimensions), partial=True)
            for name, output in own.outputs.items()
            if not (output.is_field or output.is_note)
        }
        needed = scan_bytes + int(plan.growth * (own.worker_bytes - scan_bytes))
        names = [_in_words(trial, study.study) for trial in trials]
        layout = Layout(outputs, 1, "trial", {"trial": names}, needed, uneven=True, threaded=own.threaded)
        return cls(study, trials, int(np.clip(own.chunk // _PARTS_OF_A_CHUNK, 1, _MOST_TOGETHER)), layout)

    def prepare(self) -> Solve:
        own = self.study.microstructure(self.study.study)

        @memory_errors()
        def solve(trial: int, repeats: Sequence[int]) -> Arrays:
            return one_by_one(lambda repeat: self._means(self.trials[trial], repeat, own))(repeats)

        return solve

    def _means(self, trial: Trial, repeat: int, own: Microstructure) -> Arrays:
        study = _reseeded(trial.study, repeat) if trial.reseeded else trial.study
        # A scan is not read again.
        microstructure = own if getattr(study, "image", None) else self.study.microstructure(study)
        solve = _solve_for(trial.specimens, self.study.physics(study, microstructure))
        means = {name: np.full(output.shape, np.nan) for name, output in self.layout.outputs.items()}
        # Most of the scatter between a few specimens is in direction.
        isotropic_in = len(microstructure.largest) * microstructure.is_isotropic
        is_shared = trial.specimens in _ALIKE_IN_ALL_CASES
        numbers = (
            [repeat]
            if is_shared or trial.specimens == "part"
            else range(repeat * self.together, (repeat + 1) * self.together)
        )
        for case in range(1 if is_shared else self.study.layout.cases):
            with suppress(InputError, NotConvergedError):
                found = solve([each for n in numbers for each in _drawn(microstructure, trial.specimens, case, n)])
                for name, values in means.items():
                    values[slice(None) if is_shared else case] = mean_tensor(found[name], isotropic_in)
        return means


def _in_words(trial: Trial, study: Study) -> str:
    own = study.model_copy(update={"uncertain": {}}).settings()
    changes = [f"{key}={value}" for key, value in trial.study.settings().items() if own.get(key) != value]
    return ", ".join([f"{trial.specimens} specimens", *changes, *["another mesh seed"] * trial.reseeded])


class _RoughMesh(Mesh):
    """The first attempt at a mesh is usually this close, and its nodes are then within 2 % of their spacing."""

    count_tolerance = 0.05


def _reseeded(study: Study, repeat: int) -> Study:
    mesh = dict(study)["lattice"]
    return study.model_copy(
        update={"lattice": _RoughMesh.model_construct(**dict(mesh) | {"seed": mesh.seed + 1 + repeat})}
    )


def _solve_for(specimens: Specimens, physics: Physics) -> Callable[[Sequence[Any]], Arrays]:
    if specimens in ("lower", "upper"):
        return one_by_one(lambda image: physics.extrapolated(image, specimens))
    solve = physics.prepare()
    return lambda drawn: in_batches(solve, physics.batch, lambda specimen: specimen, drawn)


def _drawn(microstructure: Microstructure, specimens: Specimens, case: int, number: int) -> Sequence[Any]:
    if specimens == "own":
        return [microstructure.draw(case, microstructure.spread(number))]
    if specimens == "uniform":
        return [VoxelImage(np.zeros((1, 1, 1), np.uint8))]
    if specimens == "small":
        return microstructure.two_sizes(case, number).small
    if specimens == "part":
        small = microstructure.two_sizes(case, number).small
        return [small[(3 * number) % len(small)]]
    widest = int(np.argmax(microstructure.labels)) if specimens != "large" else case
    return [microstructure.two_sizes(widest, number).large]
