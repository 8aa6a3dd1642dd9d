"""A second look at what the search has kept and left out, with the whole table in view. It only ever adds doubt."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby, pairwise
from statistics import median_low

from scalebridge.readers.sheets import Row
from scalebridge.readers.summaries.blocks import PICKED
from scalebridge.readers.summaries.clues import Suspect
from scalebridge.readers.summaries.labels import is_summary_sign, is_summary_word, is_telling, shape
from scalebridge.readers.summaries.layout import Arrangement
from scalebridge.readers.summaries.series import in_series, stands_alone

_ENDS = {"min", "max"}
# Mixes are mostly called by capitals and digits.
_WORD = re.compile(r"[^\W\d_A-Z]{2}")


def numbers_the_columns(rows: Sequence[Row]) -> bool:
    """The first row is 1, 2, 3 …, and the next one is not specimen 2."""
    cells = [cell.strip("()") for cell in rows[0].cells if cell] if len(rows) > 1 else []
    is_counting = len(cells) > 1 and all(cell == str(number) for number, cell in enumerate(cells, 1))
    return is_counting and (len(cells) > 2 or next(filter(None, rows[1].cells)) != "2")


def unclear_places(table: Arrangement, suspects: Mapping[int, Suspect]) -> set[int]:
    """Those kept that are not plainly specimens, and those left out that are not plainly none."""
    kept = [place for place in table.measured_places if place not in suspects]
    if members := in_series(table, kept):
        worded = {place for place in suspects if any(is_summary_word(column[place]) for column in table.labels)}
        return {place for place in table.measured_places if members[place] == (place in suspects)} - worded
    return {*_strays(table, kept, suspects), *_too_fine(table, kept), *_unproved(table, suspects)}


def _too_fine(table: Arrangement, kept: list[int]) -> list[int]:
    """The result of a formula among measured values."""
    for column in table.used:
        steps = {place: reading.step for place in kept if (reading := column[place])}
        usual = median_low(steps.values()) if steps else 0
        if finer := [place for place, step in steps.items() if step < usual / 5000]:
            return finer
    return []


def _strays(table: Arrangement, kept: list[int], suspects: Mapping[int, Suspect]) -> set[int]:
    columns = [[column[place] for place in kept] for column in table.labels]
    indices = set(_foot(table, kept, columns))
    for number, (cells, is_leading) in enumerate(zip(columns, table.are_leading, strict=True)):
        labelled = (place for place, each in suspects.items() if is_leading and number in dict(each.label))
        of_summaries, counts = Counter(table.labels[number][place] for place in labelled), Counter(cells)
        indices.update(
            (index for index, cell in enumerate(cells) if of_summaries[cell] >= counts[cell] and _WORD.search(cell)),
            _oddly_labelled(cells, is_leading),
            _oddly_filled(cells, is_leading),
        )
    return {kept[index] for index in indices}


def _unproved(table: Arrangement, suspects: Mapping[int, Suspect]) -> Iterator[int]:
    """A summary takes a word or a number that no specimen would have, in its own row or in those beside it."""
    for _, numbered in groupby(enumerate(sorted(suspects)), lambda pair: pair[1] - pair[0]):
        run = {place: [column[place] for column in table.labels] for _, place in numbered}
        ends = {place: {cell[:3].casefold() for cell in run[place] if is_summary_sign(cell)} & _ENDS for place in run}
        odd = {place for place in run if suspects[place].is_odd and not ends[place]}
        proved = odd | {place for place in run if any(map(is_summary_word, run[place]))}
        has_both_ends = sorted(chain(*ends.values())) == sorted(_ENDS)
        uses = Counter(suspects[place].statistic for place in run)
        for place in run.keys() - proved:
            statistic = suspects[place].statistic
            # Any specimen may be the smallest, or be called Max.
            belongs = has_both_ends if ends[place] else statistic not in (*PICKED, None) and uses[statistic] == 1
            if not (proved and belongs):
                yield place


def _oddly_labelled(cells: list[str], is_leading: bool) -> Iterator[int]:
    """With a word such as `Target`, a word among groups of several rows, or one that recurs among names that do not."""
    texts = [index for index, cell in enumerate(cells) if _is_text(cell)]
    alone = [index for index in texts if stands_alone(cells, index)]
    groups, counts = {cells[index] for index in set(texts).difference(alone)}, Counter(cells)
    is_grouped = 2 * (len(texts) - len(alone)) >= len(cells) and groups.isdisjoint(cells[index] for index in alone)
    is_named = sum(counts[cells[index]] == 1 for index in alone) >= max(4, 0.6 * len(cells))
    for index in alone:
        cell = cells[index]
        if is_telling(cell) or (is_leading and _WORD.search(cell) and (is_grouped or (is_named and counts[cell] > 1))):
            yield index


def _oddly_filled(cells: list[str], is_leading: bool) -> range:
    """The first or last rows lack what all others have, or have a label where those have none."""
    runs = [(is_filled, len(list(run))) for is_filled, run in groupby(bool(shape(cell)) for cell in cells)]
    if len(runs) != 2:
        return range(0)
    (is_filled, head), (_, foot) = runs
    # What only a few rows have to the right of the values is a remark.
    if not is_leading and is_filled != (head > foot):
        return range(0)
    return range(head, len(cells)) if head >= foot else range(head)


def _foot(table: Arrangement, kept: list[int], columns: list[list[str]]) -> Iterator[int]:
    """A last block, shorter than the others, whose rows share no label with any."""
    steps = [table.numbers[second] - table.numbers[first] for first, second in pairwise(kept)]
    usual = min(steps, default=1)
    starts = [0, *(index for index, step in enumerate(steps, 1) if step > usual), len(kept)]
    *others, last = (end - start for start, end in pairwise(starts))
    if others and last < min(others):
        counts = list(map(Counter, columns))
        for index in range(starts[-2], len(kept)):
            uses = [own[cell] for own, cells in zip(counts, columns, strict=True) if _is_text(cell := cells[index])]
            is_worded = any(_WORD.search(cells[index]) for cells in columns)
            if (is_worded and max(uses, default=0) == 1) or (last == 1 and not uses):
                yield index


def _is_text(cell: str) -> bool:
    return shape(cell) not in ("", "9")
