"""The one runner: find the chunks that are missing, and have a pool of workers fill them."""

import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import astuple, dataclass, replace

from threadpoolctl import threadpool_limits

from scalebridge.ensemble.errors import RunError
from scalebridge.ensemble.marks import Task
from scalebridge.ensemble.store import EnsembleStore
from scalebridge.ensemble.worker import ChunkWorker, Job, Receipt

Pool = Callable[[Job, Sequence[Task]], Generator[Receipt]]
Progress = Callable[[int, int], None]
"""Told the realisations finished and their total, whenever that changes."""

_HOPELESS_FAILURES = 32


@dataclass(frozen=True)
class RunRecord:
    solved: int = 0
    reused: int = 0
    damaged_chunks: int = 0
    """Chunks whose data did not match their mark, and that were solved again."""
    tasks: int = 0
    startup_seconds: float = 0.0
    """Until the first worker began to solve."""
    working_seconds: float = 0.0
    """From then until the last chunk was written."""
    solve_seconds: float = 0.0
    """Summed over the workers, like `write_seconds`. The driver's threads count without their waits for each other."""
    write_seconds: float = 0.0

    def with_time_of(self, other: RunRecord) -> RunRecord:
        """Other solves of the same command, which are no realisations."""
        return self.followed_by(replace(other, solved=0, reused=self.reused + self.solved, tasks=0))

    def followed_by(self, later: RunRecord) -> RunRecord:
        """The record of a run that went on to more realisations."""
        total = RunRecord(*(first + second for first, second in zip(astuple(self), astuple(later), strict=True)))
        return replace(total, reused=max(later.reused - self.solved, 0))


def in_process(job: Job, tasks: Sequence[Task]) -> Generator[Receipt]:
    """The pool of one worker that is the caller itself, on one thread like any other."""
    with threadpool_limits(1), closing(ChunkWorker(job)) as worker:
        waiting = deque(tasks)
        while waiting:
            if receipt := worker.run(task := waiting.popleft()):
                yield receipt
            else:
                waiting.append(task)


def run_ensemble(
    job: Job, realisations: int, pool: Pool, progress: Progress | None = None, retry_failed: bool = False
) -> RunRecord:
    """Make the first `realisations` of every case complete. The store must have room for them."""
    layout = job.experiment.layout
    cases = layout.wanted or range(layout.cases)
    tasks, damaged, any_success = _plan(job.store(), cases, realisations, retry_failed)
    if layout.wanted:
        tasks.sort(key=lambda task: task.case)
    elif layout.uneven:
        # A chunk may have a set-up of its own, such as a mesh. Two that begin together then make different ones.
        tasks.sort(key=lambda task: (task.chunk // 2, task.case))
    total, missing = len(cases) * realisations, sum(task.solves for task in tasks)
    reused = max(total - missing, 0)
    if not tasks:
        return RunRecord(reused=reused)

    started = time.perf_counter()
    solved = 0
    startup = solving = writing = 0.0
    if progress:
        progress(reused, reused + missing)
    with closing(pool(job, tasks)) as receipts:
        for receipt in receipts:
            elapsed = time.perf_counter() - started
            startup = startup or elapsed - receipt.solve_seconds - receipt.write_seconds
            solving, writing = solving + receipt.solve_seconds, writing + receipt.write_seconds
            solved += receipt.task.solves
            any_success |= receipt.failed < receipt.task.solves
            if not any_success and solved >= min(_HOPELESS_FAILURES, missing):
                raise RunError(f"all {solved} realisations tried so far failed. One said: {receipt.first_failure}")
            if progress:
                progress(reused + solved, reused + missing)
    return RunRecord(solved, reused, damaged, len(tasks), startup, elapsed - startup, solving, writing)


def _plan(
    store: EnsembleStore, cases: Sequence[int], realisations: int, retry_failed: bool
) -> tuple[list[Task], int, bool]:
    marks = {case: store.marks(case, realisations) for case in cases}
    any_success = any(len(mark.failures) < mark.rows for own in marks.values() for mark in own.values())
    damaged = {
        (case, chunk)
        for case in cases
        for chunk, values in store.verified(case, marks[case], store.outputs)
        if values is None
    }
    patience = max((mark.patience for own in marks.values() for mark in own.values()), default=0.0)
    tasks = []
    for chunk, rows in store.chunks(realisations):
        for case in cases:
            mark = marks[case].get(chunk)
            if mark is None or (case, chunk) in damaged:
                tasks.append(Task(case, chunk, max(rows, mark.rows if mark else 0), patience=patience))
                continue
            # When nothing has ever worked the fault lay in the set-up, which the user may have mended.
            retried = tuple(mark.failures) if retry_failed or not any_success else ()
            if retried or mark.rows < rows:
                tasks.append(Task(case, chunk, max(rows, mark.rows), mark.rows, retried, patience=patience))
    return tasks, len(damaged), any_success
