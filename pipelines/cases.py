"""The cases of a run: a study's own, or those of each combination of its swept values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from scalebridge.configs.base import Study, StudyError
from scalebridge.configs.varying import MOST_CASES, in_words, points_of
from scalebridge.ensemble.experiment import Experiment, Layout, Solve
from scalebridge.errors import InputError
from scalebridge.pipelines.case import Label
from scalebridge.pipelines.coarse.users import UsersModel
from scalebridge.pipelines.experiment import StudyExperiment
from scalebridge.pipelines.kinds import Composition, compose

SWEEP_DIMENSION = "case"


class RunCase(NamedTuple):
    composition: Composition
    own: int
    """Its number among the composition's cases."""
    stored: int
    """Its number in the store."""
    label: Label
    swept: dict[str, Any]


@dataclass(frozen=True)
class Cases:
    study: Study
    listed: list[RunCase]
    dimension: str | None
    experiment: Experiment
    scan: str | None = None

    @classmethod
    def of(cls, study: Study, stored: Sequence[str] = ()) -> Cases:
        """A sweep's store keeps the cases that it has `stored`, in their places, and gains the new ones."""
        if study.sweep:
            return _of_sweep(study, stored)
        composition = compose(study)
        source = composition.microstructure
        labels: Sequence[Label] = source.labels if source.case_dimension else [None]
        listed = [RunCase(composition, number, number, label, {}) for number, label in enumerate(labels)]
        # The scan as read at the means does not stand for one that each realisation reads in its own way.
        scan = None if any(key.startswith("image.") for key in study.uncertain) else source.digest()
        return cls(study, listed, source.case_dimension, composition.experiment, scan)

    @property
    def has_users_model(self) -> bool:
        return isinstance(self.listed[0].composition.coarse, UsersModel)

    def close(self) -> None:
        """End the processes of a user's coarse model."""
        for case in self.listed:
            if isinstance(case.composition.coarse, UsersModel):
                case.composition.coarse.close()


@dataclass(frozen=True)
class SweepExperiment:
    parts: dict[int, tuple[StudyExperiment, int]]
    """For each case of the store that is to be solved, its study and its number there."""
    layout: Layout

    def prepare(self) -> Solve:
        prepared = lru_cache(maxsize=1)(lambda case: self.parts[case][0].prepare())
        prepared(next(iter(self.parts)))
        return lambda case, realisations: prepared(case)(self.parts[case][1], realisations)


def stored_name(swept: Mapping[str, Any]) -> str:
    """Whatever the order of the keys."""
    return in_words(dict(sorted(swept.items())))


def _of_sweep(study: Study, stored: Sequence[str]) -> Cases:
    names, listed = list(stored), []
    for values, point in points_of(study):
        try:
            composition = compose(point)
        except InputError as error:
            raise StudyError(f"with {in_words(values)}: {error}") from error
        source = composition.microstructure
        for own in range(composition.experiment.layout.cases):
            swept = values | ({str(source.case_dimension): source.labels[own]} if len(source.labels) > 1 else {})
            name = stored_name(swept)
            names += [name] * (name not in names)
            listed.append(RunCase(composition, own, names.index(name), in_words(swept), swept))
        if len(listed) > MOST_CASES:
            raise StudyError(f"with the study's own cases, this sweep is over the limit of {MOST_CASES}")
    keys, dimension = {key for case in listed for key in case.swept}, SWEEP_DIMENSION
    if len(keys) == 1 and all(isinstance(value, int | float | str) for case in listed for value in case.swept.values()):
        (dimension,) = keys
        listed = [case._replace(label=case.swept[dimension]) for case in listed]
    parts = {case.stored: (case.composition.experiment, case.own) for case in listed}
    return Cases(study, listed, dimension, SweepExperiment(parts, _joint_layout(listed, names)))


def _joint_layout(cases: Sequence[RunCase], names: Sequence[str]) -> Layout:
    layouts = [case.composition.experiment.layout for case in cases]

    def arrays(layout: Layout) -> dict[str, Any]:
        axes = {name: labels for name, labels in layout.coordinates.items() if name != layout.case_dimension}
        return {"coordinates": axes} | {name: each.dimensions for name, each in layout.outputs.items()}

    first = arrays(layouts[0])
    for case, own in zip(cases, map(arrays, layouts), strict=True):
        if differing := {name for name in first | own if first.get(name) != own.get(name)}:
            remedy = "set fields=false" if differing <= {"geometry", "flux"} else "make a run for each"
            raise StudyError(f"the cases {cases[0].label} and {case.label} have results of different shapes: {remedy}")
    return replace(
        layouts[0],
        chunk=min(each.chunk for each in layouts),
        case_dimension=SWEEP_DIMENSION,
        coordinates={SWEEP_DIMENSION: names, **first["coordinates"]},
        worker_bytes=max(each.worker_bytes for each in layouts),
        threaded=all(each.threaded for each in layouts),
        wanted=tuple(case.stored for case in cases),
    )
