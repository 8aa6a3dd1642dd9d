"""Sets of a table's rows, and the statistics of theirs that a number may be, rounded as it is shown."""

import bisect
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from scalebridge.readers.decimals import Reading

Readings = Sequence[Reading | None]
"""One column of the table."""
PICKED = ("median", "minimum", "maximum")
"""Rounded specimens often tie with these."""
CENTRAL = ("mean", *PICKED)
"""Those that lie among the specimens."""
_LONG_BLOCK, _MOST_INSERTED = 1000, 100


@dataclass
class Tally:
    """One column of a block, kept up as the block grows, so that a long table is gone through once."""

    rows_seen: int = 0
    values: list[float] = field(default_factory=list)
    mean: float = 0.0
    squares: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    step: float = math.inf
    """The finest among the readings."""
    _sorted: list[float] = field(default_factory=list)

    def add(self, reading: Reading) -> None:
        value = reading.value
        self.values.append(value)
        deviation = value - self.mean
        self.mean += deviation / len(self.values)
        self.squares += deviation * (value - self.mean)
        self.low, self.high, self.step = min(self.low, value), max(self.high, value), min(self.step, reading.step)

    def is_finer(self, reading: Reading) -> bool:
        """It has more digits than any specimen, as the result of a formula has. Specimens may be rounded to halves."""
        if reading.step >= self.step or not self.values:
            return False
        return not (reading.step > self.step / 20 and math.isclose(reading.value / self.step % 1, 0.5, abs_tol=0.01))

    def is_far(self, reading: Reading) -> bool:
        """No specimen would be so much smaller or larger than the others."""
        if self.low <= 0:
            return False
        margin = 1.5 * math.sqrt(self.high / self.low)
        return not self.low / margin < reading.value < self.high * margin

    def ties_rarely(self, reading: Reading) -> bool:
        """Among coarsely rounded specimens, many equal the mean or the median of the others."""
        return reading.step < self.step or self.high - self.low > 10 * self.step

    def is_near_mean(self, reading: Reading) -> bool:
        """Within a quarter of a standard deviation, as a mean is after one value was corrected."""
        return 16 * (reading.value - self.mean) * (reading.value - self.mean) * len(self.values) < self.squares

    def matches(self, reading: Reading, is_labelled: bool, is_likely: bool = False) -> list[str]:
        """The statistics that it equals. With a label, they may come from the specimens before these were rounded.

        The median of a long block is dear to keep up, and is tried only for a row that `is_likely` a summary.
        """
        if not self.values:
            return []
        is_generous = is_labelled or self.is_finer(reading) or self.is_far(reading)
        own, theirs = (reading.step / 2, self.step / 2) if is_generous else (min(reading.step, self.step) / 2, 0)
        return [
            name
            for name, value, sensitivity in self._statistics(is_likely or len(self.values) < _LONG_BLOCK)
            if abs(reading.value - value) <= own + sensitivity * theirs + 1e-13 * abs(value)
        ]

    def _statistics(self, with_median: bool) -> Iterator[tuple[str, float, float]]:
        """Each with the factor by which the specimens' rounding may move it."""
        count = len(self.values)
        yield "mean", self.mean, 1
        if count < 2:
            return
        yield "sum", count * self.mean, math.sqrt(count) + 1
        yield "number", count, 0
        for freedom in (count - 1, count):
            deviation = math.sqrt(max(self.squares, 0) / freedom)
            yield "standard deviation", deviation, 1
            yield "variance", deviation * deviation, 2 * deviation
            yield "standard error", deviation / math.sqrt(count), 1 / math.sqrt(count)
            for scale in (100 / abs(self.mean), 1 / abs(self.mean)) if self.mean else ():
                yield "coefficient of variation", scale * deviation, scale
        yield "range", self.high - self.low, 1
        yield "minimum", self.low, 1
        yield "maximum", self.high, 1
        if with_median:
            yield "median", self._median(), 1
        for end, value in (("lowest", self.low), ("highest", self.high)) if count > 2 else ():
            yield f"mean, without the {end},", (count * self.mean - value) / (count - 1), 1

    def _median(self) -> float:
        new = self.values[len(self._sorted) :]
        if len(new) > _MOST_INSERTED:
            self._sorted = sorted(self.values)
        else:
            for value in new:
                bisect.insort(self._sorted, value)
        count = len(self._sorted)
        return (self._sorted[(count - 1) // 2] + self._sorted[count // 2]) / 2


@dataclass(eq=False)
class Block:
    places: list[int] = field(default_factory=list)
    _tallies: dict[int, Tally] = field(default_factory=dict)

    def tally(self, column: Readings) -> Tally:
        tally = self._tallies.get(id(column)) or self._tallies.setdefault(id(column), Tally())
        for place in self.places[tally.rows_seen :]:
            if reading := column[place]:
                tally.add(reading)
        tally.rows_seen = len(self.places)
        return tally
