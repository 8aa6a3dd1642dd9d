"""A laboratory's table, one row a specimen, as measurements."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
from natsort import natsorted

from scalebridge.readers import headings
from scalebridge.readers.decimals import Stored, decimal_marks, is_no_result, looks_numeric, parse_numbers
from scalebridge.readers.errors import ReadError
from scalebridge.readers.headings import Column
from scalebridge.readers.sheets import Row, Sheet, read_sheet
from scalebridge.readers.summaries.clues import Suspect
from scalebridge.readers.summaries.labels import is_summary_word
from scalebridge.readers.summaries.search import find_summaries

_MOST_GROUPS, _MOST_LISTED, _ROWS_SAMPLED = 200, 10, 200
# In MPa. Below, a bare modulus might be in GPa; above, it is stiffer than diamond.
_BARE_MODULI = (1500, 1.3e6)
_DITTO = ("〃", '"', "”", "„")


@dataclass(frozen=True)
class Request:
    """What to take from a table, and the user's word on what it leaves open."""

    loads: Collection[str] = ()
    """The load cases that a column of energies may be named after."""
    column: str | None = None
    """Any one quantity. By default, the elastic constants or the energies."""
    by: str | None = None
    sheet: str | None = None
    decimal: Literal["point", "comma"] | None = None
    specimen_rows: Collection[int] | Literal["all"] = ()
    summary_rows: Collection[int] = ()


@dataclass(frozen=True)
class Table:
    kind: Literal["constants", "energies", "quantity"]
    """One or two of `K`, `G`, `E` and `nu`; energies by load case; or the one column that was asked for."""
    columns: tuple[Column, ...]
    groups: dict[str | None, dict[str, np.ndarray]]
    """For each group, the values of each column under its name, in its unit."""
    rows: dict[str | None, np.ndarray]
    """For each group, its specimens' row numbers in the file."""
    notes: tuple[str, ...]


def read_table(location: str | os.PathLike[str], request: Request) -> Table:
    path = Path(location).expanduser()
    sheet = _sheet(path, request)
    by = None if request.by is None else headings.index_of(request.by, sheet.header, "--by")
    columns, notes = _columns(path, sheet, by, request)
    for column in columns:
        _refuse_subcolumns(column, sheet)
    rows = _specimen_rows(sheet, columns, by, request, notes)
    if not rows:
        raise ReadError(f"{path} has no row with a value under {' and '.join(repr(each.heading) for each in columns)}")
    values = {column.name: _values(column, rows, sheet, request, notes) for column in columns}
    members = {None: list(range(len(rows)))} if by is None else _groups(sheet, rows, by)
    groups = {group: {name: each[own] for name, each in values.items()} for group, own in members.items()}
    numbers = np.array([row.number for row in rows])
    return Table(
        kind="quantity" if request.column is not None else "energies" if columns[0].unit == "N·mm" else "constants",
        columns=tuple(columns),
        groups=groups,
        rows={group: numbers[own] for group, own in members.items()},
        notes=tuple(notes),
    )


def _sheet(path: Path, request: Request) -> Sheet:
    def is_wanted(heading: str) -> bool:
        if request.column is None:
            return headings.is_known(heading, request.loads)
        return headings.is_called(heading, request.column)

    # Failing that, any header will do, for the message that lists its columns.
    sheet = read_sheet(path, is_wanted, request.sheet) or read_sheet(
        path, lambda heading: not looks_numeric(heading), request.sheet
    )
    if sheet is None:
        raise ReadError(f"{path} has no row of headings: put one such as `E [GPa]` above the values")
    return headings.with_unit_row(sheet)


def _columns(path: Path, sheet: Sheet, by: int | None, request: Request) -> tuple[list[Column], list[str]]:
    if request.column is not None:
        column = headings.named_column(request.column, sheet.header)
        if column.index == by:
            raise ReadError(f"--column and --by both name {column.heading!r}: --by takes the column of the groups")
        return [column], []

    # A column that the form provides and nobody filled in would make every row incomplete.
    header = [
        heading if heading and index != by and any(not is_no_result(row.cells[index]) for row in sheet.rows) else ""
        for index, heading in enumerate(sheet.header)
    ]
    columns, notes = headings.elastic_columns(header, request.loads)
    if not columns and any(headings.is_known(each, request.loads) for each in set(sheet.header) - set(header)):
        columns, notes = headings.elastic_columns(
            [heading * (index != by) for index, heading in enumerate(sheet.header)], request.loads
        )
    if not columns:
        raise ReadError(_no_known_heading(path, sheet, request))
    for bare in (each for each in columns if each.factor is None and len(each.heading) == 1):
        # G is also a weight, and K a coefficient.
        if any(each.unit and each.factor for each in columns):
            raise ReadError(
                f"column {bare.heading!r} has no unit, unlike the other: "
                f"if it holds a modulus, head it `{bare.heading} [MPa]` or `[GPa]`; if not, rename it"
            )
    return columns, notes


