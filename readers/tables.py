"""A laboratory's table, one row a specimen, as measurements in MPa and N·mm."""

import os
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from natsort import natsorted

from scalebridge.readers.errors import ReadError
from scalebridge.readers.sheets import Sheet, parse_numbers, read_sheet

_STRESS = {"pa": 1e-6, "kpa": 1e-3, "mpa": 1.0, "gpa": 1e3, "n/mm2": 1.0, "kn/mm2": 1e3, "mn/m2": 1.0, "n/m2": 1e-6}
_STRESS |= {"psi": 0.00689475729, "ksi": 6.89475729}
_ENERGY = {"nmm": 1.0, "mj": 1.0, "j": 1e3, "nm": 1e3, "knmm": 1e3, "kj": 1e6}
_RATIO = {"": 1.0, "-": 1.0, "1": 1.0}
_NAMES = {
    "E": r"e|e ?c?m|e modul(us)?|(young'?s?|elastic) modulus( e)?|modulus of elasticity( e)?",
    "K": r"k|bulk( modulus)?( k)?",
    "G": r"g|shear( modulus)?( g)?",
    "nu": r"nu|ν|v|poisson('?s)?( ratio)?( nu| ν)?",
}
_BRACKETED = re.compile(r"(.*?) ?[\[(]([^\[(]*)[\])]")
_SUMMARY_ROW = re.compile(
    r"(mean|average|avg|median|total|sum|min|max|sd|st(andar)?d\.?( ?dev(iation)?\.?)?|cov?|cv)( value)?:?"
)
_EMPTY = {"", "-", "–", "na", "n/a", "#n/a", "nan", "null"}
_MOST_GROUPS = 200
# A bare modulus below this might be in GPa.
_SURELY_MPA = 1500


@dataclass(frozen=True)
class Table:
    groups: dict[str | None, dict[str, np.ndarray]]
    """For each group: `K` and `G`, `E` with one of `nu`, `K` and `G`, a single modulus, or energies by load case."""
    rows: dict[str | None, np.ndarray]
    """For each group, its specimens' row numbers in the file."""
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Column:
    index: int
    heading: str
    quantity: str
    factor: float | None
    """None if no unit is given."""
    is_energy: bool = False


def read_table(
    location: str | os.PathLike[str],
    loads: Collection[str],
    by: str | None = None,
    sheet_name: str | None = None,
    only: str | None = None,
) -> Table:
    path = Path(location).expanduser()
    sheet = read_sheet(path, lambda heading: _column(0, heading, loads) is not None, sheet_name)
    if sheet is None:
        raise ReadError(
            f"{path} has no heading like `E [GPa]`, `K [MPa]`, `G [MPa]` or `nu`, "
            f"and none like `{next(iter(loads))} [N·mm]` for the energy of a load case"
        )
    sheet = _with_unit_row(sheet)
    if only is not None:
        sheet = replace(sheet, header=[each if each in (only, by) else "" for each in sheet.header])
    columns, notes = _chosen(sheet, loads, by)
    rows, skipped = _specimen_rows(sheet, columns)
    if skipped:
        listed = ", ".join(map(str, skipped[:10])) + ", …" * (len(skipped) > 10)
        notes.append(f"Left out as incomplete or as summaries: row{'s' * (len(skipped) > 1)} {listed}.")
    if not rows:
        raise ReadError(f"{path} has no row with a value under {' and '.join(repr(each.heading) for each in columns)}")
    values = {column.quantity: _values(column, rows, sheet.separator, notes) for column in columns}
    members = _groups(sheet.header, rows, by) if by is not None else {None: list(range(len(rows)))}
    groups = {group: {name: each[own] for name, each in values.items()} for group, own in members.items()}
    numbers = np.array([number for number, _ in rows])
    return Table(groups, {group: numbers[own] for group, own in members.items()}, tuple(notes))


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").replace("_", " ").split())


def _unit(text: str) -> str:
    return re.sub(r"[\s·⋅*.^\[\]()]", "", _plain(text)).replace("–", "-")


def _name_and_unit(heading: str) -> tuple[str, str]:
    text = _plain(heading)
    if match := _BRACKETED.fullmatch(text):
        return match[1], _unit(match[2])
    for cut in re.finditer(r" in |,? ?/ ?|,? ", text):
        if _unit(text[cut.end() :]) in _STRESS | _ENERGY:
            return text[: cut.start()], _unit(text[cut.end() :])
    return text, ""


def _column(index: int, heading: str, loads: Collection[str]) -> _Column | None:
    if len(heading) > 200:
        return None
    name, unit = _name_and_unit(heading)
    name = name.replace("-", " ").strip()
    if unit in _ENERGY:
        case = re.sub(r"^(w|energy) | energy$", "", name)
        known = {_plain(load).replace("-", " "): load for load in loads}
        return _Column(index, heading, known[case], _ENERGY[unit], True) if case in known else None
    for quantity, pattern in _NAMES.items():
        units = _RATIO if quantity == "nu" else _STRESS
        if re.fullmatch(pattern, name) and (unit in units or not unit):
            return _Column(index, heading, quantity, units.get(unit))
    return None


