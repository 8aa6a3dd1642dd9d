"""Who solves a command's chunks: the caller itself, a private Ray on this machine, or a cluster."""

from collections import deque
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from scalebridge.cluster.runtime import already_connected, cluster_address, cluster_cores, ray_runtime
from scalebridge.configs.base import Execution
from scalebridge.ensemble.assistant import Assistants, Chore
from scalebridge.ensemble.experiment import Experiment
from scalebridge.ensemble.forecast import Forecast
from scalebridge.ensemble.locations import open_folder
from scalebridge.ensemble.marks import Task
from scalebridge.ensemble.provenance import build, fingerprint
from scalebridge.ensemble.resources import INTERPRETER_BYTES, require_memory, usable_cores, usable_memory
from scalebridge.ensemble.runner import Progress, RunRecord, in_process, run_ensemble
from scalebridge.ensemble.schema import StoreSettings, prepare_store
from scalebridge.ensemble.store import EnsembleStore
from scalebridge.ensemble.worker import Job, Receipt

_RAY_BYTES = 2**29
# What starting and ending it adds to the wait.
_RAY_SECONDS = 3.0
# Threads take turns at the Python between the kernels.
_MOST_THREADS = 2
# With more workers than this, the driver is kept free to feed them.
_MOST_WITH_THE_DRIVER = 8
# The tasks of a job that needs less memory are short enough to try one.
_SMALL_BYTES = 2**28


@dataclass(frozen=True)
class RunOptions:
    address: str | None = None
    retry_failed: bool = False
    progress: Progress | None = None
    budget_progress: Progress | None = None


class Workers:
    """Ray starts when there is first enough to solve. It and its actors stay until `release`."""

    def __init__(self, execution: Execution, options: RunOptions) -> None:
        self._execution, self._options = execution, options
        self._address = None if execution.workers == 0 else cluster_address(options.address)
        self.on_cluster = bool(self._address) or already_connected()
        self._runtime, self._spare = ExitStack(), list[Any]()
        self.chores: deque[Chore] = deque()
        """For the driver to do whenever others solve. Nothing says that it gets to them."""

    def require_room(self, experiment: Experiment, what: str, remedy: str, beside: bool = False) -> None:
        """A job `beside` the main one takes fewer workers if need be."""
        count = 1 if self.on_cluster or beside else self._execution.workers or 1
        require_memory(count * _bytes_of(experiment), f"{what} with {count} worker{'s' * (count > 1)}", remedy, count)

    def cores(self) -> int:
        """As far as that is known without starting a private Ray."""
        if not self.on_cluster or self._execution.workers is not None:
            return self._execution.workers or 1
        self._connect(1)
        return cluster_cores()

    def fitting(self, experiment: Experiment) -> int:
        """How many solve it side by side on this machine."""
        started = _RAY_BYTES + len(self._spare) * INTERPRETER_BYTES if self._spare else 0
        room = (usable_memory(usable_cores()) + started - _RAY_BYTES) // _bytes_of(experiment)
        wanted = usable_cores() if self._execution.workers is None else self._execution.workers
        return max(min(wanted, room), 1)

    def fill(self, job: Job, realisations: int, progress: Progress | None) -> RunRecord:
        layout = job.experiment.layout
        is_ours_and_small = not (layout.singly or layout.isolated) and layout.worker_bytes < _SMALL_BYTES
        # Nothing watches the driver for a hang.
        is_left_to_us = self._execution.workers is None and not (self.on_cluster or self._execution.hang_after)
        cores, threads = self.fitting(job.experiment), 0
        if is_ours_and_small and is_left_to_us:
            threads = min(cores, _MOST_THREADS) if layout.threaded else 1
        is_alone = self._execution.workers == 0 or threads == cores == 1
        pool = in_process if is_alone else partial(self._shared, threads, cores)
        return run_ensemble(job, realisations, pool, progress, self._options.retry_failed)

    def fill_beside(
        self, job: Job, place: str, identity: dict[str, Any], realisations: int, progress: Progress | None
    ) -> tuple[EnsembleStore, RunRecord]:
        """Into a small store under `place` in the job's folder, which is named after what its solves depend on."""
        identity = identity | {"build": build()}
        folder = open_folder(f"{job.folder}/{place}/{fingerprint(identity)[:12]}")
        store = prepare_store(folder, job.experiment.layout, StoreSettings(identity, {}, realisations, chunk=1))
        return store, self.fill(Job(job.experiment, job.folder, job.driver, folder), realisations, progress)

    def release(self) -> None:
        if self._spare:
            from scalebridge.cluster.pool import dismiss

            dismiss(self._spare)
        self._runtime.close()

    def _connect(self, local_cores: int) -> None:
        self._runtime.enter_context(ray_runtime(self._address, local_cores))

    def _shared(self, threads: int, cores: int, job: Job, tasks: Sequence[Task]) -> Generator[Receipt]:
        """Among so many threads of the caller, for as long as Ray would cost more than its `cores` save."""
        waiting = deque(tasks)
        forecast = Forecast(sum(task.solves for task in tasks), job.experiment.layout.seconds, threads)
        with threadpool_limits(1), Assistants(job, waiting, threads, self.chores) as assistants:
            while threads and forecast.left and not self._spare:
                if waiting and forecast.saved_by(cores) > _RAY_SECONDS:
                    break
                yield (receipt := assistants.receipt())
                forecast.count(receipt)
                if forecast.leaves_python_free:
                    assistants.allow_chores()
            if forecast.left:
                assistants.make_way()
                stay = threads > 0 and cores <= _MOST_WITH_THE_DRIVER
                with closing(self._on_ray(job, waiting, cores - 1 if stay else cores)) as receipts:
                    yield from assistants.beside(receipts, stay)

    def _on_ray(self, job: Job, waiting: deque[Task], fitting: int) -> Generator[Receipt | None]:
        """`fitting` actors have room on this machine."""
        self._connect(self._execution.workers or usable_cores())
        from scalebridge.cluster.pool import ActorPool, dismiss
        from scalebridge.cluster.preflight import check_nodes

        actors = self._execution.workers
        if not self.on_cluster:
            actors = fitting if actors is None or job.beside else actors
            self._spare[:], surplus = self._spare[:actors], self._spare[actors:]
            dismiss(surplus)
        elif not self._spare:
            check_nodes(job.folder, job.driver)
        yield from ActorPool(job, waiting, actors, self._execution.hang_after, self._spare).receipts()


def _bytes_of(experiment: Experiment) -> int:
    layout = experiment.layout
    return INTERPRETER_BYTES + layout.worker_bytes + 4 * layout.row_bytes()
