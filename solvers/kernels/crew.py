"""Threads that share a range among them, for passes that take long enough to be started one by one."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

_VOXELS_FOR_A_THREAD, _FEWEST_SHARED_BYTES = 2**17, 2**20


class Crew:
    def __init__(self, size: int) -> None:
        self.size, self._others = size, ThreadPoolExecutor(size - 1) if size > 1 else None

    @classmethod
    def for_voxels(cls, voxels: int, threads: int) -> Self:
        """No more threads than a pass over them repays."""
        return cls(max(min(threads, voxels // _VOXELS_FOR_A_THREAD), 1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._others:
            self._others.shutdown()

    def share[Result](self, count: int, work: Callable[..., Result], *arguments: Any) -> list[Result]:
        """Call `work(*arguments, start, stop)` for parts of `range(count)`, side by side, and list what each gives."""
        if self._others is None or count == 1:
            return [work(*arguments, 0, count)]
        parts = min(self.size, count)
        own, *rest = pairwise(count * part // parts for part in range(parts + 1))
        running = [self._others.submit(work, *arguments, *ends) for ends in rest]
        return [work(*arguments, *own), *(each.result() for each in running)]

    def copy(self, values: np.ndarray, into: np.ndarray | None = None) -> np.ndarray:
        """By rows. Most of the time of a large copy is in taking its fresh memory, which threads do side by side."""
        target = np.empty(values.shape, values.dtype) if into is None else into

        def rows(start: int, stop: int) -> None:
            target[start:stop] = values[start:stop]

        self.share(len(values), rows)
        return target

    def concatenate(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        if self.size == 1 or sum(part.nbytes for part in parts) < _FEWEST_SHARED_BYTES:
            return np.concatenate(parts)
        starts = list(accumulate(map(len, parts), initial=0))
        whole = np.empty((starts[-1], *parts[0].shape[1:]), np.result_type(*parts))

        def rows(low: int, high: int) -> None:
            for start, part in zip(starts, parts, strict=False):
                own = part[max(low - start, 0) : max(high - start, 0)]
                whole[max(low, start) :][: len(own)] = own

        self.share(len(whole), rows)
        return whole


ALONE = Crew(1)
