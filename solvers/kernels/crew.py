"""Threads that share a range among them, for passes that take long enough to be started one by one."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, Self


class Crew:
    def __init__(self, size: int) -> None:
        self.size, self._others = size, ThreadPoolExecutor(size - 1) if size > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._others:
            self._others.shutdown()

    def share(self, count: int, work: Callable[..., Any], *arguments: Any) -> None:
        """Call `work(*arguments, start, stop)` for parts of `range(count)`, side by side."""
        if self._others is None or count == 1:
            work(*arguments, 0, count)
            return
        parts = min(self.size, count)
        own, *rest = pairwise(count * part // parts for part in range(parts + 1))
        running = [self._others.submit(work, *arguments, *ends) for ends in rest]
        work(*arguments, *own)
        for each in running:
            each.result()
