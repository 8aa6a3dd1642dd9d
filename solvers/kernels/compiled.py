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
    save = compiled._cache.save_overload

    def save_alone(*arguments: Any) -> None:
        """Two processes that save different signatures at once would file one's code under the other's name."""
        with suppress(OSError), filelock.FileLock(Path(compiled._cache.cache_path) / "lock", timeout=10):
            save(*arguments)

    compiled._cache.save_overload = save_alone
    return compiled


def inner_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that allocates nothing. It skips reference counting, which threads would otherwise contend for."""
    return kernel(function, _nrt=False)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper for kernels, expanded in place so that passing arrays costs no reference counting."""
    return numba.njit(inline="always", error_model="numpy")(function)