def _no_known_heading(path: Path, sheet: Sheet, request: Request) -> str:
    rows = sheet.rows[:_ROWS_SAMPLED]
    numeric = [
        heading
        for index, heading in enumerate(sheet.header)
        if heading and 2 * sum(looks_numeric(row.cells[index]) for row in rows) >= max(len(rows), 1)
    ]
    energy = f", and none like `{next(iter(request.loads))} [N·mm]` for an energy" if request.loads else ""
    remedy = (
        f"Choose one of its numeric columns with --column: {headings.listed(numeric)}"
        if numeric
        else "It has no column of numbers for --column either; separate the cells by commas, semicolons or tabs"
    )
    return f"{path} has no heading like `E [GPa]`, `K [MPa]`, `G [MPa]` or `nu`{energy}. {remedy}"


def _refuse_subcolumns(column: Column, sheet: Sheet) -> None:
    """A heading that is merged over several columns stands in the first, and the others would be lost."""
    right, rows = column.index + 1, sheet.rows[:_ROWS_SAMPLED]
    # Past the end of a CSV file's header, a decimal comma is the likelier cause.
    if any(sheet.header[right : right + 1]) or (sheet.separator == "," and right == len(sheet.header)):
        return
    beside = ["".join(row.cells[right : right + 1]) for row in rows if looks_numeric(row.cells[column.index])]
    if 2 * sum(map(looks_numeric, beside)) > len(beside):
        raise ReadError(
            f"the column to the right of {column.heading!r} has numbers, but no heading: if they are further "
            "specimens, give each a row of its own; if not, give every column a heading of its own, in one row"
        )


def _specimen_rows(
    sheet: Sheet, columns: list[Column], by: int | None, request: Request, notes: list[str]
) -> list[Row]:
    used = [column.index for column in columns]
    named = {*request.summary_rows, *(() if request.specimen_rows == "all" else request.specimen_rows)}
    if missing := named - {row.number for row in sheet.rows}:
        raise ReadError(f"specimen_rows or summary_rows has {_listed(missing)}, which is empty or not below the header")
    comments = {row.number for row in sheet.rows if _is_comment(row, by) and row.number not in named}
    summaries = set(request.summary_rows)
    rows = [row for row in sheet.rows if row.number not in comments and row.number not in summaries]
    for row in rows if sheet.separator else ():
        if len(row.cells) > len(sheet.header) and not all(is_no_result(row.cells[index]) for index in used):
            raise ReadError(
                f"row {row.number} has more cells than the header: give every column a heading, and with decimal "
                "commas separate the cells by semicolons"
            )

    if request.specimen_rows != "all":
        suspects = find_summaries(rows, used, by, set(request.specimen_rows))
        if doubtful := [each for each in suspects if not each.is_sure]:
            raise ReadError(_in_doubt(doubtful, request))
        summaries |= {each.number for each in suspects}
    incomplete = {row.number for row in rows if any(is_no_result(row.cells[index]) for index in used)} - summaries
    if summaries:
        notes.append(f"Left out as summaries of other rows: {_listed(summaries)}.")
    if incomplete or comments:
        alone = " --column takes every value of one column." * (len(used) > 1 and bool(incomplete))
        notes.append(f"Left out as incomplete or as comments: {_listed(incomplete | comments)}.{alone}")
    return [row for row in rows if row.number not in summaries and row.number not in incomplete]


def _is_comment(row: Row, by: int | None) -> bool:
    """`#1` is the number of a specimen, `#A` may be a group, and `####` hides a value."""
    first = row.cells[0]
    return first[:1] == "#" and (
        first[1:2] in ("", " ") or (by != 0 and first[1].isalpha() and not first[-1].isdigit())
    )


def _in_doubt(doubtful: Sequence[Suspect], request: Request) -> str:
    first, numbers = doubtful[0], [each.number for each in doubtful]
    rows = "rows {} to {}".format(*first.of)
    what = f"equals the {first.statistic} of {rows}" if first.statistic else f"is set apart from {rows}"
    others = f"; so may {_listed(numbers[1:])}" if numbers[1:] else ""

    def option(key: str, given: Collection[int] | str) -> str:
        if key == "specimen_rows" and len(numbers) > 10 * _MOST_LISTED:
            return f"--set {key}=all"
        return f"--set {key}={','.join(map(str, sorted([*given, *numbers[: 10 * _MOST_LISTED]])))}"

    return (
        f"row {first.number} {what}, and may or may not be a specimen{others}. "
        f"If it is no specimen, delete it or add {option('summary_rows', request.summary_rows)}; "
        f"if it is a specimen, add {option('specimen_rows', request.specimen_rows)}"
    )


