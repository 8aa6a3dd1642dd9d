"""The error budget of a mean: independent sources, each as a standard uncertainty."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from math import hypot
from typing import Any, NamedTuple

import numpy as np

from scalebridge.names import SOURCE_WORDS

_STEP = 1e-4


class Remedy(NamedTuple):
    key: str
    advice: str


class Errors(NamedTuple):
    """From one source, for each parameter."""

    bias: np.ndarray | None
    """By how much the mean is too high, where the source has a direction."""
    scatter: np.ndarray

    def with_scatter(self, more: np.ndarray) -> Errors:
        return self._replace(scatter=np.hypot(self.scatter, more))


@dataclass(frozen=True)
class Part:
    """In the parameter's unit. A bias is not corrected, and counts in full."""

    error: float
    bias: float | None
    scatter: float


@dataclass(frozen=True)
class MeanError:
    total: float
    size: float
    """What it is relative to."""
    parts: dict[str, Part]

    @property
    def relative(self) -> float:
        return self.total / self.size if self.size else 0.0

    def share(self, source: str) -> float | None:
        """That source's error, relative to the mean."""
        return self.parts[source].error / (self.size or 1) if source in self.parts else None

    @property
    def largest(self) -> str:
        return max(self.parts, key=lambda source: self.parts[source].error)


@dataclass(frozen=True)
class Budget:
    means: dict[str, MeanError]
    remedies: dict[str, Remedy]
    unmeasured: dict[str, str]
    """The sources that the totals lack, and why."""
    of_matrix: bool = False
    """An entry off its diagonal may be zero, so its size is that of the diagonal."""

    @classmethod
    def of(cls, sizes: Mapping[str, float], found: Mapping[str, tuple[Remedy, Errors] | str]) -> Budget:
        """`found` has a text for each source that was not measured."""
        measured = {source: each for source in SOURCE_WORDS if not isinstance(each := found[source], str)}
        means = {}
        for column, (name, size) in enumerate(sizes.items()):
            parts = {source: _part(errors, column) for source, (_, errors) in measured.items()}
            means[name] = MeanError(hypot(*(part.error for part in parts.values())), size, parts)
        unmeasured = {source: each for source, each in found.items() if isinstance(each, str)}
        return cls(means, {source: remedy for source, (remedy, _) in measured.items()}, unmeasured)

    @property
    def worst(self) -> str:
        """The parameter whose mean is least certain."""
        return max(self.means, key=lambda name: self.means[name].relative)

    @property
    def largest(self) -> str:
        return self.means[self.worst].largest

    def summary(self) -> dict[str, Any]:
        means = {
            name: {"total": each.total, "relative": each.relative, "largest": each.largest}
            | {source: asdict(each.parts[source]) if source in each.parts else None for source in SOURCE_WORDS}
            for name, each in self.means.items()
        }
        keys = {source: remedy.key for source, remedy in self.remedies.items()}
        largest = {"largest": self.largest, **self.remedies[self.largest]._asdict()}
        return largest | {"means": means, "keys": keys, "unmeasured": self.unmeasured}


def _part(errors: Errors, column: int) -> Part:
    bias, scatter = None if errors.bias is None else float(errors.bias[column]), float(errors.scatter[column])
    return Part(hypot(bias or 0, scatter), bias, scatter)


def to_the_limit(order: float, of_the_better: bool) -> float:
    """Richardson's: the error of one of two results a factor of two apart, over the worse one less the better."""
    return (1 if of_the_better else 2**order) / (2**order - 1)


def over(differences: np.ndarray, sizes: np.ndarray, or_else: np.ndarray) -> np.ndarray:
    """Relative to the sizes that are not zero."""
    sizes = np.where(sizes > 0, sizes, or_else)
    return np.divide(differences, sizes, out=np.zeros_like(differences), where=sizes > 0)


def from_repeats(biases: np.ndarray, scatters: Sequence[np.ndarray], least: float) -> Errors:
    """Each is (repeats, parameters), and relative. The biases' mean is itself uncertain, and at most the whole."""
    variance = biases.var(axis=0, ddof=1) / len(biases) if len(biases) > 1 else biases[0] ** 2
    return Errors(
        biases.mean(axis=0).clip(max=1), np.sqrt(variance + sum((each**2).mean(axis=0) for each in scatters) + least**2)
    )


def from_gaps(
    gaps: np.ndarray,
    measure: Callable[[np.ndarray], np.ndarray],
    report: Callable[[np.ndarray], np.ndarray],
    at: np.ndarray,
) -> Errors:
    """How far each gap between model and data would move what is reported, if all measurements were fitted alike.

    `measure` and `report` take rows of parameters near `at`. A gap is relative, and NaN where that means nothing.
    """
    rows, usable = at + np.vstack([np.zeros(len(at)), _STEP * np.eye(len(at))]), np.isfinite(gaps)
    measured, reported = measure(rows)[:, usable], report(rows)
    slopes = np.nan_to_num((measured[1:] - measured[0]) / np.where(measured[0], measured[0], np.nan))
    moves = gaps[usable, None] * np.linalg.pinv(slopes, 1e-6) @ np.nan_to_num(reported[1:] - reported[0])
    return Errors(None, np.sqrt((moves**2).sum(axis=0)))


def error_about_a_trend(places: np.ndarray, values: np.ndarray) -> float:
    """The relative standard error of a mean of values that also change smoothly with their place."""
    degree = min(len(np.unique(places.round(12))) - 1, 2)
    left = values - np.polynomial.Polynomial.fit(places, values, degree)(places)
    return float(np.sqrt((left**2).mean() / (len(values) - degree - 1)) / values.mean())
