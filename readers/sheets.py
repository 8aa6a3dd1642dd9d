"""The header of a CSV file or a workbook, and the rows under it."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, count, islice
from pathlib import Path
from typing import Any, NamedTuple

from charset_normalizer import from_bytes

from scalebridge.readers.decimals import Stored, looks_numeric
from scalebridge.readers.errors import ReadError
from scalebridge.readers.workbooks import UnreadableWorkbook, read_workbook

_LARGEST_FILE = 50_000_000
_MOST_ROWS, _MOST_CELLS, _ROWS_ABOVE_HEADER = 200_000, 10_000_000, 200
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Row(NamedTuple):
    number: int
    """As a spreadsheet would show it."""
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    rows: list[Row]
    """None is empty, or shorter than the header."""
    separator: str | None = None
    """None for a workbook, whose numbers are `Stored`."""
    titles: tuple[str, ...] = ()
    """The cells above the header."""


def read_sheet(path: Path, is_heading: Callable[[str], bool], name: str | None = None) -> Sheet | None:
    """The rows under the header, which has a heading that `is_heading` accepts; None if there is no such row."""
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ReadError(f"{path} is larger than a table may be ({_LARGEST_FILE // 10**6} MB)")
        content = path.read_bytes()
    except OSError as error:
        raise ReadError(f"cannot read {path}: {error.strerror}") from error
    # By content, since testing machines export text under the name `.xls`.
    if content.startswith(_WORKBOOK_STARTS):
        return _from_workbook(path, is_heading, name)
    if name is not None:
        raise ReadError(f"{path} is not a workbook, and has no sheets: leave out --sheet")

    decoded = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if decoded is None:
        raise ReadError(f"{path} is no workbook, and no text in UTF-8, UTF-16 or Windows-1252: save it as CSV in UTF-8")
    text = str(decoded)
    try:
        headers = {each: header for each in ";\t|," if (header := _header(_split(text, each), is_heading))}
        if not headers:
            return None
        # With a single column no separator shows, and the first one leaves decimal commas whole.
        separator = max(headers, key=lambda each: len(headers[each].cells))
        return _below(headers[separator], _split(text, separator), separator)
    except csv.Error as error:
        raise ReadError(f"{path} is not a CSV table: {error}") from error


def _from_workbook(path: Path, is_heading: Callable[[str], bool], name: str | None) -> Sheet | None:
    try:
        sheets = read_workbook(path, name)
    except UnreadableWorkbook as error:
        raise ReadError(f"{path} {error}") from None
    headers = {title: header for title, rows in sheets.items() if (header := _header(_tidy(rows), is_heading))}
    if len(headers) > 1:
        raise ReadError(f"{path} has specimens on the sheets {list(headers)}: choose one with --sheet")
    return next((_below(header, _tidy(sheets[title]), None) for title, header in headers.items()), None)


def _split(text: str, separator: str) -> Iterator[Row]:
    return _tidy(enumerate(csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True), 1))


def _tidy(rows: Iterable[tuple[int, list[Any]]]) -> Iterator[Row]:
    """Without empty rows, and without the empty cells at the end of a row."""
    for number, cells in rows:
        if cells.count("") < len(cells):
            texts = [cell if cell == "" else _text(cell) for cell in cells]
            if width := max(compress(count(1), texts), default=0):
                yield Row(number, texts[:width])


def _text(cell: Any) -> str:
    if isinstance(cell, str | bool):
        return " ".join(str(cell).split())
    # A spreadsheet works to 15 digits; those beyond would make 0.1 + 0.2 look finely measured.
    return Stored(f"{cell:.15g}")


def _header(rows: Iterable[Row], is_heading: Callable[[str], bool]) -> Row | None:
    """A title, a line of metadata or a mix called E can look like a heading too, but has fewer words beside it."""
    headed = [row for row in islice(rows, _ROWS_ABOVE_HEADER) if any(map(is_heading, set(row.cells) - {""}))]
    return max(headed, key=lambda row: sum(not looks_numeric(cell) for cell in row.cells if cell), default=None)


def _below(header: Row, rows: Iterable[Row], separator: str | None) -> Sheet:
    titles: list[str] = []
    body, cells_so_far = [], 0
    for number, cells in rows:
        if number < header.number:
            titles += filter(None, cells)
        elif number > header.number and cells != header.cells:
            body.append(Row(number, cells + [""] * (len(header.cells) - len(cells))))
            cells_so_far += len(body[-1].cells)
            if len(body) > _MOST_ROWS or cells_so_far > _MOST_CELLS:
                raise ReadError(f"a table may have {_MOST_ROWS:,} rows and {_MOST_CELLS:,} cells at most")
    return Sheet(header.cells, body, separator, tuple(titles))
