"""A table by its columns: the values, the labels beside them, and the ways to group its rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from scalebridge.readers.decimals import Reading, readings
from scalebridge.readers.sheets import Row
from scalebridge.readers.summaries.blocks import Readings
from scalebridge.readers.summaries.labels import shape, stem

_MOST_LABELS, _MOST_GROUPINGS, _MOST_GROUPS = 12, 4, 1000


@dataclass(frozen=True)
class Arrangement:
    """A row's place is its index in each of these columns."""

    numbers: list[int]
    used: Sequence[Readings]
    labels: list[list[str]]
    """The other columns."""
    are_leading: list[bool]
    """Whether each of them stands to the left of the values."""
    beside: Sequence[Readings]
    """The same columns, as numbers."""
    groupings: list[list[str]]
    """For each way to group the rows, each row's group."""

    @classmethod
    def of(cls, rows: Sequence[Row], used: Sequence[int], by: int | None) -> Arrangement:
        width = min((len(row.cells) for row in rows), default=0)
        others = sorted(set(range(width)) - set(used), key=lambda index: (index != by, index))
        filled = list(islice((index for index in others if any(row.cells[index] for row in rows)), _MOST_LABELS))
        labels = [[row.cells[index] for row in rows] for index in filled]
        return cls(
            numbers=[row.number for row in rows],
            used=[readings([row.cells[index] for row in rows]) for index in used],
            labels=labels,
            are_leading=[index < min(used) for index in filled],
            beside=[readings(column) for column in labels],
            groupings=list(islice(_groupings(labels), _MOST_GROUPINGS)),
        )

    @property
    def measured_places(self) -> list[int]:
        return [place for place, own in enumerate(zip(*self.used, strict=True)) if any(own)]

    def first_reading(self, place: int) -> tuple[Readings, Reading]:
        return next((column, reading) for column in self.used if (reading := column[place]))

    def is_repeated(self, index: int, place: int) -> bool:
        return self._counts[index][self.labels[index][place]] > 1

    @cached_property
    def _counts(self) -> list[Counter[str]]:
        return [Counter(column) for column in self.labels]

    def is_new_in_shape(self, place: int, earlier: Sequence[int]) -> bool:
        return any(all(shape(column[each]) != shape(column[place]) for each in earlier[::-1]) for column in self.labels)


def _groupings(labels: list[list[str]]) -> Iterator[list[str]]:
    for column in labels:
        # A merged cell holds its label in its first row only.
        keys = list(map(str.casefold, column))
        for place in range(1, len(keys)):
            keys[place] = keys[place] or keys[place - 1]
        if len(set(keys)) > len(keys) / 2:
            stems = list(map(stem, keys))
            keys = stems if len(set(stems)) < len(set(keys)) else keys
        if 1 < len(set(keys)) < min(len(keys), _MOST_GROUPS):
            yield keys
