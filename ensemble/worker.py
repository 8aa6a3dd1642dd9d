"""What one worker does: set up once, then solve and write chunk after chunk."""

import socket
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from scalebridge.ensemble.errors import RefusedError, RunError
from scalebridge.ensemble.experiment import Experiment
from scalebridge.ensemble.folder import DRIVER_FILE, Folder
from scalebridge.ensemble.isolation import failure_text
from scalebridge.ensemble.marks import Task
from scalebridge.ensemble.store import EnsembleStore
from scalebridge.ensemble.supervision import Supervisor

_LONGEST_MESSAGE = 500


@dataclass(frozen=True)
class Job:
    experiment: Experiment
    folder: Folder
    driver: str
    """The name under which the driver has claimed the folder."""
    beside: Folder | None = None
    """A folder within that one, if the store is not the run's own."""

    def store(self) -> EnsembleStore:
        return EnsembleStore(self.beside or self.folder)


@dataclass(frozen=True)
class Receipt:
    """All that a worker sends back; the values go straight to the store."""

    task: Task
    failed: int
    first_failure: str
    solve_seconds: float
    write_seconds: float


def require_shared_folder(folder: Folder, driver: str) -> None:
    if folder.read(DRIVER_FILE) != driver.encode():
        raise RefusedError(
            f"the workers on {socket.gethostname()} do not share the folder {folder} with the driver: "
            "point --out at a file system that every node mounts at the same path, or at s3://…"
        )


class ChunkWorker:
    def __init__(self, job: Job, clock: Callable[[], float] = time.perf_counter) -> None:
        """`clock` times the solves."""
        require_shared_folder(job.folder, job.driver)
        self._job, self._clock = job, clock
        self._store = job.store()
        self._layout = job.experiment.layout
        self._supervisor = Supervisor(job.experiment)
        if self._layout.isolated:
            self._supervisor.start()
        else:
            self._solve = job.experiment.prepare()

    def close(self) -> None:
        self._supervisor.close()

    def run(self, task: Task) -> Receipt | None:
        """None asks for the task again after the others, since only they can show whether it hangs or is slow."""
        started = time.perf_counter()
        first = task.chunk * self._store.chunk_rows
        values = self._store.blank_chunk(task.chunk)
        failures: dict[int, str] = {}
        numbers = list(range(first, first + task.rows))
        mark = self._store.mark(task.case, task.chunk) if task.kept else None
        if mark and (earlier := self._store.read_chunk(task.case, task.chunk, mark, self._store.outputs)):
            for name, array in earlier.items():
                values[name][: mark.rows] = array
            failures = {number: text for number, text in mark.failures.items() if number not in task.retried}
            numbers = [number for number in task.retried if number in mark.failures] + numbers[mark.rows :]

        reading, solving = time.perf_counter() - started, self._clock()
        new_failures: dict[int, str] = {}
        if self._layout.isolated or task.isolated:
            if (outcomes := self._supervisor.solve(task.case, numbers, task.patience)) is None:
                return None
            for number, outcome in outcomes.items():
                if isinstance(outcome, str):
                    new_failures[number] = outcome[:_LONGEST_MESSAGE]
                else:
                    _enter(values, [number - first], outcome)
            task = replace(task, patience=self._supervisor.patience if self._layout.isolated else 0.0)
        else:
            together = 1 if self._layout.singly else self._layout.chunk
            for start in range(0, len(numbers), together):
                new_failures |= self._fill(task.case, numbers[start : start + together], values, first)
        solve_seconds, writing = self._clock() - solving, time.perf_counter()
        self._write(task, values, failures | new_failures)
        write_seconds = reading + time.perf_counter() - writing
        return Receipt(task, len(new_failures), next(iter(new_failures.values()), ""), solve_seconds, write_seconds)

    def run_now(self, task: Task) -> Receipt:
        """For a task that is not isolated, and so is never put off."""
        receipt = self.run(task)
        assert receipt
        return receipt

    def _write(self, task: Task, values: Mapping[str, np.ndarray], failures: dict[int, str]) -> None:
        folder = self._job.folder
        try:
            claimed = folder.read(DRIVER_FILE) == self._job.driver.encode()
            if claimed:
                self._store.write_chunk(task, values, failures)
        except Exception as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise RunError(f"cannot write to {folder}: {cause}") from None
        if not claimed:
            raise RunError(f"{folder} was removed, or another driver has taken it over")

    def _fill(self, case: int, numbers: Sequence[int], values: Mapping[str, np.ndarray], first: int) -> dict[int, str]:
        """Solve into `values`. A batch that fails is halved until the realisations at fault stand alone."""
        try:
            results = self._layout.checked(self._solve(case, numbers), len(numbers))
        except MemoryError, RefusedError:
            raise
        except (Exception, SystemExit) as error:
            if len(numbers) == 1:
                return {numbers[0]: failure_text(error)[:_LONGEST_MESSAGE]}
            half = len(numbers) // 2
            return self._fill(case, numbers[:half], values, first) | self._fill(case, numbers[half:], values, first)
        _enter(values, np.array(numbers) - first, results)
        return {}


def _enter(values: Mapping[str, np.ndarray], rows: np.ndarray | list[int], results: Mapping[str, np.ndarray]) -> None:
    for name, array in results.items():
        values[name][rows] = array
