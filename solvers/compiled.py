"""The decorator that every compiled kernel goes through."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use and cache on disk. Division follows IEEE rules, as in NumPy."""
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    except RuntimeError:
        # Numba found no writable cache folder: a read-only install run by a user without a home.
        return numba.njit(nogil=True, error_model="numpy", **options)(function)


def inner_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that allocates nothing. It skips reference counting, which threads would otherwise contend for."""
    return kernel(function, _nrt=False)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper for kernels, expanded in place so that passing arrays costs no reference counting."""
    return numba.njit(inline="always", error_model="numpy")(function)
