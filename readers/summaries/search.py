"""The table is read downwards, then upwards, and each row is compared with the blocks of specimens before it."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from scalebridge.readers.sheets import Row
from scalebridge.readers.summaries.blocks import CENTRAL, PICKED, Block
from scalebridge.readers.summaries.clues import DOUBTFUL, SURE, Candidate, Suspect
from scalebridge.readers.summaries.doubts import numbers_the_columns, unclear_places
from scalebridge.readers.summaries.labels import is_summary_word
from scalebridge.readers.summaries.layout import Arrangement

_LONGEST_RUN, _PATTERN_ROWS, _LONG_TABLE = 12, 8, 1000
# Under fewer or more specimens, a last row with no mark at all is far likelier one of them than their mean.
_WITH_BARE_MEAN = range(3, 50)
Run = list[tuple[Candidate, Suspect]]


def find_summaries(
    rows: Sequence[Row], used: Sequence[int], by: int | None, specimens: Collection[int]
) -> list[Suspect]:
    """The rows that are summaries, or may be. `used` and `by` are columns; `specimens` are rows known to be none."""
    if numbers_the_columns(rows) and rows[0].number not in specimens:
        # Specimen 2 of mix 1 may well have the value 3.
        points = SURE if sum(map(bool, rows[0].cells)) > 3 else DOUBTFUL
        numbering = Suspect(rows[0].number, None, (rows[1].number, rows[-1].number), points, ())
        return [numbering, *_among(Arrangement.of(rows[1:], used, by), specimens)]
    return _among(Arrangement.of(rows, used, by), specimens)


def _among(table: Arrangement, specimens: Collection[int]) -> list[Suspect]:
    found: dict[int, Suspect] = {}
    for downwards in (True, False):
        order = [place for place in table.measured_places if not (place in found and found[place].is_sure)]
        for place, each in _Pass(table, order if downwards else order[::-1], specimens, downwards).suspects().items():
            found[place] = max(found.get(place, each), each, key=lambda suspect: suspect.points)

    # What a label stands for in one place, it stands for in all.
    labelled = [each for each in found.values() if each.label and each.statistic]
    repeats = Counter((each.label, each.statistic) for each in labelled)
    labels = {label for label, _ in repeats}
    suspects = {}
    for place, each in found.items():
        is_repeated = repeats[each.label, each.statistic] > 1
        points = max(each.points + is_repeated, DOUBTFUL if each.label in labels else 0)
        if points >= DOUBTFUL:
            is_named = any(own and table.are_leading[index] for index, own in each.label)
            recurs = is_repeated and is_named and each.statistic == "mean"
            suspects[place] = replace(each, points=points, is_odd=each.is_odd or recurs)

    for place in list(_of_scattered_groups(table, suspects)):
        del suspects[place]
    unclear = {place for place in unclear_places(table, suspects) if table.numbers[place] not in specimens}
    plain = [table.numbers[place] for place in table.measured_places if place not in suspects and place not in unclear]
    for place in unclear:
        span = (plain or table.numbers)[0], (plain or table.numbers)[-1]
        stray = Suspect(table.numbers[place], None, span, DOUBTFUL, ())
        suspects[place] = replace(suspects.get(place, stray), points=DOUBTFUL)
    return [suspects[place] for place in sorted(suspects)]


def _of_scattered_groups(table: Arrangement, suspects: dict[int, Suspect]) -> Iterator[int]:
    """In a table in the order of testing, a rare mix breaks the series. It equals nothing, and has other specimens."""
    if not (vague := {place: each for place, each in suspects.items() if each.label and not each.statistic}):
        return
    kept = [Counter(cell for place, cell in enumerate(column) if place not in suspects) for column in table.labels]
    for place, each in vague.items():
        cells = [(index, table.labels[index][place]) for index, _ in each.label]
        if all(cell and kept[index][cell] > 2 and not is_summary_word(cell) for index, cell in cells):
            yield place


class _Pass:
    """In one direction. A position is an index into `order`, which holds places in the table."""

    def __init__(self, table: Arrangement, order: list[int], specimens: Collection[int], downwards: bool) -> None:
        self._table, self._order, self._specimens, self._downwards = table, order, specimens, downwards
        self._all, self._since_summary, self._since_gap, self._means = Block(), Block(), Block(), Block()
        self._groups: list[dict[str, Block]] = [defaultdict(Block) for _ in table.groupings]
        self._since_new_group = [Block() for _ in table.groupings]
        steps = [abs(table.numbers[second] - table.numbers[first]) for first, second in pairwise(order)]
        usual = min(steps, default=1)
        self._gap_before = [False, *(step > usual for step in steps), True]
        self._found: dict[int, Suspect] = {}
        self._unexplained: dict[int, Suspect] = {}
        self._last_rows: dict[int, dict[int, Suspect | None]] = defaultdict(dict)

    def suspects(self) -> dict[int, Suspect]:
        """By their place in the table."""
        position = 0
        while position < len(self._order):
            if self._all.places and self._stands_out(position) and (length := self._summaries_from(position)):
                position += length
            else:
                self._keep(position)
                position += 1
        bare_means = {
            place: each
            for kind, last_rows in self._last_rows.items()
            if all(last_rows.values()) and len(last_rows) > (kind > 0)
            for place, each in last_rows.items()
            if each
        }
        return self._unexplained | bare_means | self._found

    def _keep(self, position: int) -> None:
        place = self._order[position]
        if position and self._order[position - 1] in self._found:
            self._since_summary = Block()
        if self._gap_before[position]:
            self._since_gap = Block()
        for index, keys in enumerate(self._table.groupings):
            if self._all.places and keys[place] != keys[self._all.places[-1]]:
                self._since_new_group[index] = Block()
            self._groups[index][keys[place]].places.append(place)
        for block in (self._all, self._since_summary, self._since_gap, *self._since_new_group):
            block.places.append(place)

    def _stands_out(self, position: int) -> bool:
        """False for most rows of a long table, which are then spared the arithmetic."""
        table, order = self._table, self._order
        if position + _LONGEST_RUN >= len(order) or len(order) < _LONG_TABLE:
            return True
        last, place, following = self._all.places[-1], order[position], order[position + 1]
        if (
            self._gap_before[position + 1]
            or order[position - 1] != last
            or table.is_new_in_shape(place, self._recent())
        ):
            return True
        column, reading = table.first_reading(place)
        tally = self._since_summary.tally(column)
        return (
            tally.is_finer(reading)
            or any(tally.is_far(each) for each in (reading, column[following]) if each)
            or any(
                keys[last] == keys[place] != keys[following] and all(self._last_rows[kind].values())
                for kind, keys in enumerate(table.groupings, 2)
            )
        )

    def _recent(self) -> list[int]:
        return (self._since_summary if len(self._since_summary.places) > 1 else self._all).places[-_PATTERN_ROWS:]

    def _summaries_from(self, start: int) -> int:
        """Judges together the rows from here on that may be summaries, and returns how many are."""
        run = list(self._run_from(start))
        if not run:
            return 0
        first = run[0][0]
        points = _with_support(run, self._gap_before[start], self._gap_before[start + len(run)])
        if points[0] < 1 or not any(
            each.statistic and own >= DOUBTFUL for (_, each), own in zip(run, points, strict=True)
        ):
            if (unmatched := first.unmatched(self._since_summary)).is_sure:
                self._found[first.place] = unmatched
                return 1
            if unmatched.points:
                self._unexplained[first.place] = unmatched
            self._note_last_row(start, first)
            return 0
        length = max(index for index, own in enumerate(points) if own >= DOUBTFUL) + 1
        for (row, each), own in zip(run[:length], points, strict=False):
            # What is numbered like a specimen, or may be one called Max, is never left out unasked.
            is_numbered = row.continues and not (row.has_word and row.breaks)
            may_be_named = row is first and row.has_sign and row.label_points == 1 and each.statistic in CENTRAL
            self._found[row.place] = replace(
                each, points=DOUBTFUL if is_numbered or may_be_named else max(own, DOUBTFUL)
            )
            if each.statistic == "mean":
                self._means.places.append(row.place)
        return length

    def _run_from(self, start: int) -> Iterator[tuple[Candidate, Suspect]]:
        first = None
        for position, place in enumerate(self._order[start : start + _LONGEST_RUN], start):
            row = Candidate.at(self._table, place, self._recent(), self._order[position + 1 : position + 3])
            # A specimen that happens to match does not join the summaries beside it.
            if self._table.numbers[place] in self._specimens or (first and not row.goes_with(first)):
                return
            matches = (each for block in dict.fromkeys(self._blocks(row)) for each in row.matches(block))
            best = max(matches, key=lambda each: each.points, default=None) or row.unmatched(self._since_summary)
            if first and not (best.statistic or best.points):
                return
            first = first or row
            yield row, best
            if not (best.statistic or best.points):
                return

    def _blocks(self, row: Candidate) -> Iterator[Block]:
        yield from (self._since_summary, self._since_gap, *self._since_new_group, self._all)
        if not row.label_points:
            return
        yield self._means
        text = " ".join(column[row.place] for column in self._table.labels).casefold()
        for keys, groups in zip(self._table.groupings, self._groups, strict=True):
            yield groups[keys[self._all.places[-1]]]
            for key, group in groups.items():
                if key and key in text and re.search(rf"(?<![^\W_]){re.escape(key)}(?![^\W_])", text):
                    yield group

    def _note_last_row(self, position: int, row: Candidate) -> None:
        """With no label to go by, a mean shows only by ending the table, or every block of one kind."""
        last, following = self._all.places[-1], row.following
        column, reading = self._table.first_reading(row.place)
        tally = self._all.tally(column)
        is_marked = row.label_points > 0 or reading.step < tally.step
        # Nobody puts a mean above its specimens without a label.
        is_usual = self._downwards or (any(self._table.are_leading) and tally.ties_rarely(reading))
        ends_table = following is None and (is_marked or (is_usual and len(self._all.places) in _WITH_BARE_MEAN))
        ends_gap = self._gap_before[position + 1] and not self._gap_before[position]
        ends_group = [
            keys[row.place] == keys[last] and (following is None or keys[following] != keys[last])
            for keys in self._table.groupings
        ]
        blocks = zip(
            (self._all, self._since_gap, *self._since_new_group), (ends_table, ends_gap, *ends_group), strict=True
        )
        for kind, (block, is_ended) in enumerate(blocks):
            if is_ended and len(block.places) > 1:
                self._last_rows[kind][row.place] = row.as_bare_centre(block)


def _with_support(run: Run, gap_before: bool, gap_after: bool) -> list[int]:
    """Each row's points, with those for its neighbours: a mean with a standard deviation under it is no accident."""
    equalled = {each.statistic for _, each in run} - {None}
    shown = {each.statistic for row, each in run if each.points + 2 * row.continues > 0} - {None}
    has_both_ends = {"minimum", "maximum"} <= equalled and (gap_after or len(equalled) > 2)
    is_telling = has_both_ends or len(equalled) > 3 or any(each.points >= DOUBTFUL for _, each in run)
    points = []
    for row, each in run:
        own = each.points + (gap_before and gap_after and bool(each.statistic or each.points))
        if row.label or each.statistic not in PICKED:
            own += (2 if each.statistic else 1) * bool(shown - {each.statistic})
        elif is_telling and not row.continues:
            own = max(own, DOUBTFUL)
        points.append(own)
    return points
