"""A pool of Ray actors that survives the loss of workers and takes up nodes that join."""

import logging
import math
import queue
import time
from collections import Counter, deque
from collections.abc import Generator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

import ray

from scalebridge.cluster.actor import WorkerActor
from scalebridge.cluster.runtime import cluster_cores
from scalebridge.ensemble.assistant import take
from scalebridge.ensemble.errors import RunError
from scalebridge.ensemble.marks import Task
from scalebridge.ensemble.patience import limit_for, patience_after
from scalebridge.ensemble.provenance import build
from scalebridge.ensemble.worker import Job, Receipt

logger = logging.getLogger(__name__)

_REVIEW_SECONDS, _PAUSE_SECONDS = 1.0, 0.1
_LOSSES_BEFORE_ISOLATION = 2
_MOST_LOSSES_OF_A_TASK = 5
_MOST_FAILED_STARTS = 10
_IDLE_NOTICE_SECONDS = 60.0
_MEMORY_REMEDY = (
    "use fewer workers, or start the nodes with RAY_memory_monitor_refresh_ms=0 so that a realisation that takes too "
    "much is recorded as failed"
)


@dataclass(eq=False)
class _Worker:
    actor: Any
    task: Task | None = None
    since: float = 0.0


def dismiss(actors: list[Any]) -> None:
    while actors:
        ray.kill(actors.pop())


