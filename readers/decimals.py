"""The numbers in a table's cells, with a decimal comma or point."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scalebridge.readers.errors import ReadError

_NUMERIC = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_PLAIN = re.compile(r"[-+]?(?=\.?\d)(\d*)\.?(\d*)(?:[eE]([-+]?\d{1,3}))?")
_GROUPED = re.compile(r"[-+]?\d{1,3}([.,]\d{3})+")
_DECIMAL_OR_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_NO_RESULT = re.compile(r"|[-–—]+|n[./]?a\.?|nan|null|#[^\d#].*|err:\d+", re.IGNORECASE)
_BARE = str.maketrans(
    {" ": None, "'": None, "’": None, "−": "-"} | dict(zip("０１２３４５６７８９．，－", "0123456789.,-", strict=True))
)


class Stored(str):
    """A number that a workbook holds as a number, so that its point is surely a decimal point."""

    __slots__ = ()


class Reading(NamedTuple):
    value: float
    step: float
    """The place of its last digit, zeros at the end of a whole number aside: 0.01 for 37.90, and 100 for 37900."""


def looks_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell.translate(_BARE)) is not None


def is_no_result(cell: str) -> bool:
    """An empty cell, a dash, `n/a`, or a spreadsheet's error such as `#DIV/0!`."""
    return _NO_RESULT.fullmatch(cell) is not None


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Those that the cells show beyond doubt: 37,4 shows a comma, and 37,407 nothing."""
    marks = set()
    for cell in cells:
        if ("," in cell or "." in cell) and not isinstance(cell, Stored):
            text = cell.translate(_BARE)
            if not _DECIMAL_OR_THOUSANDS.fullmatch(text) and _number(text, mark := _last_mark(text)):
                marks.add(mark)
    return marks


def readings(cells: Sequence[str]) -> list[Reading | None]:
    """The likeliest number in each cell of a column, also in `±0.64`, `37.9 ± 0.6` or `1,7 %`."""
    marks = decimal_marks(cells)
    decimal = marks.pop() if len(marks) == 1 else None
    return [
        _reading(cell if isinstance(cell, Stored) else cell.strip("±%").partition("±")[0], decimal) for cell in cells
    ]


def parse_numbers(cells: Sequence[tuple[int, str]], heading: str, decimal: str | None) -> np.ndarray:
    """One column, from its cells and their rows. `decimal` is the mark to go by if the column does not show its own."""
    marks = decimal_marks(cell for _, cell in cells)
    if len(marks) > 1:
        raise ReadError(f"column {heading!r} mixes decimal commas and decimal points: use one of them")
    decimal = marks.pop() if marks else decimal
    values = []
    for row, cell in cells:
        if not (reading := _reading(cell, decimal)):
            raise ReadError(f"column {heading!r}, row {row}: {cell!r} is not a number; correct it, or empty the cell")
        if decimal is None and ("," in cell or "." in cell) and not isinstance(cell, Stored):
            raise ReadError(
                f"column {heading!r}, row {row}: {cell} may be a decimal or thousands; "
                "name the decimal mark with --set decimal=point or --set decimal=comma"
            )
        values.append(reading.value)
    return np.array(values)


def _reading(cell: str, decimal: str | None) -> Reading | None:
    text = cell.translate(_BARE)
    return _number(text, "." if isinstance(cell, Stored) else decimal or _last_mark(text))


@lru_cache(maxsize=2**14)
def _number(text: str, decimal: str) -> Reading | None:
    whole, mark, fraction = text.partition(decimal)
    if _GROUPED.fullmatch(whole):
        whole = whole.replace(",", "").replace(".", "")
    elif "." in whole:
        return None
    match = _PLAIN.fullmatch(text := whole + "." * bool(mark) + fraction)
    if not match or not math.isfinite(value := float(text)):
        return None
    digits, decimals, exponent = match.groups()
    # Of 100 or 30,000 the second digit counts too.
    zeros = min(len(digits) - len(digits.rstrip("0")), max(len(digits) - 2, 0))
    return Reading(value, float(f"1e{int(exponent or 0) + (-len(decimals) if decimals else zeros)}"))


def _last_mark(text: str) -> str:
    last = "," if text.rfind(",") > text.rfind(".") else "."
    # A mark that repeats separates thousands.
    return last if text.count(last) < 2 else ",."[last == ","]
