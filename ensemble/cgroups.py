"""The memory that Linux's control groups leave to this process. Slurm, systemd and containers all nest them."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple


class _Files(NamedTuple):
    limits: tuple[str, ...]
    use: str
    reclaimable: tuple[str, ...]
    """Entries of memory.stat that count as used, but that the kernel drops before it kills."""


# By the type of the file system. Above memory.high a process is all but stopped.
_VERSIONS = {
    "cgroup": _Files(("memory.limit_in_bytes",), "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
    "cgroup2": _Files(
        ("memory.max", "memory.high"), "memory.current", ("active_file", "inactive_file", "slab_reclaimable")
    ),
}


def memory_left(process: Path = Path("/proc/self")) -> Iterator[int]:
    """Bytes under each limit of the process's own groups and of those above them."""
    for folder, files in _groups(process):
        limits = [int(text) for name in files.limits if (text := _text(folder / name)).isdecimal()]
        if limits:
            statistics = dict(line.split() for line in _text(folder / "memory.stat").splitlines())
            cache = sum(int(statistics.get(name, 0)) for name in files.reclaimable)
            used = max(int(_text(folder / files.use) or 0) - cache, 0)
            yield max(min(limits) - used, 0)


def _groups(process: Path) -> Iterator[tuple[Path, _Files]]:
    own = {}
    for line in _text(process / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _text(process / "mountinfo").splitlines():
        mount, _, source = (part.split(" ") for part in line.partition(" - "))
        root, point, kind = mount[3], mount[4], source[0]
        if kind in own and (kind == "cgroup2" or "memory" in source[-1].split(",")):
            # A container is shown only its own part of the tree.
            below = own[kind].relative_to(root) if own[kind].is_relative_to(root) else PurePosixPath()
            yield from ((Path(point, group), _VERSIONS[kind]) for group in (below, *below.parents))


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape").strip()
    except OSError:
        return ""
