"""What keeps two drivers out of one folder on a file system.

The kernel's lock ends with its process, but shared file systems often lack it, or keep it to each node. So a driver
holds a lease as well.
"""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from scalebridge.ensemble.lease import Entry

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP)


@contextmanager
def kernel_lock(path: Path, seconds: float) -> Iterator[bool]:
    """Gives False where the file system has no locks. Raises TimeoutError if another process holds it."""
    # A soft lock would outlive a killed driver.
    lock = filelock.FileLock(path, fallback_to_soft=False)
    try:
        lock.acquire(timeout=seconds)
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    try:
        yield lock.is_locked
    finally:
        lock.release()


class LeaseFiles:
    """A lease's record as numbered files, one for each holder. The highest counts, and only one can create it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._own: int | None = None

    def _file(self, number: int) -> Path:
        # Hidden, like all that is no result.
        return self._path / f".{number}"

    def _latest(self) -> int:
        return max((int(file.name[1:]) for file in self._path.glob(".*") if file.name[1:].isdecimal()), default=0)

    def read(self) -> Entry | None:
        latest = self._latest()
        return Entry(self._file(latest).read_text("utf-8", "replace"), str(latest)) if latest else None

    def replace(self, seen: Entry | None, text: str) -> Entry | None:
        try:
            if self.read() != seen:
                return None
            if self._own is None:
                self._path.mkdir(exist_ok=True)
                number = int(seen.version) + 1 if seen else 1
                self._file(number).touch(exist_ok=False)
                self._own = number
            # Over the old text, which needs no room on a full disk.
            with self._file(self._own).open("r+", encoding="utf-8") as file:
                file.write(text)
                file.truncate()
        except FileExistsError, FileNotFoundError:
            return None
        return Entry(text, str(self._own)) if self._latest() == self._own else None
