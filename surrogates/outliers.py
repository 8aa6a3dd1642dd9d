"""Values that stand apart from the rest of their column."""

import re

import numpy as np
from scipy.special import stdtrit

_NINES = re.compile(r"9{3,}|99925")
_HUGE = 1e20
_TRIMMED = 0.05
_FALSE_ALARMS = 5e-4
_NORMAL_RANGE = 3.3
_WIDEST_REACH = 30
_SMALLEST_STEP = 0.4


def placeholders(column: np.ndarray) -> np.ndarray:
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
    far = (column < low - (high - low)) | (column > high + (high - low)) | ((column < 0) & (low >= 0))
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
