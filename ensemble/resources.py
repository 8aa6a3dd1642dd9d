"""What this machine can give a job."""

from collections.abc import Iterator
from functools import cache

import psutil

from scalebridge.ensemble import cgroups
from scalebridge.ensemble.errors import RefusedError

NEVER_TOO_LARGE = 2**26
"""Bytes that are not worth counting."""
INTERPRETER_BYTES = 300 * 2**20


@cache
def usable_cores() -> int:
    """Cores left to this process by its affinity mask and its container."""
    import joblib

    return joblib.cpu_count()


def usable_threads(wanted: int | None) -> int:
    """All cores, unless fewer are wanted."""
    if wanted is not None and wanted < 1:
        raise RefusedError(f"threads must be at least 1, not {wanted}")
    return min(wanted or usable_cores(), usable_cores())


def usable_memory(processes: int = 1) -> int:
    """Bytes that so many processes like this one can still take, together."""
    return min(_memory_left(processes))[0]


def require_memory(needed: float, job: str, remedy: str, processes: int = 1) -> None:
    free, limit = min(_memory_left(processes))
    if needed > free:
        raise RefusedError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB are free{limit}: {remedy}"
        )


def _memory_left(processes: int) -> Iterator[tuple[int, str]]:
    """Under each limit, with the words that name it."""
    yield psutil.virtual_memory().available, ""
    yield from ((left, " under the limit of this job or container") for left in cgroups.memory_left())
    if psutil.LINUX:
        own = psutil.Process()
        size = own.memory_info()
        for kind, used, option in ((psutil.RLIMIT_AS, size.vms, "-v"), (psutil.RLIMIT_DATA, size.data, "-d")):
            if (limit := own.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield processes * max(limit - used, 0), f" under `ulimit {option}`"
