"""Whether a specimen is large enough to stand for its material, by how its parts differ from it and each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import hypot

import numpy as np

TOLERATED = 0.05
_FEWEST_OTHERS = 0.1
Blocks = Mapping[int, np.ndarray]
"""Their values, for each divisor of the edge."""


@dataclass(frozen=True)
class SizeError:
    """Relative to the whole specimen's value."""

    scatter: float
    """The standard deviation between specimens of its size."""
    drift: float | None
    """By how much blocks of half its edge lie above it. A bias that falls with the edge leaves as much in it."""

    @classmethod
    def of_share(cls, whole: float, blocks: Blocks, independent: Mapping[int, float]) -> SizeError:
        """Of a share of the volume. `independent` says how many blocks all those of each size are worth."""
        return cls(_scatter({divisor: values / whole for divisor, values in blocks.items()}, independent), None)

    @classmethod
    def of(cls, whole: float, blocks: Blocks, independent: Mapping[int, float], drifts: bool) -> SizeError:
        """Of a property, from some or all of the blocks."""
        relative = {divisor: _relative(values, whole) for divisor, values in blocks.items()}
        return cls(_scatter(relative, independent), float(relative[min(blocks)].mean()) if drifts else None)

    @property
    def error(self) -> float:
        return hypot(self.scatter, self.drift or 0)

    @property
    def is_representative(self) -> bool:
        return self.error <= TOLERATED

    def edges_needed(self, dimensions: int) -> float:
        """How many times its edge would bring the error down to what is tolerated."""
        factors = np.geomspace(1, 1000, 300)
        errors = np.hypot(self.scatter / factors ** (dimensions / 2), (self.drift or 0) / factors)
        return float(factors[np.argmax((errors <= TOLERATED) | (factors == factors[-1]))])


def typical(values: np.ndarray, whole: float) -> float:
    """The blocks' mean, as the drift takes it."""
    return float(whole * (4 / max(2 - _relative(values, whole).mean(), 1e-3) - 1)) if whole else float(values.mean())


def _relative(values: np.ndarray, whole: float) -> np.ndarray:
    """One wide open block does little for the whole, so they count nearly by their logarithm, which may not exist."""
    return 2 - 4 * whole / (values + whole)


def _scatter(relative: Blocks, independent: Mapping[int, float]) -> float:
    """By the size of block that gives the largest."""
    return max(
        float(values.std() / np.sqrt(max(independent[divisor] - 1, _FEWEST_OTHERS)))
        for divisor, values in relative.items()
    )


def scatter_of_the_whole(volumes: float, overlap: float) -> float:
    """Over the scatter of its windows, which are so many times smaller, and hide some of theirs by overlapping."""
    return float(1 / np.sqrt(volumes * (1 - overlap)))
