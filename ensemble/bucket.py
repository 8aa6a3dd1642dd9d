"""A run's folder in object storage. Credentials and endpoint come from the usual AWS_* variables."""

import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from zarr.abc.store import Store
from zarr.storage import ObjectStore

from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.folder import DRIVER_FILE, Folder

_LEASE = ".lease"
_HEARTBEAT_SECONDS = 2.0
_LEASE_SECONDS = 12.0


@cache
def _bucket(url: str) -> Any:
    if not url.startswith("s3://"):
        raise RefusedError(f"{url} is neither a folder nor an s3:// address")
    endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")
    return obstore.store.S3Store.from_url(
        url,
        client_options={"allow_http": endpoint.startswith("http://")},
        retry_config={"max_retries": 6, "retry_timeout": timedelta(seconds=30)},
    )


@dataclass(frozen=True)
class BucketFolder(Folder):
    url: str

    def __str__(self) -> str:
        return self.url

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            cause = str(error).splitlines()[0]
            raise RefusedError(f"cannot use {self} ({cause}): check the bucket and the AWS_* variables") from error

    def read(self, name: str) -> bytes | None:
        with self._explained(), suppress(FileNotFoundError):
            return bytes(_bucket(self.url).get(name).bytes())
        return None

    def write(self, name: str, content: bytes) -> None:
        with self._explained():
            _bucket(self.url).put(name, content)

    def remove(self, name: str) -> None:
        with self._explained():
            bucket = _bucket(self.url)
            bucket.delete([name, *(entry["path"] for entry in bucket.list(name).collect())])

    def zarr_store(self, name: str) -> Store:
        return ObjectStore(_bucket(f"{self.url}/{name}"))

    @contextmanager
    def claim(self) -> Iterator[str]:
        """Buckets have no locks. The driver keeps rewriting a lease, on condition that nobody else has."""
        bucket, name = _bucket(self.url), f"process {os.getpid()} on {socket.gethostname()} #{secrets.token_hex(8)}"
        with self._explained():
            version = self._lease_version()
            if version and self._is_renewed(version):
                raise self._busy()
            try:
                version = bucket.put(_LEASE, name.encode(), mode={"e_tag": version} if version else "create")["e_tag"]
            except (AlreadyExistsError, PreconditionError):
                raise self._busy() from None
        self.write(DRIVER_FILE, name.encode())
        finished = threading.Event()
        heartbeat = threading.Thread(target=_renew, args=(bucket, name, version, finished), daemon=True)
        heartbeat.start()
        try:
            yield name
        finally:
            finished.set()
            heartbeat.join()
            with suppress(BaseError, OSError, RefusedError):
                if self.read(DRIVER_FILE) == name.encode():
                    bucket.delete(DRIVER_FILE)
                    bucket.delete(_LEASE)

    def is_claimed(self) -> bool:
        with self._explained():
            version = self._lease_version()
            return version is not None and self._is_renewed(version)

    def _lease_version(self) -> str | None:
        with suppress(FileNotFoundError):
            return _bucket(self.url).head(_LEASE)["e_tag"]
        return None

    def _is_renewed(self, version: str) -> bool:
        """Watch the lease for one term. Unlike its time stamp, that needs no two clocks to agree."""
        deadline = time.monotonic() + _LEASE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(_HEARTBEAT_SECONDS / 4)
            if self._lease_version() != version:
                return True
        return False


def _renew(bucket: Any, name: str, version: str, finished: threading.Event) -> None:
    while not finished.wait(_HEARTBEAT_SECONDS):
        # A renewal that fails lets another driver in; the workers notice that before their next write.
        with suppress(BaseError, OSError):
            version = bucket.put(_LEASE, f"{name} {time.time()}".encode(), mode={"e_tag": version})["e_tag"]
