"""What the driver does on a second thread while its first one starts and feeds the workers."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import Self

from threadpoolctl import threadpool_limits

from scalebridge.ensemble.marks import Task
from scalebridge.ensemble.worker import ChunkWorker, Receipt

Chore = Callable[[], object]
"""Work that the driver will need later, and that keeps its result. Called again then, it raises any error."""


class Assistant:
    """It takes tasks from the workers' queue, and from their first receipt on it does the chores first.

    Without `solver` it does only chores. Unless it `stays`, it leaves the tasks to the workers from then on.
    """

    def __init__(
        self, waiting: deque[Task], solver: Callable[[], ChunkWorker] | None, stays: bool, chores: deque[Chore]
    ) -> None:
        self._waiting, self._solver, self._stays, self._chores = waiting, solver, stays, chores
        self._outcomes: SimpleQueue[Receipt | BaseException] = SimpleQueue()
        self._has_begun, self._workers_heard, self._dismissed = threading.Event(), threading.Event(), False
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        """The caller holds BLAS to one thread meanwhile."""
        self._thread.start()
        self._has_begun.wait()
        return self

    def __exit__(self, kind: type | None, *error: object) -> None:
        """Ctrl-C does not wait for it: it can write nothing once the folder's claim has ended."""
        self._dismiss(wait=kind is not KeyboardInterrupt)

    def beside(self, receipts: Iterator[Receipt | None]) -> Iterator[Receipt]:
        """The workers' receipts, with its own among them. None is a pause, in which the workers had nothing to tell."""
        for receipt in receipts:
            if receipt:
                self._workers_heard.set()
                yield receipt
            yield from self._finished()
        self._dismiss(wait=True)
        yield from self._finished()

    def _dismiss(self, wait: bool) -> None:
        self._dismissed = True
        self._workers_heard.set()
        if wait:
            self._thread.join()

    def _finished(self) -> Iterator[Receipt]:
        while not self._outcomes.empty():
            if isinstance(outcome := self._outcomes.get(), BaseException):
                raise outcome
            yield outcome

    def _work(self) -> None:
        try:
            try:
                # With OpenMP each thread has a limit of its own. Listing the libraries while one loads can deadlock.
                threadpool_limits(1)
            finally:
                self._has_begun.set()
            while not self._dismissed and self._step():
                pass
        except BaseException as error:
            self._outcomes.put(error)

    def _step(self) -> bool:
        # Chores wait, since they import libraries, and a private Ray moves the home folder while it starts.
        heard = self._workers_heard.is_set()
        if heard and self._chores:
            with suppress(Exception):
                self._chores.popleft()()
        elif self._solver and (self._stays or not heard) and (task := take(self._waiting)):
            self._outcomes.put(self._solver().run_now(task))
        else:
            return not heard and self._workers_heard.wait()
        return True


def take(waiting: deque[Task]) -> Task | None:
    """Two threads share the queue, so looking first would not do."""
    with suppress(IndexError):
        return waiting.popleft()
    return None
