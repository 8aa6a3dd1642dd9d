"""Threads that run one compiled function side by side and meet at barriers.

A multigrid iteration is dozens of short passes. Starting threads for each would cost more than the pass, and
Numba's own parallel loops take several times as long to compile.
"""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from scalebridge.solvers.kernels.compiled import inner_kernel

# Entries of the array that a team shares, each on a cache line of its own.
_SIZE, _ARRIVED, _ROUND, _ABANDONED = 0, 16, 32, 48
# From here on, one for each thread.
_COUNTS = 64
_SPINS_BEFORE_YIELDING = 2000
_yield_core = types.ExternalFunction("sched_yield", types.int32())


def _entry(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])


@intrinsic
def _add(typing: Any, array: Any, index: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.atomic_rmw("add", _entry(context, builder, signature, arguments), arguments[2], "seq_cst")

    return types.int64(array, types.intp, types.int64), generate


@intrinsic
def _read(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_entry(context, builder, signature, arguments), "acquire", 8)

    return types.int64(array, types.intp), generate


@inner_kernel
def barrier(team: np.ndarray) -> None:
    """Wait until every thread of the team is here, or raise if one will never come."""
    if team[_SIZE] == 1 and not _read(team, _ABANDONED):
        return
    current, spins = _read(team, _ROUND), 0
    if _add(team, _ARRIVED, 1) == team[_SIZE] - 1:
        _add(team, _ARRIVED, -team[_SIZE])
        _add(team, _ROUND, 1)
    while not _read(team, _ABANDONED):
        if _read(team, _ROUND) != current:
            return
        spins += 1
        if spins > _SPINS_BEFORE_YIELDING:
            _yield_core()
    raise InterruptedError


@inner_kernel
def share(team: np.ndarray, rank: int, count: int) -> tuple[int, int]:
    """The range of `count` items that falls to this thread."""
    return count * rank // team[_SIZE], count * (rank + 1) // team[_SIZE]


@inner_kernel
def tally(team: np.ndarray, rank: int, count: int) -> tuple[int, int]:
    """Wait for every thread's count. Gives the sum of those before this one, and of all."""
    team[_COUNTS + rank] = count
    barrier(team)
    before = total = 0
    for other in range(team[_SIZE]):
        before, total = before + team[_COUNTS + other] * (other < rank), total + team[_COUNTS + other]
    barrier(team)
    return before, total


def run_team(size: int, work: Callable[..., Any], *arguments: Any, interruptible: bool = True) -> Any:
    """Call `work(team, rank, *arguments)` on `size` threads and return what rank 0 does.

    After Ctrl-C or an error in one of them, the others end at their next barrier.
    """
    team = np.zeros(_COUNTS + size, np.int64)
    team[_SIZE] = size
    # Only Python sees Ctrl-C, so a caller that has to watch for it takes no part.
    watches = interruptible and threading.current_thread() is threading.main_thread()
    if size == 1 and not watches:
        return work(team, 0, *arguments)
    results: dict[int, Any] = {}
    errors: list[Exception] = []

    def member(rank: int) -> None:
        try:
            results[rank] = work(team, rank, *arguments)
        except Exception as error:
            errors.append(error)
            team[_ABANDONED] = 1

    threads = [threading.Thread(target=member, args=(rank,), daemon=True) for rank in range(not watches, size)]
    try:
        for thread in threads:
            thread.start()
        if not watches:
            member(0)
        for thread in threads:
            thread.join()
    finally:
        team[_ABANDONED] = 1
    if errors:
        raise errors[0]
    return results[0]
