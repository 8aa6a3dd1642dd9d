"""The quantity and the unit that a column's heading names."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import chain

from scalebridge.readers.decimals import looks_numeric
from scalebridge.readers.errors import ReadError
from scalebridge.readers.materials import MEGAPASCALS
from scalebridge.readers.sheets import Sheet

_ENERGY = {"nmm": 1.0, "mj": 1.0, "j": 1e3, "nm": 1e3, "knmm": 1e3, "kj": 1e6}
_RATIO = {"": 1.0, "-": 1.0, "1": 1.0}
_NAMES = {
    "E": r"e|e ?c?m|e modul(us)?|(young'?s?|elastic) modulus( e)?|modulus of elasticity( e)?",
    "K": r"k|bulk( modulus)?( k)?",
    "G": r"g|shear( modulus)?( g)?",
    "nu": r"nu|ν|poisson('?s)?( ratio)?( nu| ν| v)?",
}
_BRACKETED = re.compile(r"(.*?) ?[\[(（［]([^\[(（［]*)[\])）］]")
_OTHER_UNIT = re.compile(
    r"[\[(].*[\])]|[%‰]|[kmµμ]?[Ngm]|cm|MN|[^\W\d]{1,3}[²³23]?/\(?[^\W\d]{1,3}[²³23]?\)?|[cm]?m[²³23]"
)
_STRESS_IN_TEXT = re.compile(r"(?<![^\W\d_])(Pa|(?i:[kmg]pa|[pkm]si|[a-z]{1,3}/(mm|cm|m|in)\^?[²2]))(?![^\W_])")
_LONGEST_HEADING = 200


@dataclass(frozen=True)
class Column:
    index: int
    heading: str
    name: str
    """Of its quantity."""
    unit: str
    """Of the results."""
    factor: float | None
    """From the cells to that unit; None for a modulus whose heading has no unit."""


def plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").replace("_", " ").split())


def is_known(heading: str, loads: Collection[str]) -> bool:
    return _known_column(0, heading, loads) is not None


def is_called(heading: str, name: str) -> bool:
    """With its unit or without. A unit in a row of its own is not yet in the heading."""
    return _name(heading) == _name(name) or _name(heading) == plain(name) or plain(heading) == _name(name)


def index_of(name: str, header: list[str], option: str) -> int:
    """The closest spelling wins, so that `e` and `E`, or `fc [MPa]` and `fc [psi]`, can be told apart."""
    for spelling in (str, plain, _spelled_alike):
        same = [index for index, heading in enumerate(header) if heading and spelling(heading) == spelling(name)]
        if same:
            break
    else:
        same = [index for index, heading in enumerate(header) if heading and _name(heading) == plain(name)]
    if len(same) != 1:
        raise ReadError(f"{option} must name exactly one of the columns {listed(header)}, not {name!r}")
    return same[0]


def listed(headings: list[str], most: int = 30) -> str:
    named = [repr(heading[:_LONGEST_HEADING]) for heading in headings if heading]
    return ", ".join(named[:most]) + ", …" * (len(named) > most)


def with_unit_row(sheet: Sheet) -> Sheet:
    """Units often stand in a row of their own, under the names."""
    below = sheet.rows[0].cells if sheet.rows else []
    units = [
        cell.strip("[]()") if _unit(cell) in MEGAPASCALS | _ENERGY or _OTHER_UNIT.fullmatch(cell) else ""
        for cell in below
    ]
    if not any(units) or any(map(looks_numeric, below)):
        return sheet
    header = [
        f"{name} [{unit}]" if name and unit and plain(unit) != "n/a" else name
        for name, unit in zip(sheet.header, units, strict=False)
    ]
    return replace(sheet, header=header, rows=sheet.rows[1:])


def other_stress_unit(sheet: Sheet) -> str | None:
    """One that is not MPa, anywhere in the sheet: in a title, say, or a column of units."""
    cells = dict.fromkeys(chain(sheet.titles, sheet.header, *(row.cells for row in sheet.rows)))
    units = (match[0] for cell in cells for match in _STRESS_IN_TEXT.finditer(cell))
    return next((unit for unit in units if MEGAPASCALS.get(_unit(unit)) != 1), None)


def named_column(name: str, header: list[str]) -> Column:
    """Any quantity, under the name and in the unit of its heading."""
    index = index_of(name, header, "--column")
    quantity, unit = _name_and_unit(header[index])
    return Column(index, header[index], quantity or header[index], "" if _unit(unit) in _RATIO else unit, 1.0)


def elastic_columns(header: list[str], loads: Collection[str]) -> tuple[list[Column], list[str]]:
    """The columns that determine the moduli best, and notes on those that come close."""
    found: dict[str, Column] = {}
    notes = []
    for index, heading in enumerate(header):
        column, name = _known_column(index, heading, loads), _name(heading)
        if column is None and name == "v" and _unit(_name_and_unit(heading)[1]) in _RATIO:
            notes.append(f"Column {heading!r} is not used: if it holds Poisson's ratio, head it `nu`.")
        elif column is None and (_unit(_name_and_unit(heading)[1]) in _ENERGY or _constant(name)):
            notes.append(f"Column {heading!r} is not used: its unit, or its load case, is not one of those known.")
        elif column and found.setdefault(column.name, column) is not column:
            raise ReadError(
                f"the columns {found[column.name].heading!r} and {heading!r} hold the same quantity: "
                "keep one, or choose one with --column"
            )
    choices = [[name for name, column in found.items() if column.unit == "N·mm"]]
    choices += [names.split() for names in ("K G", "E nu", "E G", "E K", "K nu", "G nu", "E", "K", "G")]
    names = next((names for names in choices if names and set(names) <= set(found)), [])
    if unused := [column.heading for name, column in found.items() if name not in names]:
        if not names:
            raise ReadError(
                "Poisson's ratio alone determines no modulus: add a column such as `E [GPa]`, or use --column"
            )
        notes.append(f"Not used, since the other columns determine the same: {', '.join(unused)}.")
    return [found[name] for name in names], notes


def _unit(text: str) -> str:
    return re.sub(r"[\s·⋅*.^\[\]()]", "", plain(text)).replace("–", "-")


def _name_and_unit(heading: str) -> tuple[str, str]:
    """Both as they are written."""
    if len(heading) > _LONGEST_HEADING:
        return heading, ""
    if match := _BRACKETED.fullmatch(heading):
        return match[1].rstrip("_,"), match[2].strip()
    for cut in re.finditer(r"[ _]in[ _]|,? ?/ ?|,?[ _]|,", heading, re.IGNORECASE):
        unit = heading[cut.end() :]
        # A lone letter, as in `modulus G` or `specimen m`, is more often a symbol.
        if _unit(unit) in MEGAPASCALS | _ENERGY or (
            _OTHER_UNIT.fullmatch(unit) and not (len(unit) == 1 and unit.isalpha())
        ):
            return heading[: cut.start()], unit
    return heading, ""


def _name(heading: str) -> str:
    return plain(_name_and_unit(heading)[0])


def _spelled_alike(heading: str) -> str:
    return f"{_name(heading)} [{_unit(_name_and_unit(heading)[1])}]"


def _constant(name: str) -> str | None:
    return next((each for each, pattern in _NAMES.items() if re.fullmatch(pattern, name.replace("-", " "))), None)


def _known_column(index: int, heading: str, loads: Collection[str]) -> Column | None:
    name, unit = _name(heading).replace("-", " ").strip(), _unit(_name_and_unit(heading)[1])
    if unit in _ENERGY:
        case = re.sub(r"^(w|energy) | energy$", "", name)
        known = {plain(load).replace("-", " "): load for load in loads}
        return Column(index, heading, known[case], "N·mm", _ENERGY[unit]) if case in known else None
    constant = _constant(name)
    if constant == "nu":
        return Column(index, heading, constant, "", 1.0) if unit in _RATIO else None
    return (
        Column(index, heading, constant, "MPa", MEGAPASCALS.get(unit))
        if constant and (not unit or unit in MEGAPASCALS)
        else None
    )
