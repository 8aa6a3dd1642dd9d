"""Results that are complete in memory before any of them reaches a folder."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zarr.abc.store import Store


class Draft:
    def __init__(self) -> None:
        self._files: dict[str, bytes] = {}
        self._stores: dict[str, dict[str, Any]] = {}

    def write(self, name: str, content: bytes) -> None:
        self._files[name] = content

    def zarr_store(self, name: str) -> "Store":
        from zarr.storage import MemoryStore

        return MemoryStore(self._stores.setdefault(name, {}))

    def entries(self) -> dict[str, bytes | dict[str, bytes]]:
        """Each file's content; for a Zarr store, that of its files."""
        stores = {name: {key: part.to_bytes() for key, part in own.items()} for name, own in self._stores.items()}
        return {**stores, **self._files}
