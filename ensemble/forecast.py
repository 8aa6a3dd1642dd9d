"""How much sooner a job that the driver's own threads are solving would end on workers."""

import time

from scalebridge.ensemble.worker import Receipt

_BUSY_IN_KERNELS = 1.7


class Forecast:
    def __init__(self, solves: int, guessed_pace: float, threads: int) -> None:
        """The pace is the processor's seconds for one solve."""
        self.left, self._pace, self._busy_cores = solves, guessed_pace, 0.0
        self._threads = threads
        self._untimed, self._solves, self._seconds = threads, 0, 0.0
        self._wall, self._processor = time.perf_counter(), time.process_time()

    def count(self, receipt: Receipt) -> None:
        self.left -= receipt.task.solves
        # A thread's first task also loads the kernels.
        if self._untimed:
            self._untimed -= 1
            self._wall, self._processor = time.perf_counter(), time.process_time()
            return
        self._solves, self._seconds = self._solves + receipt.task.solves, self._seconds + receipt.solve_seconds
        self._pace = self._seconds / self._solves
        busy = (time.process_time() - self._processor) / (time.perf_counter() - self._wall)
        # The most so far, since chores lower it only for a while.
        self._busy_cores = max(busy, self._busy_cores or 1)

    @property
    def leaves_python_free(self) -> bool:
        """Whether the threads are mostly in kernels. If not, a chore would hold up a solve for longer than it takes."""
        return self._busy_cores > _BUSY_IN_KERNELS

    def saved_by(self, cores: int) -> float:
        """Seconds, if each of so many cores had a process of its own from now on."""
        return self.left * self._pace * (1 / (self._busy_cores or self._threads) - 1 / cores)
