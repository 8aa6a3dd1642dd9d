"""A run's folder."""

import os
import secrets
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.lease import Lease, require_held, watch
from scalebridge.ensemble.locks import LeaseFiles, kernel_lock

if TYPE_CHECKING:
    from zarr.abc.store import Store

DRIVER_FILE = ".driver"
LEASE = ".lease"


class Folder(ABC):
    """Picklable, and valid on any machine that shares the storage."""

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """A file's content, or None if there is none."""

    @abstractmethod
    def write(self, name: str, content: bytes) -> None:
        """Replace a file in one step, so that no reader and no crash sees half of it."""

    def write_all(self, entries: Mapping[str, bytes | Mapping[str, bytes]]) -> None:
        """Replace files, and Zarr stores given by their files. A store does not open until it is whole."""
        for name, entry in entries.items():
            if isinstance(entry, bytes):
                self.write(name, entry)
                continue
            self.remove(name)
            for key in sorted(entry, key=lambda key: key == "zarr.json"):
                self.write(f"{name}/{key}", entry[key])

    @abstractmethod
    def remove(self, name: str) -> None:
        """Delete a file or a sub-folder, if it is there."""

    @abstractmethod
    def files(self, name: str) -> list[str]:
        """All that a sub-folder holds, at any depth, relative to it."""

    @abstractmethod
    def zarr_store(self, name: str) -> "Store": ...

    @abstractmethod
    def claim(self) -> AbstractContextManager[str]:
        """Be the folder's only driver for a while. Gives the driver's name, which DRIVER_FILE also holds."""

    @abstractmethod
    def is_claimed(self) -> bool: ...

    def _busy(self) -> RefusedError:
        holder = (self.read(DRIVER_FILE) or b"").decode().partition(" #")[0] or "just starting"
        return RefusedError(f"another driver ({holder}) is running in {self}: wait for it, or choose another --out")

    @contextmanager
    def _driven(self, lease: Lease, remove_driver_file: Callable[[], None]) -> Iterator[str]:
        with lease.kept(self, remove_driver_file):
            self.write(DRIVER_FILE, lease.holder.encode())
            yield lease.holder


def partial_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")


def write_durably(path: Path, content: bytes) -> None:
    """Without the flush, a power cut after a rename can leave an empty file under the final name."""
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _delete(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)


@dataclass(frozen=True)
class LocalFolder(Folder):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except FileNotFoundError, NotADirectoryError:
            return None
        except OSError as error:
            raise RefusedError(f"cannot read {self.path / name}: {error.strerror}") from error

    def write(self, name: str, content: bytes) -> None:
        self.write_all({name: content})

    def write_all(self, entries: Mapping[str, bytes | Mapping[str, bytes]]) -> None:
        """All are written before any is put in its place, so a full disk leaves the earlier ones as they were."""
        require_held(self)
        partials = {name: partial_of(self.path / name) for name in entries}
        try:
            for name, entry in entries.items():
                for key, content in ({"": entry} if isinstance(entry, bytes) else entry).items():
                    (partials[name] / key).parent.mkdir(parents=True, exist_ok=True)
                    write_durably(partials[name] / key, content)
            for name, partial in partials.items():
                if partial.is_dir():
                    _delete(self.path / name)
                partial.replace(self.path / name)
        finally:
            for partial in partials.values():
                with suppress(OSError):
                    _delete(partial)

    def remove(self, name: str) -> None:
        require_held(self)
        _delete(self.path / name)

    def files(self, name: str) -> list[str]:
        root = self.path / name
        return [path.relative_to(root).as_posix() for path in (root, *root.rglob("*")) if path.is_file()]

    def zarr_store(self, name: str) -> "Store":
        from zarr.storage import LocalStore

        require_held(self)
        return LocalStore(self.path / name)

    @contextmanager
    def claim(self) -> Iterator[str]:
        lease = Lease(LeaseFiles(self.path / LEASE))
        with ExitStack() as stack:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                # `status` holds the lock for an instant to test it.
                locked = stack.enter_context(kernel_lock(self.path / ".lock", 0.5))
                if not lease.take(lambda entry: locked and entry.is_from_this_host):
                    raise self._busy()
                name = stack.enter_context(self._driven(lease, lambda: self.remove(DRIVER_FILE)))
            except TimeoutError:
                raise self._busy() from None
            except OSError as error:
                raise RefusedError(f"cannot write to {self} ({error.strerror}): choose another --out") from error
            yield name

    def is_claimed(self) -> bool:
        if self.read(DRIVER_FILE) is None:
            return False
        record = LeaseFiles(self.path / LEASE)
        try:
            with kernel_lock(self.path / ".lock", 0) as locked:
                last = record.read()
            return watch(record, lambda entry: locked and entry == last and entry.is_from_this_host)[0]
        except OSError:
            # Held, or not ours to test: then the driver's file is the best evidence.
            return True
