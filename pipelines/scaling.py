"""Strong and weak scaling of a study, and a projection of the runner's limit to large clusters."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from scalebridge.cluster.runtime import already_connected, cluster_address, cluster_cores, ray_runtime
from scalebridge.configs.base import Study, StudyError
from scalebridge.ensemble.experiment import Layout, Output, Solve
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.locations import open_folder
from scalebridge.ensemble.resources import usable_cores
from scalebridge.ensemble.runner import RunRecord
from scalebridge.ensemble.schema import chunk_rows
from scalebridge.ensemble.store import EnsembleStore
from scalebridge.pipelines.cases import Cases
from scalebridge.pipelines.runs import claimed_run
from scalebridge.pipelines.upscale import upscale
from scalebridge.pipelines.workers import RunOptions

PROJECTED_CORES = (1_000, 10_000)
PROJECTED_SECONDS = 600
_TRIVIAL_TASKS = 1000
_SCRATCH = ".scalebridge-runs"


@dataclass(frozen=True)
class Timing:
    """Seconds. Solve and write are means over the workers; `other` is the rest of the working time."""

    mode: str
    workers: int
    realisations: int
    startup: float
    solve: float
    write: float
    other: float
    fit: float
    efficiency: float
    """Realisations a second and worker, start-up and fit apart, over those of the smallest run."""


@dataclass(frozen=True)
class Projection:
    """Not a measurement: a study that would keep this many cores busy for ten minutes, from the costs of a task."""

    cores: int
    tasks: int
    dispatch_seconds: float
    gather_seconds: float
    efficiency: float


@dataclass(frozen=True)
class Scaling:
    timings: list[Timing]
    dispatch_ms: float
    """Processor time of the driver for one task."""
    gather_ms: float
    """Time to read and verify one chunk before the fit."""
    projections: list[Projection]

    def summary(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Trivial:
    """Costs nothing, so that all that is timed is the runner and the store."""

    layout = Layout({"value": Output({}, "1", "the realisation's number")}, chunk=1000)

    def prepare(self) -> Solve:
        return lambda case, realisations: {"value": np.asarray(realisations, dtype=float)}


def scaling(study: Study, folder: Folder, counts: Sequence[int], repeats: int, options: RunOptions) -> Scaling:
    """Each size runs `repeats` times, in turn with the others, and its fastest run counts."""
    study, layout = study.model_copy(update={"budget": 0}), Cases.of(study).experiment.layout
    counts = sorted(set(counts)) or _doublings(options.address)
    if min(counts[0], repeats) < 1:
        raise StudyError("worker counts and repeats must be at least 1")
    plan = [("strong", count, study.realisations) for count in counts]
    plan += [("weak", count, max(study.realisations * count // counts[-1], 1)) for count in counts]
    results: dict[tuple[int, int], list[tuple[RunRecord, float]]] = {(workers, size): [] for _, workers, size in plan}
    timings: list[Timing] = []
    with folder.claim():
        try:
            # Loading and compiling belong to no one run.
            _run(study.model_copy(update={"workers": 0, "realisations": min(study.realisations, 64)}), folder, options)
            for workers, realisations in list(results) * repeats:
                sized = study.model_copy(update={"workers": workers, "realisations": realisations, "precision": None})
                results[workers, realisations].append(_run(sized, folder, options))
            for mode, workers, realisations in plan:
                run, fit = min(results[workers, realisations], key=lambda each: each[0].working_seconds)
                rate = realisations / (workers * run.working_seconds)
                if workers == counts[0]:
                    base = rate
                solve, write = run.solve_seconds / workers, run.write_seconds / workers
                other = run.working_seconds - solve - write
                timings.append(
                    Timing(mode, workers, realisations, run.startup_seconds, solve, write, other, fit, rate / base)
                )
            dispatch, gather = _cost_of_a_task(folder, counts[-1], options)
        finally:
            folder.remove(_SCRATCH)
    last = timings[len(counts) - 1]
    seconds = (last.solve + last.write) * last.workers / last.realisations
    projections = [_project(layout, cores, seconds, dispatch, gather) for cores in PROJECTED_CORES]
    return Scaling(timings, 1e3 * dispatch, 1e3 * gather, projections)


def _doublings(address: str | None) -> list[int]:
    cores = usable_cores()
    if (address := cluster_address(address)) or already_connected():
        with ray_runtime(address, 1):
            cores = max(cluster_cores(), 1)
    return sorted({cores, *(2**power for power in range(cores.bit_length()))})


def _scratch(folder: Folder) -> Folder:
    folder.remove(_SCRATCH)
    return open_folder(f"{folder}/{_SCRATCH}")


def _run(study: Study, folder: Folder, options: RunOptions) -> tuple[RunRecord, float]:
    result = upscale(study, _scratch(folder), options, None)
    return result.run, result.fit_seconds


def _cost_of_a_task(folder: Folder, workers: int, options: RunOptions) -> tuple[float, float]:
    study, scratch = Study(kind="trivial", realisations=_TRIVIAL_TASKS, chunk=1, workers=workers), _scratch(folder)
    clock: list[float] = []
    with claimed_run(
        study, Trivial(), scratch, RunOptions(options.address, progress=lambda *_: clock.append(time.process_time()))
    ) as run:
        run.fill(_TRIVIAL_TASKS)
    started = time.perf_counter()
    EnsembleStore(scratch).gather(0, _TRIVIAL_TASKS, ["value"])
    return (clock[-1] - clock[1]) / (_TRIVIAL_TASKS - 1), (time.perf_counter() - started) / _TRIVIAL_TASKS


def _project(layout: Layout, cores: int, seconds: float, dispatch: float, gather: float) -> Projection:
    """`seconds` is the cost of one realisation of every case. Dispatch overlaps the solves; gathering follows them."""
    realisations = max(round(cores * PROJECTED_SECONDS / seconds), 1)
    rows = chunk_rows(layout, realisations, cores)
    tasks = layout.cases * -(-realisations // rows)
    working = max(-(-tasks // cores) * rows * seconds / layout.cases, tasks * dispatch)
    return Projection(cores, tasks, tasks * dispatch, tasks * gather, PROJECTED_SECONDS / (working + tasks * gather))
