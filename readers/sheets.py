"""The cells of a CSV or xlsx file, and the numbers in them."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from charset_normalizer import from_bytes

from scalebridge.readers.errors import ReadError

_LARGEST_FILE = 50_000_000
_MOST_ROWS, _MOST_COLUMNS, _ROWS_ABOVE_HEADER = 200_000, 500, 200
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
Row = tuple[int, list[Any]]
"""The number that a spreadsheet would show, and the cells."""


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    rows: list[Row]
    separator: str | None = None


def read_sheet(path: Path, is_heading: Callable[[str], bool], name: str | None = None) -> Sheet | None:
    """The rows under the first one with a heading that `is_heading` accepts; None if there is no such row."""
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ReadError(f"{path} is larger than a table may be ({_LARGEST_FILE // 10**6} MB)")
        content = path.read_bytes()
    except OSError as error:
        raise ReadError(f"cannot read {path}: {error.strerror}") from error
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ReadError(f"{path} is not CSV or xlsx: save it as one of those")
    if content.startswith(b"PK") or path.suffix.lower() in (".xlsx", ".xlsm"):
        return _from_workbook(content, path, is_heading, name)

    decoded = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if decoded is None:
        raise ReadError(f"{path} is not a text file: save it as CSV in UTF-8")
    text = str(decoded)
    try:
        sheets = [
            _below_header(_split(text, separator, _ROWS_ABOVE_HEADER), is_heading, separator) for separator in ";\t|,"
        ]
        # With a single column no separator shows, and the first one leaves decimal commas whole.
        best = max(filter(None, sheets), key=lambda sheet: len(sheet.header), default=None)
        return best and _below_header(_split(text, best.separator or ";", _MOST_ROWS + 1), is_heading, best.separator)
    except csv.Error as error:
        raise ReadError(f"{path} is not a CSV table: {error}") from error


def _split(text: str, separator: str, rows: int) -> list[list[Any]]:
    return list(islice(csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True), rows))


def _below_header(
    rows: Sequence[Sequence[Any]], is_heading: Callable[[str], bool], separator: str | None = None
) -> Sheet | None:
    if len(rows) > _MOST_ROWS:
        raise ReadError(f"a table may have {_MOST_ROWS:,} rows at most")
    cleaned = [
        [" ".join(cell.split()) if isinstance(cell, str) else "" if cell is None else cell for cell in row]
        for row in rows
    ]
    headed = [
        index for index, row in enumerate(cleaned[:_ROWS_ABOVE_HEADER]) if any(is_heading(str(cell)) for cell in row)
    ]
    if not headed:
        return None
    # A title, or a line of metadata, can look like a heading too, but it has fewer cells.
    first = max(headed, key=lambda index: sum(cell != "" for cell in cleaned[index]))
    header = [str(cell) for cell in cleaned[first]]
    body = [
        (number, row + [""] * (len(header) - len(row))) for number, row in enumerate(cleaned[first + 1 :], first + 2)
    ]
    return Sheet(
        header, [(number, row) for number, row in body if any(cell != "" for cell in row) and row != header], separator
    )


def _from_workbook(content: bytes, path: Path, is_heading: Callable[[str], bool], name: str | None) -> Sheet | None:
    import openpyxl

    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()) > 10 * _LARGEST_FILE:
            raise ReadError(f"{path} unpacks to more than a table may be")
        sheets = {}
        for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            rows = [row[:_MOST_COLUMNS] for row in islice(sheet.iter_rows(values_only=True), _MOST_ROWS + 1)]
            if found := _below_header(rows, is_heading):
                sheets[sheet.title] = found
    except ReadError:
        raise
    except Exception as error:
        raise ReadError(f"{path} is damaged, or is not an xlsx workbook ({error})") from error
    chosen = [sheet for title, sheet in sheets.items() if name is None or title.casefold() == name.casefold()]
    if sheets and len(chosen) != 1:
        raise ReadError(f"{path} has specimens on the sheets {list(sheets)}: choose one with --sheet")
    return chosen[0] if chosen else None


def parse_numbers(
    cells: Sequence[tuple[int, Any]], heading: str, separator: str | None, thousands_likely: bool
) -> np.ndarray:
    """One column. Whether a comma or a point is the decimal mark is decided for the column as a whole."""
    texts = {row: re.sub(r"[\s'’]", "", cell).replace("−", "-") for row, cell in cells if isinstance(cell, str)}
    marked = {row: text for row, text in texts.items() if "," in text or "." in text}
    clear = {_decimal_mark(text) for text in marked.values() if not _GROUPED.fullmatch(text)}
    decimal = clear.pop() if len(clear) == 1 else None
    if clear:
        raise ReadError(f"column {heading!r} mixes decimal commas and decimal points: use one of them")
    if marked and decimal is None:
        row, example = next(iter(marked.items()))
        decimal = _decimal_mark(example)
        if thousands_likely or (decimal == "," and separator == ","):
            raise ReadError(
                f"column {heading!r}, row {row}: {example} may be a decimal or thousands; save it without separators"
            )

    values = []
    for row, cell in cells:
        text = texts.get(row, str(cell))
        if row in marked:
            whole, mark, fraction = text.partition(decimal or ".")
            grouped = re.fullmatch(r"[-+]?\d{1,3}([.,]\d{3})+", whole)
            text = (re.sub("[.,]", "", whole) if grouped else whole) + "." * bool(mark) + fraction
        if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) or not np.isfinite(float(text)):
            raise ReadError(f"column {heading!r}, row {row}: {cell!r} is not a number; correct it, or empty the cell")
        values.append(float(text))
    return np.array(values)


def _decimal_mark(text: str) -> str:
    last = text[max(text.rfind(","), text.rfind("."))]
    # A mark that repeats separates thousands.
    return last if text.count(last) == 1 else ",."[last == ","]