def _listed(numbers: Collection[int]) -> str:
    first = ", ".join(map(str, sorted(numbers)[:_MOST_LISTED]))
    more = f" and {len(numbers) - _MOST_LISTED} more" * (len(numbers) > _MOST_LISTED)
    return f"row{'s' * (len(numbers) > 1)} {first}{more}"


def _values(column: Column, rows: list[Row], sheet: Sheet, request: Request, notes: list[str]) -> np.ndarray:
    is_ratio = request.column is None and column.name == "nu"
    cells = [(row.number, row.cells[column.index]) for row in rows]
    if column.unit == "%":
        cells = [(number, cell[:-1] if cell.endswith("%") else cell) for number, cell in cells]
    values = parse_numbers(cells, column.heading, _decimal_mark(column, rows, sheet, request))
    low, high, wanted = (-1, 0.5, "between −1 and 0.5") if is_ratio else (1e-30, 1e30, "positive, from 1e-30 to 1e30")
    for place in np.flatnonzero((values <= low) | (values >= high)):
        hint = "if it is a code for no result, empty the cell"
        if values.max() < 0 and not is_ratio:
            hint = "if your machine counts compression as negative, flip the sign"
        elif values[place] < 0 and not is_ratio:
            hint = f"check its sign; {hint}"
        raise ReadError(f"column {column.heading!r}, row {cells[place][0]}: {values[place]:g} must be {wanted}; {hint}")
    # The workbook's reader does not tell a cell's format.
    stored = values[[isinstance(cell, Stored) for _, cell in cells]]
    if column.unit == "%" and len(stored) and stored.min() < 1 and stored.max() < 2:
        raise ReadError(
            f"column {column.heading!r} holds {stored[0]:g}, which a cell formatted as per cent shows as "
            f"{100 * stored[0]:g} %: save the sheet as CSV, which holds what is shown, or take the % out of the heading"
        )
    if column.factor is None:
        if unit := headings.other_stress_unit(sheet):
            raise ReadError(
                f"column {column.heading!r} has no unit, and the table mentions {unit}: "
                f"put the column's unit in its heading, as in `{column.heading} [MPa]` or `{column.heading} [ksi]`"
            )
        if not _BARE_MODULI[0] <= np.median(values) <= _BARE_MODULI[1]:
            raise ReadError(
                f"column {column.heading!r} has no unit, and may not be in MPa: "
                f"head it `{column.heading} [GPa]`, `[MPa]`, `[psi]` or the like"
            )
        notes.append(f"Column {column.heading!r} has no unit, and is taken to be in MPa.")
    return values * (column.factor or 1)


def _decimal_mark(column: Column, rows: list[Row], sheet: Sheet, request: Request) -> str | None:
    """For a column that does not show its own, since every number in it is like 37.407."""
    if request.decimal:
        return "." if request.decimal == "point" else ","
    marks = {mark for row in rows[:_ROWS_SAMPLED] for mark in ",." if mark in row.cells[column.index]}
    if sheet.separator == ",":
        return "." if "," not in marks else None
    # As 37.407 MPa and 37,407 MPa are both possible; as GPa or as a ratio only the decimal is.
    only_decimal = request.column is None and (column.name == "nu" or (column.factor or 1) > 1)
    if only_decimal or column.unit.casefold() == "gpa":
        return marks.pop() if len(marks) == 1 else None
    # Labels such as 1.2 have points in any language, so only a comma elsewhere tells.
    elsewhere = decimal_marks(cell for row in rows[:_ROWS_SAMPLED] for cell in row.cells)
    return "," if elsewhere == {","} else None


def _group_names(sheet: Sheet, rows: list[Row], by: int) -> list[str]:
    """A name that is written once for its block, as in a merged cell, holds until the next."""
    specimens = {row.number for row in rows}
    is_once = not any(first.cells[by] == second.cells[by] != "" for first, second in pairwise(rows))
    names, name = [], ""
    for number, cells in sheet.rows:
        if cells[by] not in _DITTO:
            name = cells[by] or name * is_once
        if number in specimens:
            if not name:
                raise ReadError(f"column {sheet.header[by]!r}, row {number} is empty: give every specimen its group")
            names.append(name)
        elif cells[by] and (is_summary_word(name) or _is_comment(Row(number, cells), by)):
            name = ""
    return names


def _groups(sheet: Sheet, rows: list[Row], by: int) -> dict[str | None, list[int]]:
    heading, names = sheet.header[by], _group_names(sheet, rows, by)
    members: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        members.setdefault(name.casefold(), []).append(place)
    if len(members) > _MOST_GROUPS:
        raise ReadError(
            f"column {heading!r} has {len(members)} different values, and there may be {_MOST_GROUPS} groups at most"
        )
    # Neither the order of the groups nor their spelling depends on the order of the rows.
    return {str(min(names[place] for place in members[key])): members[key] for key in natsorted(sorted(members))}
