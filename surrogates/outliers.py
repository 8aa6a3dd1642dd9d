"""Values that stand apart from the rest of their column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

_NINES = re.compile(r"9{3,}|99925")
_HUGE = 1e20
_CODE_FACTOR = 2
_TRIMMED = 0.05
_FALSE_ALARMS = 5e-4
_NORMAL_RANGE = 3.3
_WIDEST_REACH = 30
_SMALLEST_STEP = 0.4


@dataclass(frozen=True, order=True)
class Outlier:
    number: int
    """Of the realisation, or of the table's row."""
    name: str
    value: float
    kept: bool
    """False for a code that stands for no result, such as −9999."""


def named_outliers(names: Sequence[str], values: np.ndarray, numbers: np.ndarray) -> list[Outlier]:
    """Among values (n, names), whose rows have these numbers. One for each row at most."""
    return _named(names, values, numbers, np.column_stack([outliers(column) for column in values.T]), kept=True)


def named_codes(names: Sequence[str], values: np.ndarray, numbers: np.ndarray) -> list[Outlier]:
    return _named(names, values, numbers, np.column_stack([codes(column) for column in values.T]), kept=False)


def _named(
    names: Sequence[str], values: np.ndarray, numbers: np.ndarray, apart: np.ndarray, kept: bool
) -> list[Outlier]:
    rows = np.flatnonzero(apart.any(axis=1))
    found = zip(numbers[rows].tolist(), rows, apart[rows].argmax(axis=1), strict=True)
    return sorted(Outlier(number, names[column], float(values[row, column]), kept) for number, row, column in found)


def codes(column: np.ndarray) -> np.ndarray:
    """Which values are codes for "no result", such as −9999, −999.25 or 1e300. A code among its like is a number."""
    size = np.abs(column)
    candidates = np.flatnonzero((size >= 99) & (size < _HUGE))
    leading = size[candidates] / 10 ** np.floor(np.log10(size[candidates]))
    nines = np.zeros(len(column), bool)
    for place in candidates[leading > 9.989]:
        nines[place] = _NINES.fullmatch(f"{size[place]:.12g}".replace(".", "").rstrip("0")) is not None
    rest = column[~nines & (size < _HUGE)]
    if not len(rest):
        return np.zeros(len(column), bool)
    low, high = rest.min(), rest.max()
    # A few readings can agree so well that a real 9990 lies far outside their range.
    other_size = (size > _CODE_FACTOR * np.abs(rest).max()) | (_CODE_FACTOR * size < np.abs(rest).min())
    far = other_size & ((column < low - (high - low)) | (column > high + (high - low)))
    far |= ((column < 0) & (low >= 0)) | ((column > 0) & (high <= 0))
    return (nines & far) | (size >= max(_HUGE, 1e6 * np.abs(rest).max()))


def outliers(column: np.ndarray) -> np.ndarray:
    """Which values lie far beyond the central 90 %, further than one normal or log-normal sample in a thousand would.

    Zeros among positive values are blocked cells, and no outliers.
    """
    positive = (column >= 0).all()
    counted = np.flatnonzero(column > 0 if positive else np.isfinite(column))
    values, count = np.log(column[counted]) if positive else column[counted], len(counted)
    found = np.zeros(len(column), bool)
    if count < 3:
        return found
    trimmed = max(int(_TRIMMED * count), 1)
    for signed in (values, -values):
        rest = np.sort(signed)[trimmed * (count > 4) : -trimmed]
        width = rest[-1] - rest[0]
        widths = min(stdtrit(len(rest) - 1, 1 - _FALSE_ALARMS / count) / _NORMAL_RANGE, _WIDEST_REACH)
        # The logarithms of values that reach down to zero trail far out by themselves.
        reach = widths * width * (1 + min(width, 1) * positive)
        if widths == _WIDEST_REACH or width < 1e-5:
            # A few readings may agree by chance, or by rounding.
            reach = max(reach, _SMALLEST_STEP * (1 if positive else abs(rest[-1])))
        found[counted] |= signed > rest[-1] + reach
    return found