def _with_unit_row(sheet: Sheet) -> Sheet:
    """Units often stand in a row of their own, under the names."""
    below = [str(cell) for cell in sheet.rows[0][1]] if sheet.rows else []
    if not any(_unit(cell) in _STRESS for cell in below):
        return sheet
    header = [
        f"{name} [{_unit(unit)}]" if _unit(unit) in _STRESS else name
        for name, unit in zip(sheet.header, below, strict=False)
    ]
    return replace(sheet, header=header, rows=sheet.rows[1:])


def _chosen(sheet: Sheet, loads: Collection[str], by: str | None) -> tuple[list[_Column], list[str]]:
    found: dict[str, _Column] = {}
    notes = []
    for index, heading in enumerate(sheet.header):
        if by is not None and _plain(heading) == _plain(by):
            continue
        column = _column(index, heading, loads)
        name, unit = _name_and_unit(heading)
        if column is None and (unit in _ENERGY or any(re.fullmatch(pattern, name) for pattern in _NAMES.values())):
            notes.append(f"Column {heading!r} is not used: its unit, or its load case, is not one of those known.")
        elif column and found.setdefault(column.quantity, column) is not column:
            raise ReadError(
                f"the columns {found[column.quantity].heading!r} and {heading!r} hold the same quantity: keep one"
            )
    choices = [[name for name, column in found.items() if column.is_energy]]
    choices += [names.split() for names in ("K G", "E nu", "E G", "E K", "K nu", "G nu", "E", "K", "G")]
    names = next((names for names in choices if names and set(names) <= set(found)), None)
    if names is None:
        raise ReadError("Poisson's ratio alone determines no modulus: add a column such as `E [GPa]`")
    if unused := [column.heading for name, column in found.items() if name not in names]:
        notes.append(f"Not used, since the other columns determine the same: {', '.join(unused)}.")
    return [found[name] for name in names], notes


def _specimen_rows(sheet: Sheet, columns: list[_Column]) -> tuple[list[tuple[int, list]], list[int]]:
    rows, skipped = [], []
    for number, row in sheet.rows:
        texts = [_plain(str(cell)) for cell in row]
        if (
            any(texts[column.index] in _EMPTY for column in columns)
            or any(map(_SUMMARY_ROW.fullmatch, texts))
            or (texts[0][:1] == "#" and not texts[0][1:2].isdigit())
        ):
            skipped.append(number)
        elif sheet.separator and any(texts[len(sheet.header) :]):
            raise ReadError(
                f"row {number} has more cells than the header: with decimal commas, separate the cells by semicolons"
            )
        else:
            rows.append((number, row))
    return rows, skipped


def _values(column: _Column, rows: list[tuple[int, list]], separator: str | None, notes: list[str]) -> np.ndarray:
    cells = [(number, row[column.index]) for number, row in rows]
    # As 37.407 MPa and 37,407 MPa are both possible; as GPa or as a ratio only the decimal is.
    values = parse_numbers(
        cells, column.heading, separator, column.quantity != "nu" and (column.factor or 1) <= 1 and separator != ","
    )
    low, high, wanted = (
        (-1, 0.5, "between −1 and 0.5") if column.quantity == "nu" else (0, 1e30, "positive, and below 1e30")
    )
    for place in np.flatnonzero((values <= low) | (values >= high)):
        hint = "if it is a code for no result, empty the cell"
        if values.max() < 0 and not low:
            hint = "if your machine counts compression as negative, flip the sign"
        elif values[place] < 0 and not low:
            hint = f"check its sign; {hint}"
        raise ReadError(f"column {column.heading!r}, row {cells[place][0]}: {values[place]:g} must be {wanted}; {hint}")
    if column.factor is None:
        if np.median(values) < _SURELY_MPA:
            raise ReadError(f"column {column.heading!r} has no unit: head it `{column.heading} [GPa]` or `[MPa]`")
        notes.append(f"Column {column.heading!r} has no unit, and is taken to be in MPa.")
    return values * (column.factor or 1)


def _groups(header: list[str], rows: list[tuple[int, list]], by: str) -> dict[str | None, list[int]]:
    matches = [
        index for index, heading in enumerate(header) if _plain(by) in (_plain(heading), _name_and_unit(heading)[0])
    ]
    if len(matches) != 1:
        raise ReadError(f"--by must name exactly one of the columns {[name for name in header if name]}, not {by!r}")
    members: dict[str, list[int]] = {}
    for place, (number, row) in enumerate(rows):
        if not (label := str(row[matches[0]])):
            raise ReadError(
                f"column {by!r}, row {number} is empty: give every specimen its group, without merged cells"
            )
        members.setdefault(label.casefold(), []).append(place)
    if len(members) > _MOST_GROUPS:
        raise ReadError(
            f"column {by!r} has {len(members)} different values, and there may be {_MOST_GROUPS} groups at most"
        )
    # Neither the order of the groups nor their spelling depends on the order of the rows.
    return {
        min(str(rows[place][1][matches[0]]) for place in members[key]): members[key]
        for key in natsorted(sorted(members))
    }
