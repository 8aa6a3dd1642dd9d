"""A run's folder in object storage."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

import tenacity
from obstore.exceptions import AlreadyExistsError, PreconditionError
from obstore.store import S3Store
from zarr.abc.store import ByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import ObjectStore, WrapperStore

from scalebridge.ensemble import lease, s3
from scalebridge.ensemble.errors import RefusedError, RunError
from scalebridge.ensemble.folder import DRIVER_FILE, LEASE, Folder
from scalebridge.ensemble.lease import Entry, Lease, require_held, watch


@dataclass(frozen=True)
class BucketFolder(Folder):
    url: str

    def __str__(self) -> str:
        return self.url

    def _ask[T](self, request: Callable[[S3Store], T]) -> T:
        return _patiently(self.url, lambda: request(s3.connect(self.url)))

    def _change(self, request: Callable[[S3Store], object]) -> None:
        def attempt(bucket: S3Store) -> None:
            require_held(self)
            request(bucket)

        self._ask(attempt)

    def read(self, name: str) -> bytes | None:
        found = self._ask(lambda bucket: _fetch(bucket, name))
        return found[0] if found else None

    def write(self, name: str, content: bytes) -> None:
        self._change(lambda bucket: bucket.put(name, content))

    def remove(self, name: str) -> None:
        self._change(lambda bucket: bucket.delete([name, *(entry["path"] for entry in bucket.list(name).collect())]))

    def files(self, name: str) -> list[str]:
        return [
            entry["path"].removeprefix(f"{name}/") for entry in self._ask(lambda bucket: bucket.list(name).collect())
        ]

    def zarr_store(self, name: str) -> Store:
        require_held(self)
        driver = self.read(DRIVER_FILE)
        return _PatientStore(ObjectStore(s3.connect(f"{self.url}/{name}")), self, driver)

    @contextmanager
    def claim(self) -> Iterator[str]:
        record, hurried = _LeaseObject(self.url), _LeaseObject(self.url, hurried=True)
        own = Lease(record, hurried)
        if not own.take():
            raise self._busy()
        with self._driven(own, lambda: hurried.ask(lambda bucket: bucket.delete(DRIVER_FILE))) as name:
            if record.replace(None, name):
                raise RefusedError(
                    f"the server of {self} ignores conditional writes, so it cannot keep two drivers apart: "
                    "upgrade it, or give --out a folder"
                )
            yield name

    def is_claimed(self) -> bool:
        return watch(_LeaseObject(self.url))[0]


def _patiently[T](url: str, request: Callable[[], T]) -> T:
    with s3.explained(url):
        return tenacity.Retrying(**s3.patience(url))(request)


def _fetch(bucket: S3Store, name: str) -> tuple[bytes, str] | None:
    """An object's content and its ETag."""
    with suppress(FileNotFoundError):
        answer = bucket.get(name)
        version = str(answer.meta["e_tag"])
        return bytes(answer.bytes()), version
    return None


@dataclass(frozen=True)
class _LeaseObject:
    url: str
    hurried: bool = False
    """Give a stalled request up while there is still time to send another."""

    def ask[T](self, request: Callable[[S3Store], T]) -> T:
        if not self.hurried:
            return _patiently(self.url, lambda: request(s3.connect(self.url)))
        with s3.explained(self.url):
            return request(s3.connect(self.url, lease.TERM_SECONDS / 4))

    def read(self) -> Entry | None:
        found = self.ask(lambda bucket: _fetch(bucket, LEASE))
        return Entry(found[0].decode(errors="replace"), found[1]) if found else None

    def replace(self, seen: Entry | None, text: str) -> Entry | None:
        def put(bucket: S3Store) -> Entry | None:
            with suppress(AlreadyExistsError, PreconditionError):
                answer = bucket.put(LEASE, text.encode(), mode={"e_tag": seen.version} if seen else "create")
                return Entry(text, str(answer["e_tag"]))
            return None

        return self.ask(put)


class _PatientStore(WrapperStore[Store]):
    """Waits out throttling. A write that had to wait is sent only if the folder still has the same driver."""

    def __init__(self, store: Store, folder: BucketFolder, driver: bytes | None) -> None:
        super().__init__(store)
        self._folder, self._driver = folder, driver

    def _with_store(self, store: Store) -> Self:
        return type(self)(store, self._folder, self._driver)

    async def _ask[T](self, request: Callable[[], Awaitable[T]], changes: bool = False) -> T:
        repeated = False

        async def attempt() -> T:
            nonlocal repeated
            if changes and repeated and await asyncio.to_thread(self._folder.read, DRIVER_FILE) != self._driver:
                raise RunError(f"another driver has taken {self._folder} over")
            repeated = True
            return await request()

        try:
            with s3.explained(self._folder.url):
                return await tenacity.AsyncRetrying(**s3.patience(self._folder.url))(attempt)
        except (RefusedError, RunError) as error:
            # Readers take a ValueError or a RuntimeError for a damaged chunk.
            raise OSError(str(error)) from error

    async def _listed(self, listing: Callable[[], AsyncIterator[str]]) -> AsyncIterator[str]:
        async def collect() -> Any:
            return [key async for key in listing()]

        for key in await self._ask(collect):
            yield key

    async def get(self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None) -> Buffer | None:
        return await self._ask(lambda: self._store.get(key, prototype, byte_range))

    async def exists(self, key: str) -> bool:
        return await self._ask(lambda: self._store.exists(key))

    async def set(self, key: str, value: Buffer) -> None:
        await self._ask(lambda: self._store.set(key, value), changes=True)

    async def set_if_not_exists(self, key: str, value: Buffer) -> None:
        await self._ask(lambda: self._store.set_if_not_exists(key, value), changes=True)

    async def delete(self, key: str) -> None:
        await self._ask(lambda: self._store.delete(key), changes=True)

    async def delete_dir(self, prefix: str) -> None:
        await self._ask(lambda: self._store.delete_dir(prefix), changes=True)

    def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        return self._listed(lambda: self._store.list_prefix(prefix))

    def list_dir(self, prefix: str) -> AsyncIterator[str]:
        return self._listed(lambda: self._store.list_dir(prefix))