class ActorPool:
    """Hands each idle actor the next task. The driver's work for one task does not grow with the pool.

    `workers` caps the actors; without a cap there is one for each core of the cluster, and a few more wait for
    cores so that an autoscaler sees the demand. `hang_after` is the time in seconds after which a task counts as
    hung; without it, the patience that the slowest pace so far gives.

    The loss of a worker is never blamed on a realisation. A task that keeps losing them is isolated, and then a worker
    outlives the realisation at fault, if there is one, and records it.

    Actors are taken from `spare` before any is started, and return there when all is done. The caller may take tasks
    from `fresh` too; one that has lost a worker never goes back there.
    """

    def __init__(
        self, job: Job, fresh: deque[Task], workers: int | None, hang_after: float | None, spare: list[Any]
    ) -> None:
        self._spare = spare
        self._job, self._cap, self._hang_after = ray.put(job), workers, hang_after
        self._fresh, self._lost, self._put_off = fresh, deque[Task](), deque[Task]()
        self._taken = 0
        """Tasks that have left `fresh` for this pool, and are not finished."""
        self._workers: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._answers: queue.SimpleQueue[tuple[_Worker, Future]] = queue.SimpleQueue()
        self._losses: Counter[Task] = Counter()
        self._failed_starts = 0
        self._slowest_pace = 0.0
        self._learned_patience = 0.0
        self._layout = job.experiment.layout
        self._actor_class = ray.remote(num_cpus=1)(WorkerActor)

    @property
    def _unfinished(self) -> int:
        return self._taken + len(self._fresh)

    def receipts(self) -> Generator[Receipt | None]:
        """None after each pause without one."""
        next_review = 0.0
        notice = time.monotonic() + _IDLE_NOTICE_SECONDS
        try:
            while self._unfinished:
                if time.monotonic() >= next_review:
                    self._replace_hung()
                    self._grow()
                    next_review = time.monotonic() + _REVIEW_SECONDS
                    if time.monotonic() > notice and not any(worker.task for worker in self._workers):
                        logger.warning("no worker is ready yet: waiting for free cores in the Ray cluster")
                        notice = time.monotonic() + 5 * _IDLE_NOTICE_SECONDS
                try:
                    receipt = self._receive(*self._answers.get(timeout=_PAUSE_SECONDS))
                except queue.Empty:
                    receipt = None
                self._hand_out()
                yield receipt
            # Those that are still starting will be ready sooner than new ones, unless they wait for cores.
            # So the next pool, which takes from the end, gets the idle ones first.
            kept = [*(self._workers - set(self._idle) if self._cap else ()), *self._idle]
            self._workers -= set(kept)
            self._spare += [worker.actor for worker in kept]
        finally:
            dismiss([worker.actor for worker in self._workers])

    def _await(self, worker: _Worker, answer: Any) -> None:
        answer.future().add_done_callback(lambda future: self._answers.put((worker, future)))

    def _hand_out(self) -> None:
        while self._idle and (task := take(self._lost) or self._fresh_task() or take(self._put_off)):
            worker = self._idle.pop()
            worker.task, worker.since = task, time.monotonic()
            self._await(worker, worker.actor.run.remote(self._briefed(task)))

    def _fresh_task(self) -> Task | None:
        task = take(self._fresh)
        self._taken += task is not None
        return task

    def _briefed(self, task: Task) -> Task:
        """With what the pool has learned since it was planned."""
        if self._layout.isolated:
            return replace(task, patience=max(task.patience, self._learned_patience))
        if self._losses[task] >= _LOSSES_BEFORE_ISOLATION and not self._layout.time_limit:
            allowed = self._allowed(task) * 2 ** self._losses[task]
            return replace(task, isolated=True, patience=allowed if allowed < math.inf else 0.0)
        return task

    def _grow(self) -> None:
        cores = cluster_cores()
        wanted = min(self._cap or cores + max(cores // 2, 1), self._unfinished)
        for _ in range(wanted - len(self._workers)):
            worker = _Worker(self._spare.pop() if self._spare else self._actor_class.remote())
            self._workers.add(worker)
            self._await(worker, worker.actor.start.remote(build(), self._job))

    def _receive(self, worker: _Worker, answer: Future) -> Receipt | None:
        if worker not in self._workers:
            return None
        try:
            receipt = answer.result()
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.OutOfMemoryError:
            self._lose(worker, "was killed by Ray for memory", _MEMORY_REMEDY)
            return None
        except ray.exceptions.RayError as error:
            self._lose(worker, "died", str(error))
            return None
        if receipt:
            self._taken -= 1
            self._learned_patience = max(self._learned_patience, receipt.task.patience)
            # A failure can be instant, and says nothing about how long the work takes.
            if not (receipt.failed or self._layout.uneven):
                self._slowest_pace = max(self._slowest_pace, (time.monotonic() - worker.since) / receipt.task.solves)
        elif worker.task:
            self._put_off.append(worker.task)
        self._failed_starts = 0
        worker.task = None
        self._idle.append(worker)
        return receipt

    def _replace_hung(self) -> None:
        for worker in list(self._workers):
            if worker.task and (silence := time.monotonic() - worker.since) > self._patience(worker.task):
                self._lose(worker, "hung", f"no answer for {silence:.0f} s")

    def _patience(self, task: Task) -> float:
        briefed, allowed = self._briefed(task), self._allowed(task)
        if self._layout.time_limit or self._layout.isolated or briefed.isolated:
            # The worker stops its own realisations, each of which may be tried twice. This is for a frozen node.
            longest = self._layout.time_limit or limit_for(briefed.patience or math.inf).seconds
            allowed = 2 * longest * task.solves + patience_after(0)
        # A task that is merely slow gets longer each time.
        return allowed * 2 ** self._losses[task]

    def _allowed(self, task: Task) -> float:
        return self._hang_after or patience_after((self._slowest_pace or math.inf) * task.solves)

    def _lose(self, worker: _Worker, fate: str, detail: str) -> None:
        self._workers.remove(worker)
        ray.kill(worker.actor)
        if worker.task is None:
            self._failed_starts += 1
            if self._failed_starts > _MOST_FAILED_STARTS + len(self._workers):
                raise RunError(f"workers keep dying as they start: {detail}")
            return
        self._losses[worker.task] += 1
        if self._losses[worker.task] >= _MOST_LOSSES_OF_A_TASK:
            raise RunError(
                f"every worker that took chunk {worker.task.chunk} of case {worker.task.case} {fate}: {detail}"
            )
        logger.warning("a worker %s; its chunk goes to another", fate)
        self._lost.appendleft(worker.task)
