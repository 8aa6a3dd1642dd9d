"""Named numbers in what a user's function returns."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from scalebridge.readers.errors import ReadError


def read_returned(result: Any, names: Sequence[str]) -> list[float]:
    """Whatever carries names is matched by them, and anything else is taken in order."""
    if result is None or isinstance(result, str | bytes | Set):
        raise ReadError(f"the simulator returned {repr(result)[:80]}, and not the measurements {list(names)}")
    entries = _entries(result, names)
    labels, values = [str(label) for label, _ in entries], [value for _, value in entries]
    if all(labels.count(name) == 1 for name in names):
        values = [values[labels.index(name)] for name in names]
    elif isinstance(result, Mapping) or labels != [str(place) for place in range(len(labels))]:
        raise ReadError(f"the simulator returned {labels[:20]}, and must name each of {list(names)} once")
    elif len(values) != len(names):
        raise ReadError(f"the simulator returned {len(values)} numbers for the measurements {list(names)}")
    return [_as_number(value, name) for value, name in zip(values, names, strict=True)]


def _entries(result: Any, names: Sequence[str]) -> list[tuple[Any, Any]]:
    """Labels and values. What has no labels is numbered from 0, as pandas does. No library is imported to ask."""
    if fields := getattr(result, "_fields", None):
        return list(zip(fields, result, strict=True))
    if fields := getattr(getattr(result, "dtype", None), "names", None):
        return [(field, result[field]) for field in fields]
    if hasattr(result, "coords") and not isinstance(result, Mapping):
        labellings = [np.ravel(each) for each in result.coords.values() if each.size == result.size]
        if worded := [each for each in labellings if each.dtype.kind in "OUT" or set(map(str, each)) >= set(names)]:
            labels = max(worded, key=lambda each: len(set(map(str, each)) & set(names)))
            return list(zip(labels, np.ravel(result), strict=True))
        return list(enumerate(np.atleast_1d(np.squeeze(result))))
    if hasattr(result, "columns") and result.shape[1] == 1 and not set(names) <= set(result.columns):
        is_by_row = result.shape[0] > 1 or result.index[0] in names
        return list((result.iloc[:, 0] if is_by_row else result).items())
    if hasattr(result, "items"):
        return list(result.items())
    if hasattr(result, "__len__") or hasattr(result, "__float__"):
        return list(enumerate(result if np.iterable(result) else [result]))
    # A dataclass, or any other object with attributes.
    known = dict.fromkeys([*getattr(result, "__dict__", ()), *names])
    return [(name, getattr(result, name)) for name in known if hasattr(result, name)]


def _as_number(value: Any, name: str) -> float:
    if isinstance(value, float):
        return float(value)
    if np.ma.is_masked(value):
        return np.nan
    try:
        # NumPy's own conversion would drop an imaginary part.
        return float(value.item() if hasattr(value, "item") else value)
    except TypeError, ValueError, RuntimeError, OverflowError:
        raise ReadError(
            f"the simulator returned {repr(value)[:80]} for `{name}`, which is not one real number"
        ) from None
