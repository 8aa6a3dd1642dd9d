"""Whether a specimen is large enough to stand for its material, by how its parts differ from it and each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import hypot

import numpy as np

TOLERATED = 0.05


@dataclass(frozen=True)
class SizeError:
    """Relative to the whole specimen's value."""

    scatter: float
    """The standard deviation between specimens of its size."""
    drift: float
    """By how much blocks of half its edge lie above it. A bias that falls with the edge leaves as much in it."""

    @classmethod
    def of_share(cls, whole: float, blocks: Mapping[int, np.ndarray]) -> "SizeError":
        """Of a share of the volume. `blocks` has its values for each divisor of the edge."""
        counts = {divisor: len(values) for divisor, values in blocks.items()}
        return cls(_scatter({divisor: values / whole for divisor, values in blocks.items()}, counts), 0.0)

    @classmethod
    def of(cls, whole: float, blocks: Mapping[int, np.ndarray], counts: Mapping[int, int], drifts: bool) -> "SizeError":
        """Of a property, from some or all of the `counts` blocks that fit side by side.

        One wide open block does little for the whole, so they count nearly by their logarithm, which may not exist.
        """
        relative = {divisor: 2 - 4 * whole / (values + whole) for divisor, values in blocks.items()}
        return cls(_scatter(relative, counts), float(relative[min(blocks)].mean()) if drifts else 0.0)

    @property
    def error(self) -> float:
        return hypot(self.scatter, self.drift)

    @property
    def is_representative(self) -> bool:
        return self.error <= TOLERATED

    def edges_needed(self, dimensions: int) -> float:
        """How many times its edge would bring the error down to what is tolerated."""
        factors = np.geomspace(1, 1000, 300)
        errors = np.hypot(self.scatter / factors ** (dimensions / 2), self.drift / factors)
        return float(factors[np.argmax((errors <= TOLERATED) | (factors == factors[-1]))])


def _scatter(relative: Mapping[int, np.ndarray], counts: Mapping[int, int]) -> float:
    """Blocks that are correlated understate it, so the size that gives the largest counts."""
    return max(float(values.std(ddof=1) / np.sqrt(counts[divisor])) for divisor, values in relative.items())


def scatter_of_the_whole(volumes: float, overlap: float) -> float:
    """Over the scatter of its windows, which are so many times smaller, and hide some of theirs by overlapping."""
    return float(1 / np.sqrt(volumes * (1 - overlap)))
