"""The points that one row gets for being a summary of one block.

+2  its label breaks the specimens' series; +1 if it only differs    -2  its label continues their series
+2  it has a word such as `Mean`; +1 for a sign such as `Max`        -1  another column holds a value of its own
+1  it equals the mean of three or more
+2  it equals a spread, sum or count that no specimen would
+3  it has more digits than three specimens or more; +1 than two
+2  at most, for the same statistic in other columns
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from scalebridge.readers.summaries.blocks import CENTRAL, Block, Readings
from scalebridge.readers.summaries.labels import Fit, fit, is_summary_sign, is_summary_word, shape
from scalebridge.readers.summaries.layout import Arrangement

DOUBTFUL, SURE = 2, 3
Label = tuple[tuple[int, str], ...]
"""The columns in which a row leaves the specimens' pattern, each with the shape of its cell."""


@dataclass(frozen=True)
class Suspect:
    number: int
    """Of its row."""
    statistic: str | None
    """None if it equals none, but is labelled or placed like a summary."""
    of: tuple[int, int]
    """The first and the last row of the block."""
    points: int
    label: Label
    is_odd: bool = False
    """No specimen would have its numbers: too fine, too far off, or a mean in several columns or blocks."""

    @property
    def is_sure(self) -> bool:
        return self.points >= SURE


