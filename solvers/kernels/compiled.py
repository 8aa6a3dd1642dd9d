"""The decorators that every compiled kernel goes through, and their cache on disk."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import filelock
import numba
import platformdirs
from numba.core.caching import IndexDataCacheFile

_DIGEST_BYTES = 32


@cache
def _cache_folder() -> Path:
    """Outside the package, which may be read-only, and named after all source that has kernels.

    Numba notices a change only in a kernel's own file, and would go on running an old copy of what it calls.
    """
    digest = hashlib.sha256()
    for package in ("geometry", "solvers"):
        for path in sorted(Path(str(resources.files(f"scalebridge.{package}"))).rglob("*.py")):
            digest.update(path.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("scalebridge")
    return Path(root) / digest.hexdigest()[:16]


class _CheckedFiles(IndexDataCacheFile):
    """A kernel's index and machine code. What is damaged counts as missing, and so is compiled and written again."""

    def save(self, key: Any, data: Any) -> None:
        # Two processes that save different signatures at once would lose each other's entries in the index.
        # A soft lock would outlive a killed process, so where there is no other it goes without.
        lock = filelock.FileLock(Path(self._cache_path) / "lock", fallback_to_soft=False)
        with suppress(OSError):
            lock.acquire(timeout=10)
        try:
            with suppress(OSError):
                super().save(key, (key, data))
        finally:
            lock.release()

    def load(self, key: Any) -> Any:
        # A new index reuses the old one's file names, for other signatures.
        owner, data = super().load(key) or (None, None)
        return data if owner == key else None

    def _dump(self, entry: Any) -> bytes:
        """Numba's reader ignores what follows its own bytes."""
        content: bytes = super()._dump(entry)
        return content + hashlib.sha256(content).digest()

    def _load_data(self, name: str) -> Any:
        """Damaged machine code would not raise, but crash the process."""
        content = Path(self._data_path(name)).read_bytes()
        intact = hashlib.sha256(content[:-_DIGEST_BYTES]).digest() == content[-_DIGEST_BYTES:]
        return super()._load_data(name) if intact else None

    def _load_index(self) -> dict[Any, str]:
        # Damaged bytes can raise anything while they are decoded.
        with suppress(Exception):
            return dict(super()._load_index())
        return {}


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use and cache on disk. Division follows IEEE rules, as in NumPy."""
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_cache_folder())
    try:
        compiled.enable_caching()
    except RuntimeError:
        # No folder is writable, so every process compiles for itself.
        return compiled
    finally:
        numba.config.CACHE_DIR = usual
    compiled._cache._cache_file.__class__ = _CheckedFiles
    return compiled


def inner_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that allocates nothing. It skips reference counting, which threads would otherwise contend for."""
    return kernel(function, _nrt=False)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper for kernels, expanded in place so that passing arrays costs no reference counting."""
    return numba.njit(inline="always", error_model="numpy")(function)
