"""Which rows belong to a series of specimens, judged by whole columns of labels."""

import re
from itertools import groupby

from scalebridge.readers.decimals import looks_numeric
from scalebridge.readers.summaries.labels import is_next, is_offshoot, is_telling, shape
from scalebridge.readers.summaries.layout import Arrangement

_NAMED_PART = re.compile(r"(.{1,80}[-/_])[^\W\d]{2,80}")
_SHORTEST_CODE = 5


def in_series(table: Arrangement, kept: list[int]) -> list[bool] | None:
    """For every place, whether it fits a series that the kept places form; None if they form none."""
    # Mixes or ages may take turns like a series, but the specimens have more labels.
    by_variety = sorted(table.labels, key=lambda column: -len({column[place] for place in kept}))
    return next(filter(None, (_members(column, kept) for column in by_variety)), None)


def stands_alone(cells: list[str], index: int) -> bool:
    """A label that fills several rows is a group's name."""
    return cells[max(index - 1, 0) : index + 2].count(cells[index]) == 1


def _members(column: list[str], kept: list[int]) -> list[bool]:
    cells = [column[place] for place in kept]
    linked: set[int] = set()
    for is_alike, links in groupby(range(1, len(cells)), lambda index: _are_alike(cells[index - 1], cells[index])):
        ends = list(links)
        if is_alike and (len(ends) > 1 or _follows(cells[ends[0] - 1], cells[ends[0]])):
            linked.update(ends, [ends[0] - 1])
    members = [cells[index] for index in linked if stands_alone(cells, index)]
    # Some of a column of masses rise by chance.
    if len(members) < max(2, len(cells) / 3, 0.8 * sum(map(looks_numeric, cells))):
        return []
    shapes = set(map(shape, members))
    # Codes such as 3fa9c1 have no shape in common, but a length.
    lengths = set(map(len, members)) if 2 * len(shapes) > len(members) + 1 else set()
    fitting = {
        cell
        for cell in set(column)
        if (shape(cell) in shapes or (len(cell) in lengths and "9" in shape(cell)) or is_offshoot(cell, shapes))
        and not (shape(cell).endswith("W") and is_telling(cell))
    }
    return [cell in fitting for cell in column]


def _follows(first: str, second: str) -> bool:
    """As 4 does 3, or C30-mid does C30-top."""
    ours, theirs = _NAMED_PART.fullmatch(first), _NAMED_PART.fullmatch(second)
    return is_next(second, first) or bool(ours and theirs and ours[1] == theirs[1])


def _are_alike(first: str, second: str) -> bool:
    if first == second or _follows(first, second):
        return first != second
    if looks_numeric(first) and looks_numeric(second):
        return first.isdecimal() and second.isdecimal() and (len(first), first) < (len(second), second)
    is_coded = all("9" in shape(cell) and not shape(cell).endswith("W") for cell in (first, second))
    return is_coded and (shape(first) == shape(second) or len(first) == len(second) >= _SHORTEST_CODE)
