"""What this machine can give a job."""

from functools import cache
from pathlib import Path

import psutil

from scalebridge.ensemble.errors import RefusedError

INTERPRETER_BYTES = 300 * 2**20
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


@cache
def usable_cores() -> int:
    """Cores left to this process by its affinity mask and its container."""
    import joblib

    return joblib.cpu_count()


def usable_memory() -> int:
    limits = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists()]
    return min([psutil.virtual_memory().available, *(int(limit) for limit in limits if limit.isdigit())])


def require_memory(needed: float, job: str, remedy: str) -> None:
    free = usable_memory()
    if needed > free:
        raise RefusedError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB are free: {remedy}"
        )
