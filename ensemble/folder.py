"""A run's folder."""

import os
import secrets
import shutil
import socket
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock
from zarr.abc.store import Store
from zarr.storage import LocalStore

from scalebridge.ensemble.errors import RefusedError

DRIVER_FILE = ".driver"


class Folder(ABC):
    """Picklable, and valid on any machine that shares the storage."""

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """A file's content, or None if there is none."""

    @abstractmethod
    def write(self, name: str, content: bytes) -> None:
        """Replace a file in one step, so that no reader and no crash sees half of it."""

    @abstractmethod
    def remove(self, name: str) -> None:
        """Delete a file or a sub-folder, if it is there."""

    @abstractmethod
    def zarr_store(self, name: str) -> Store: ...

    @abstractmethod
    def claim(self) -> AbstractContextManager[str]:
        """Be the folder's only driver for a while. Gives the driver's name, which DRIVER_FILE also holds."""

    @abstractmethod
    def is_claimed(self) -> bool: ...

    def _busy(self) -> RefusedError:
        holder = (self.read(DRIVER_FILE) or b"").decode().partition(" #")[0] or "just starting"
        return RefusedError(f"another driver ({holder}) is running in {self}: wait for it, or choose another --out")


def new_driver_name() -> str:
    return f"process {os.getpid()} on {socket.gethostname()} #{secrets.token_hex(8)}"


@dataclass(frozen=True)
class LocalFolder(Folder):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise RefusedError(f"cannot read {self.path / name}: {error.strerror}") from error

    def write(self, name: str, content: bytes) -> None:
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
        try:
            partial.write_bytes(content)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def remove(self, name: str) -> None:
        target = self.path / name
        shutil.rmtree(target, ignore_errors=True) if target.is_dir() else target.unlink(missing_ok=True)

    def zarr_store(self, name: str) -> Store:
        return LocalStore(self.path / name)

    @contextmanager
    def claim(self) -> Iterator[str]:
        # The kernel drops this lock when its process dies, so a killed driver leaves nothing to clean up.
        lock = filelock.FileLock(self.path / ".lock")
        name = new_driver_name()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            # `status` holds the lock for an instant to test it.
            lock.acquire(timeout=0.5)
            self.write(DRIVER_FILE, name.encode())
        except filelock.Timeout:
            raise self._busy() from None
        except OSError as error:
            lock.release()
            raise RefusedError(f"cannot write to {self} ({error.strerror}): choose another --out") from error
        try:
            yield name
        finally:
            (self.path / DRIVER_FILE).unlink(missing_ok=True)
            lock.release()

    def is_claimed(self) -> bool:
        if self.read(DRIVER_FILE) is None:
            return False
        try:
            with filelock.FileLock(self.path / ".lock", timeout=0):
                return False
        except OSError:
            # Held, or not ours to test: then the driver's file is the best evidence.
            return True
