"""Who solves a command's chunks: the caller itself, a private Ray on this machine, or a cluster."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial
from statistics import fmean
from typing import Any

from threadpoolctl import threadpool_limits

from scalebridge.cluster.runtime import already_connected, cluster_address, cluster_cores, ray_runtime
from scalebridge.configs.base import Execution
from scalebridge.ensemble.assistant import Assistant, Chore
from scalebridge.ensemble.experiment import Experiment
from scalebridge.ensemble.locations import open_folder
from scalebridge.ensemble.marks import Task
from scalebridge.ensemble.provenance import build, fingerprint
from scalebridge.ensemble.resources import INTERPRETER_BYTES, require_memory, usable_cores, usable_memory
from scalebridge.ensemble.runner import Progress, RunRecord, in_process, run_ensemble
from scalebridge.ensemble.schema import StoreSettings, prepare_store
from scalebridge.ensemble.store import EnsembleStore
from scalebridge.ensemble.worker import ChunkWorker, Job, Receipt

_RAY_BYTES = 2**29
# A first actor is ready in about three seconds, so less work than this ends sooner without one.
_RAY_SECONDS = 4.0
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
        pool = self._here_at_first if is_ours_and_small and is_left_to_us else self._on_ray
        pool = in_process if self._execution.workers == 0 else pool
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

    def _here_at_first(self, job: Job, tasks: Sequence[Task]) -> Generator[Receipt, None, None]:
        """In the caller, alone for as long as Ray would cost more than it saves."""
        waiting, paces, alone = deque(tasks), list[float](), self.fitting(job.experiment) == 1
        left, own = sum(task.solves for task in tasks), cache(partial(ChunkWorker, job))
        with threadpool_limits(1):
            while waiting:
                # The first task also loads the kernels.
                pace = fmean(paces[1:] or [job.experiment.layout.seconds])
                if not alone and (self._spare or left * pace > _RAY_SECONDS):
                    yield from self._on_ray(job, waiting, own)
                    return
                yield (receipt := own().run_now(waiting.popleft()))
                left -= receipt.task.solves
                paces.append(receipt.solve_seconds / receipt.task.solves)

    def _on_ray(
        self, job: Job, tasks: Sequence[Task], own: Callable[[], ChunkWorker] | None = None
    ) -> Generator[Receipt, None, None]:
        count, waiting = self._execution.workers, deque(tasks)
        if not self.on_cluster and (count is None or job.beside):
            count = self.fitting(job.experiment)
        stays = own is not None and 1 < (count or 0) <= _MOST_WITH_THE_DRIVER
        with threadpool_limits(1), Assistant(waiting, own, stays, self.chores) as assistant:
            self._connect(self._execution.workers or usable_cores())
            from scalebridge.cluster.pool import ActorPool, dismiss
            from scalebridge.cluster.preflight import check_nodes

            actors = count and count - stays
            if not self.on_cluster:
                self._spare[:], surplus = self._spare[:actors], self._spare[actors:]
                dismiss(surplus)
            elif not self._spare:
                check_nodes(job.folder, job.driver)
            pool = ActorPool(job, waiting, actors, self._execution.hang_after, self._spare)
            with closing(pool.receipts()) as receipts:
                yield from assistant.beside(receipts)


def _bytes_of(experiment: Experiment) -> int:
    layout = experiment.layout
    return INTERPRETER_BYTES + layout.worker_bytes + 4 * layout.row_bytes()
