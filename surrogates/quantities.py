"""Physical quantities, and the transformation to a scale on which any value is admissible."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scalebridge.surrogates.tensors import matrix_function, to_entries, to_matrices

AT_BOUND = 200.0
"""Stands for infinity on the unconstrained scale, so that a blocked cell can go through the filter like any other."""
_NEAR_BOUND = 150.0
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Bounds:
    """A closed interval; None is no bound. Its unconstrained scale is log(x − lower) − log(upper − x)."""

    lower: float | None = 0.0
    upper: float | None = None

    @property
    def ends(self) -> tuple[float, float]:
        return -np.inf if self.lower is None else self.lower, np.inf if self.upper is None else self.upper

    def unconstrained(self, values: np.ndarray) -> np.ndarray:
        """A value on a bound, or beyond it, becomes ±AT_BOUND."""
        if self.lower is None and self.upper is None:
            return values
        values = np.clip(values, *self.ends)
        with np.errstate(divide="ignore"):
            above = 0.0 if self.lower is None else np.log(values - self.lower)
            below = 0.0 if self.upper is None else np.log(self.upper - values)
        return np.nan_to_num(np.asarray(above - below), nan=np.nan, posinf=AT_BOUND, neginf=-AT_BOUND)

    def slope(self, value: float) -> float:
        """Of the unconstrained scale, at a physical value inside the bounds."""
        lower, upper = self.ends
        return 1 / (value - lower) + 1 / (upper - value) or 1.0

    def physical(self, values: np.ndarray) -> np.ndarray:
        lower, upper = self.lower, self.upper
        if lower is not None and upper is not None:
            inset = (upper - lower) * expit(-np.abs(values)) * (np.abs(values) < _NEAR_BOUND)
            return np.where(values < 0, lower + inset, upper - inset)
        if lower is not None:
            return lower + np.exp(values) * (values > -_NEAR_BOUND)
        return values if upper is None else upper - np.exp(-values) * (values < _NEAR_BOUND)


POSITIVE, SIGNED = Bounds(), Bounds(None)


@dataclass(frozen=True)
class Quantities:
    """Named physical quantities. Filter and fit see them unconstrained, so that every draw is within its bounds."""

    names: tuple[str, ...]
    units: tuple[str, ...]
    bounds: tuple[Bounds, ...]
    matrix: bool = False
    """The quantities are the distinct entries of a symmetric matrix, and the bounds are those of its eigenvalues."""

    @classmethod
    def alike(cls, names: Sequence[str], unit: str, bounds: Bounds = POSITIVE, matrix: bool = False) -> Quantities:
        return cls(tuple(names), (unit,) * len(names), (bounds,) * len(names), matrix)

    @property
    def on_diagonal(self) -> int:
        """How many of the first quantities are a matrix's diagonal; all, if they are no matrix."""
        return int(np.sqrt(2 * len(self.names))) if self.matrix else len(self.names)

    def unconstrained(self, values: np.ndarray) -> np.ndarray:
        """(n, quantities), like the argument."""
        if self.matrix:
            return to_entries(matrix_function(self._unconstrained_eigenvalues, to_matrices(values)))
        return np.column_stack([each.unconstrained(x) for each, x in zip(self.bounds, values.T, strict=True)])

    def physical(self, values: np.ndarray) -> np.ndarray:
        if self.matrix:
            return to_entries(self._without_rounding(matrix_function(self.bounds[0].physical, to_matrices(values))))
        return np.column_stack([each.physical(x) for each, x in zip(self.bounds, values.T, strict=True)])

    def strictly_inside(self, values: np.ndarray) -> np.ndarray:
        """Like `physical`, but never on a bound, where a user's model may divide by zero."""
        lower, upper = np.array([each.ends for each in self.bounds]).T
        inset = np.exp(-_NEAR_BOUND)
        return self.physical(values).clip(np.nextafter(lower + inset, upper), np.nextafter(upper - inset, lower))

    def beyond(self, values: np.ndarray, margin: float) -> dict[tuple[int, int], np.ndarray]:
        """For a quantity and its lower (0) or upper (1) bound, the rows that pass it by more than a relative margin.

        A matrix counts as its first quantity.
        """
        least = most = values
        if self.matrix:
            least, most = np.linalg.eigvalsh(to_matrices(values))[:, [[0], [-1]]].swapaxes(0, 1)
        lower, upper = np.array([each.ends for each in self.bounds[: most.shape[1]]]).T
        passing = np.array([lower - least, most - upper]) > margin * np.abs(most)
        return {
            (column, side): np.flatnonzero(passing[side, :, column])
            for side, column in np.argwhere(passing.any(axis=1)).tolist()
        }

    def times(self, factor: float, unconstrained: np.ndarray) -> np.ndarray:
        """Positive quantities, or a positive definite matrix, multiplied without leaving the unconstrained scale."""
        return unconstrained + np.log(factor) * (np.arange(len(self.names)) < self.on_diagonal)

    def sizes(self, values: np.ndarray) -> np.ndarray:
        """What an error in the mean of each quantity is relative to. A mean near zero would not do."""
        sizes = np.abs(values).mean(axis=0)
        if not self.matrix:
            return sizes
        roots = np.sqrt(to_matrices(sizes[None])[0].diagonal())
        return to_entries(np.outer(roots, roots))

    def _unconstrained_eigenvalues(self, eigenvalues: np.ndarray) -> np.ndarray:
        """The zero eigenvalue of a singular matrix comes out of the decomposition as ±1e-17."""
        return self.bounds[0].unconstrained(eigenvalues * (eigenvalues > _ROUNDING * eigenvalues[:, -1:]))

    def _without_rounding(self, matrices: np.ndarray) -> np.ndarray:
        """Putting a matrix together again leaves 1e-17 in a blocked row, and can lift 1 to 1 + 2e-16."""
        axes = np.arange(matrices.shape[1])
        diagonal = matrices[:, axes, axes] = matrices[:, axes, axes].clip(*self.bounds[0].ends)
        is_open = diagonal > _ROUNDING * diagonal.max(axis=1, keepdims=True)
        return np.where(is_open[:, :, None] & is_open[:, None, :], matrices, 0.0)


def scale_for(measured: np.ndarray, expected: np.ndarray) -> tuple[Bounds, float, float]:
    """Of one measurement: its bounds, the size on their scale that `noise` is relative to, and a floor for predictions.

    Its logarithm is taken if neither the data nor the prior's predictions are negative. Zeros shift it by the
    smallest other value.
    """
    sizes = np.abs(measured[measured != 0] if measured.any() else expected[expected != 0] if expected.any() else [1.0])
    if min(measured.min(), expected.min()) < 0:
        # The root mean square of a normal, and indifferent to outliers.
        return SIGNED, float(np.quantile(sizes, 0.68)), -np.inf
    lower = 0.0 if measured.all() else -float(sizes.min())
    return Bounds(lower), 1.0, lower + 1e-12 * sizes.min()
