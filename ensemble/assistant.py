"""What the driver does on other threads, while its first one starts and feeds the workers, or only waits."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import Self

from threadpoolctl import threadpool_limits

from scalebridge.ensemble.marks import Task
from scalebridge.ensemble.worker import ChunkWorker, Job, Receipt

Chore = Callable[[], object]
"""Work that the driver will need later, and that keeps its result. Called again then, it raises any error."""

# A thread that comes back from a kernel waits this long for one that does a chore. The usual is 5 ms.
_SWITCH_SECONDS = 1e-4


class Assistants:
    """`solving` threads take tasks from the workers' queue. Once chores are allowed, the first one does those first.

    Chores import libraries, so they must wait for a receipt: by then Numba has imported its own, and a private
    Ray, which moves the home folder while it starts, has put it back.
    """

    def __init__(self, job: Job, waiting: deque[Task], solving: int, chores: deque[Chore]) -> None:
        self._job, self._waiting, self._solving, self._chores = job, waiting, solving, chores
        self._outcomes: SimpleQueue[Receipt | BaseException] = SimpleQueue()
        self._threads = [threading.Thread(target=self._work, args=[rank], daemon=True) for rank in range(solving or 1)]
        self._begun = threading.Barrier(len(self._threads) + 1)
        self._may_do_chores, self._dismissed = threading.Event(), False
        self._preparing, self._in_chore = threading.Lock(), threading.Lock()

    def __enter__(self) -> Self:
        """The caller holds BLAS to one thread meanwhile."""
        try:
            for thread in self._threads:
                thread.start()
            self._begun.wait()
        except BaseException:
            self._dismiss(wait=False)
            self._begun.abort()
            raise
        return self

    def __exit__(self, kind: type | None, *error: object) -> None:
        """Ctrl-C does not wait for them: they can write nothing once the folder's claim has ended."""
        self._dismiss(wait=kind is not KeyboardInterrupt)

    def receipt(self) -> Receipt:
        """Their next one."""
        if isinstance(outcome := self._outcomes.get(), BaseException):
            raise outcome
        return outcome

    def allow_chores(self) -> None:
        self._may_do_chores.set()

    def make_way(self) -> None:
        """For workers to start: one thread at most goes on solving, and chores wait again."""
        self._solving = min(self._solving, 1)
        self._may_do_chores.clear()
        with self._in_chore:
            pass

    def beside(self, receipts: Iterator[Receipt | None], stay: bool) -> Iterator[Receipt]:
        """The workers' receipts, with their own among them. None is a pause, in which the workers had nothing to tell.

        Unless they `stay`, they leave the tasks to the workers from their first receipt on.
        """
        for receipt in receipts:
            if receipt:
                if not stay:
                    self._solving = 0
                self.allow_chores()
                yield receipt
            yield from self._finished()
        self._dismiss(wait=True)
        yield from self._finished()

    def _dismiss(self, wait: bool) -> None:
        self._dismissed = True
        self._may_do_chores.set()
        if wait:
            for thread in self._threads:
                thread.join()

    def _finished(self) -> Iterator[Receipt]:
        while not self._outcomes.empty():
            yield self.receipt()

    def _work(self, rank: int) -> None:
        try:
            try:
                # With OpenMP each thread has a limit of its own. Listing the libraries while one loads can deadlock.
                with self._preparing:
                    threadpool_limits(1)
            finally:
                self._begun.wait()
            own = cache(self._prepared)
            while not self._dismissed:
                if rank == 0 and self._did_a_chore():
                    continue
                if rank < self._solving and (task := take(self._waiting)):
                    self._outcomes.put(own().run_now(task))
                elif rank or not self._chores:
                    return
                else:
                    self._may_do_chores.wait()
        except BaseException as error:
            self._outcomes.put(error)

    def _prepared(self) -> ChunkWorker:
        """In turn, so that the later one finds what can be shared. Waiting for the other is not timed as solving."""
        with self._preparing:
            return ChunkWorker(self._job, time.thread_time)

    def _did_a_chore(self) -> bool:
        with self._in_chore:
            if self._dismissed or not (self._chores and self._may_do_chores.is_set()):
                return False
            usual = sys.getswitchinterval()
            sys.setswitchinterval(_SWITCH_SECONDS if self._solving > 1 else usual)
            try:
                with suppress(Exception):
                    self._chores.popleft()()
            finally:
                sys.setswitchinterval(usual)
            return True


def take(waiting: deque[Task]) -> Task | None:
    """Several threads share the queue, so looking first would not do."""
    with suppress(IndexError):
        return waiting.popleft()
    return None
