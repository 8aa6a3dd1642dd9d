"""Several scans, one after another on the same workers. What goes wrong with one is recorded, and the rest go on."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from scalebridge.configs.base import Execution
from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.errors import memory_errors
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.provenance import fingerprint
from scalebridge.ensemble.resources import usable_threads
from scalebridge.ensemble.runner import Progress, RunRecord
from scalebridge.ensemble.worker import Job
from scalebridge.errors import InputError, RunFailed
from scalebridge.pipelines.characterise.request import Property, Request
from scalebridge.pipelines.characterise.results import Characterisation, Failure, Scan, Solved
from scalebridge.pipelines.characterise.solves import ScanExperiment, Task, block_tasks, content_of
from scalebridge.pipelines.characterise.survey import Survey, survey
from scalebridge.pipelines.ownership import Destination, Input
from scalebridge.pipelines.scans import READING_BYTES
from scalebridge.pipelines.workers import RunOptions, Workers
from scalebridge.readers.scans import ImageSource

Sources = ImageSource | Sequence[ImageSource] | Mapping[str, ImageSource]
FIGURES = ("slices", "directions", "threshold", "size")
_MOST_SCANS = 200
_NO_UNIT = "Stokes permeability needs the voxel's size with a unit: give it as in --voxel 1.3um."


@dataclass
class _Planned:
    """What is known of a scan before its solves."""

    name: str
    source: ImageSource
    survey: Survey | None = None
    tasks: list[Task] = field(default_factory=list)
    inputs: dict[Property, dict[str, Any]] = field(default_factory=dict)
    contents: dict[tuple[Property, float], str] = field(default_factory=dict)
    worker_bytes: int = 0
    failures: dict[str, Failure] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def recording(self, what: str) -> Iterator[None]:
        try:
            with memory_errors():
                yield
        except (InputError, RunFailed, MemoryError) as error:
            self.failures[what] = Failure(str(error) or "out of memory", isinstance(error, InputError))


def characterise(
    sources: Sources,
    request: Request,
    folder: Folder,
    execution: Execution,
    threads: int | None,
    options: RunOptions,
    publish: Callable[[Characterisation, Draft], None],
) -> Characterisation:
    workers, threads = Workers(execution, options), usable_threads(threads)
    plans = [_planned(name, source, request, folder) for name, source in _named(sources).items()]
    if not any(plan.survey for plan in plans):
        raise InputError("; ".join(plan.failures["scan"].message for plan in plans[:3]))
    inputs = {f"{kind} {fingerprint(own)[:16]}": plan.name for plan in plans for kind, own in plan.inputs.items()}
    figures = [figure_name(place, name) for place in range(len(plans)) for name in FIGURES]
    destination = Destination(folder, "characterise", inputs, figures=figures, changes=partial(_lost, plans))
    destination.require_free()
    total, before, scans, records = sum(len(plan.tasks) for plan in plans), 0, [], []

    def progress(done: int, _: int) -> None:
        if options.progress:
            options.progress(before + done, total)

    with folder.claim() as driver:
        destination.reserve(claimed=True)
        try:
            for plan in plans:
                properties: dict[Property, Solved] = {}
                if plan.tasks:
                    experiment = ScanExperiment(plan.source, request, plan.tasks, plan.contents, plan.worker_bytes)
                    own = 1 if workers.on_cluster else max(threads // workers.fitting(experiment), 1)
                    job = Job(replace(experiment, threads=own), folder, driver)
                    with plan.recording("scan"):
                        properties, record = _solved(plan, request, job, workers, progress)
                        records.append(record)
                before += len(plan.tasks)
                scans.append(Scan(plan.name, plan.survey, properties, plan.failures, tuple(dict.fromkeys(plan.notes))))
        finally:
            workers.release()
        result = Characterisation(scans, sum(each.solved for each in records), sum(each.reused for each in records))
        with destination.drafted(claimed=True) as draft:
            publish(result, draft)
    return result


def figure_name(place: int, figure: str) -> str:
    return f"{place + 1}-{figure}"


def _named(sources: Sources) -> dict[str, ImageSource]:
    """Each file by as little of its path as tells it from the others."""
    listed = [sources] if isinstance(sources, str | os.PathLike | np.ndarray) else sources
    if not 1 <= len(listed) <= _MOST_SCANS:
        raise InputError(f"give 1 to {_MOST_SCANS} scans, not {len(listed)}")
    if isinstance(listed, Mapping):
        return {str(name): _anywhere(source) for name, source in listed.items()}
    found = [_anywhere(each) for each in listed]
    paths = [each.parts for each in found if isinstance(each, Path)]

    def name(place: int, source: ImageSource) -> str:
        if not isinstance(source, Path):
            return f"array {place + 1}"
        ends = (source.parts[-count:] for count in range(1, len(source.parts) + 1))
        return str(Path(*next(end for end in ends if all(p == source.parts or p[-len(end) :] != end for p in paths))))

    return {name(place, source): source for place, source in enumerate(found)}


def _anywhere(source: ImageSource) -> ImageSource:
    """Workers may have another working folder."""
    return Path(source).expanduser().absolute() if isinstance(source, str | os.PathLike) else source


def _planned(name: str, source: ImageSource, request: Request, folder: Folder) -> _Planned:
    plan = _Planned(name, source)
    with plan.recording("scan"):
        plan.survey = survey(source, request)
    if plan.survey is None:
        return plan
    for kind, command in request.commands(1).items():
        if command.needs_unit and not plan.survey.reading.unit:
            plan.notes.append(_NO_UNIT)
            continue
        with plan.recording(kind):
            image, reading = command.read(source)
            solved = dict(
                command.destination(
                    folder, replace(image, unit=image.unit if command.needs_unit else None), reading
                ).input
                or {}
            )
            plan.inputs[kind] = {key: value for key, value in solved.items() if key not in ("voxel", "pore")}
            contents = {0.0: content_of(image)} | _moved(source, request, kind, plan.survey)
            plan.contents |= {(kind, moved): content for moved, content in contents.items()}
            plan.tasks += [Task(kind, moved) for moved in contents] + block_tasks(kind, image)
            needed = command.peak_bytes(image) + READING_BYTES * prod(plan.survey.shape)
            plan.worker_bytes = max(plan.worker_bytes, needed)
            plan.notes += [note for note in reading.notes if note not in plan.survey.reading.notes]
    return plan


def _moved(source: ImageSource, request: Request, kind: Property, survey: Survey) -> dict[float, str]:
    """What is read with the threshold a step to either side, if that changes anything and leaves both phases."""
    greys = survey.greys
    if greys and len(set(greys.porosities)) > 1 and request.commands(1)[kind].choice.is_range:
        moves = {step: request.with_threshold_moved(step).commands(1)[kind] for step in (-greys.step, greys.step)}
        with suppress(InputError):
            return {step: content_of(command.read(source)[0]) for step, command in moves.items()}
    return {}


def _lost(plans: Sequence[_Planned], earlier: Input, now: Input) -> str:
    """The earlier results that these scans and options would not give again."""
    unread = {plan.name for plan in plans if not plan.survey}
    names = dict.fromkeys(name for key, name in earlier.items() if key not in now)
    words = [f"{name} cannot be read now" if name in unread else f"{name} is missing, or has changed" for name in names]
    return "; ".join(words[:3]) + ", or its options have" * bool(names.keys() - unread)


def _solved(
    plan: _Planned, request: Request, job: Job, workers: Workers, progress: Progress
) -> tuple[dict[Property, Solved], RunRecord]:
    assert plan.survey
    identity = {
        "kind": "scan",
        "inputs": plan.inputs,
        "tasks": plan.tasks,
        "contents": list(plan.contents.values()),
        "settings": [request.tolerance, request.resolution],
    }
    store, record = workers.fill_beside(job, "solves", identity, len(plan.tasks), progress)
    rows, failures, properties = store.whole(len(plan.tasks)), store.failures(0, len(plan.tasks)), {}
    for name, own in plan.inputs.items():
        numbers = [number for number, task in enumerate(plan.tasks) if task.property == name]
        if numbers[0] in failures:
            plan.failures[name] = Failure(failures[numbers[0]], False)
            continue
        properties[name] = Solved.of(
            [plan.tasks[number] for number in numbers],
            {key: values[numbers] for key, values in rows.items()},
            len(plan.survey.shape),
            own["boundary"],
            request.resolution,
        )
    return properties, record