@dataclass(frozen=True)
class Candidate:
    """A row, and what its labels say beside those of the specimens before it."""

    table: Arrangement
    place: int
    following: int | None
    fits: frozenset[Fit]
    label: Label
    has_word: bool
    has_sign: bool

    @classmethod
    def at(cls, table: Arrangement, place: int, earlier: Sequence[int], later: Sequence[int]) -> Candidate:
        """`earlier` are the places of the last few specimens, and `later` those of the next two rows."""
        fits, label, continued, has_word, has_sign = set(), [], [], False, False
        for index, (column, numbers) in enumerate(zip(table.labels, table.beside, strict=True)):
            cell, before, after = column[place], [column[each] for each in earlier], [column[each] for each in later]
            own = fit(cell, before, after[0] if after else "")
            if _counts_on(numbers, earlier, place):
                own = Fit.CONTINUES
            elif own is Fit.CONTINUES and _is_measured(numbers, earlier):
                own = Fit.NEUTRAL
            elif own is Fit.BREAKS and not shape(cell) and _is_measured(numbers, earlier):
                own = Fit.DIFFERS
            # A label that fills a few rows is a group's name; but a subtotal and a total make two.
            is_new = own is not Fit.CONTINUES and cell not in before
            is_word = is_new and (own is Fit.BREAKS or after != [cell, cell]) and is_summary_word(cell)
            is_sign = is_new and (own is Fit.BREAKS or after[:1] != [cell]) and is_summary_sign(cell)
            if is_word or is_sign or own in (Fit.DIFFERS, Fit.BREAKS):
                label.append((index, shape(cell)))
            fits.add(own)
            continued += [index] * (own is Fit.CONTINUES)
            has_word, has_sign = has_word or is_word, has_sign or is_sign
        # Beside a label that breaks a series, A and B, or M1 and M2, are only the groups that are summed up.
        if Fit.BREAKS in fits and all(table.is_repeated(index, place) for index in continued):
            fits.discard(Fit.CONTINUES)
        label = [] if Fit.CONTINUES in fits else label
        return cls(table, place, later[0] if later else None, frozenset(fits), tuple(label), has_word, has_sign)

    @property
    def label_points(self) -> int:
        return (2 if self.breaks else Fit.DIFFERS in self.fits) + (2 if self.has_word else self.has_sign)

    @property
    def continues(self) -> bool:
        return Fit.CONTINUES in self.fits

    @property
    def breaks(self) -> bool:
        return Fit.BREAKS in self.fits

    def goes_with(self, first: Candidate) -> bool:
        """It leaves the specimens' pattern where the first row of a run of summaries does, or neither leaves it."""
        ours, theirs = dict(self.label), dict(first.label)
        has_sign = any(is_summary_sign(self.table.labels[index][self.place]) for index in theirs)
        return self.continues == first.continues and (ours == theirs or bool(ours.keys() & theirs) or has_sign)

    def matches(self, block: Block) -> Iterator[Suspect]:
        column, reading = self.table.first_reading(self.place)
        tally, is_labelled = block.tally(column), self.label_points > 0
        count = len(tally.values)
        if not is_labelled and tally.low >= tally.high:
            return
        # The first specimen of a stiffer or softer group is far from the last group too, but near its own.
        following = None if is_labelled or self.following is None else column[self.following]
        is_far = tally.is_far(reading) and not (
            following and 0.8 * reading.value < following.value < 1.25 * reading.value
        )
        for statistic in tally.matches(reading, is_labelled, self.label_points >= DOUBTFUL):
            if statistic in CENTRAL:
                points = (statistic == "mean" and count > 2) + tally.is_finer(reading) * (3 if count > 2 else count - 1)
            elif is_far:
                points = 2 if is_labelled or count > 2 else 1
            elif self.label_points >= DOUBTFUL:
                points = 0
            else:
                continue
            agreeing = self._other_columns(block, statistic)
            points += self.label_points - self.continues * (1 if self.breaks else 2) + agreeing
            is_odd = tally.is_finer(reading) or agreeing > 1 or (is_far and statistic not in CENTRAL)
            yield replace(self._suspect(statistic, block, points), is_odd=is_odd)

    def unmatched(self, block: Block) -> Suspect:
        """A mean from before a value was corrected, or a characteristic value, equals nothing that is tried here."""
        column, reading = self.table.first_reading(self.place)
        tally, points = block.tally(column), 0
        if self.breaks and not self.continues:
            is_odd = tally.is_far(reading) or tally.is_finer(reading) or tally.is_near_mean(reading)
            points = SURE if self.has_word else DOUBTFUL if is_odd and len(tally.values) > 2 else 1
        elif self.has_word and (self.breaks or not self.continues):
            points = DOUBTFUL
        return self._suspect(None, block, points)

    def as_bare_centre(self, block: Block) -> Suspect | None:
        """If it is the block's mean or median, and nothing shows it to be a specimen."""
        column, reading = self.table.first_reading(self.place)
        tally = block.tally(column)
        if tally.low >= tally.high or self.continues:
            return None
        for statistic in tally.matches(reading, False):
            is_centre = statistic == "mean" or (statistic == "median" and tally.ties_rarely(reading))
            if is_centre and self._other_columns(block, statistic) >= 0:
                return self._suspect(statistic, block, DOUBTFUL)
        return None

    def _other_columns(self, block: Block, statistic: str) -> int:
        """A summary holds the same statistic in them, and a specimen values of its own."""
        first, agreeing = self.table.first_reading(self.place)[0], 0
        for column in (*self.table.used, *self.table.beside):
            reading = column[self.place]
            if column is first or not reading or (tally := block.tally(column)).low >= tally.high:
                continue
            if not tally.matches(reading, True):
                return -1
            # Any specimen has the mean of a column that hardly varies, such as a diameter.
            if statistic in tally.matches(reading, False):
                agreeing += 2 if tally.is_finer(reading) else tally.high - tally.low > 9.5 * tally.step
        return min(agreeing, 2)

    def _suspect(self, statistic: str | None, block: Block, points: int) -> Suspect:
        first, last = sorted(self.table.numbers[block.places[end]] for end in (0, -1))
        return Suspect(self.table.numbers[self.place], statistic, (first, last), points, self.label)


def _counts_on(numbers: Readings, earlier: Sequence[int], place: int) -> bool:
    """As 40 or 50 after 10, 20 and 30. No statistic of theirs lies just beyond them."""
    values = [reading.value for each in (*earlier[-3:], place) if (reading := numbers[each])]
    steps = [second - first for first, second in pairwise(values)]
    if len(steps) < 3 or not steps[0]:
        return False
    return math.isclose(steps[0], steps[1]) and any(math.isclose(steps[2], times * steps[0]) for times in (1, 2))


def _is_measured(numbers: Readings, places: Sequence[int]) -> bool:
    """Masses or diameters, which a specimen may lack. The numbers of specimens are whole, and come in order."""
    values = [reading.value for place in places if (reading := numbers[place])]
    steps = [second - first for first, second in pairwise(values)]
    is_in_order = 2 * sum(abs(step) == 1 for step in steps) >= len(steps) or min(steps) > 0 or max(steps) < 0
    return not (is_in_order and all(value.is_integer() for value in values))
