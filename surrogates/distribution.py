"""Distributions of physical parameters: an expansion, and the transformation that keeps its draws admissible."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from scalebridge.surrogates.chaos.design import normal_design
from scalebridge.surrogates.chaos.expansion import Expansion

if TYPE_CHECKING:
    import pandas as pd

_INTEGRATION_POINTS = 2**15


def symmetric_entries(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns of a symmetric matrix's distinct entries: the diagonal, then the upper triangle by rows."""
    rows, columns = np.triu_indices(size, 1)
    return np.r_[np.arange(size), rows], np.r_[np.arange(size), columns]


def to_matrices(entries: np.ndarray) -> np.ndarray:
    """(n, d, d) symmetric matrices from their distinct entries (n, d(d + 1)/2)."""
    size = int(np.sqrt(2 * entries.shape[1]))
    rows, columns = symmetric_entries(size)
    matrices = np.empty((len(entries), size, size))
    matrices[:, rows, columns] = matrices[:, columns, rows] = entries
    return matrices


def to_entries(matrices: np.ndarray) -> np.ndarray:
    rows, columns = symmetric_entries(matrices.shape[-1])
    return matrices[..., rows, columns]


def matrix_function(function: np.ufunc, entries: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(to_matrices(entries))
    return to_entries(vectors * function(values)[:, None, :] @ vectors.swapaxes(1, 2))


@dataclass(frozen=True)
class Quantities:
    """Named physical quantities, and the unconstrained scale on which the filter sees them."""

    names: tuple[str, ...]
    units: tuple[str, ...]
    scale: Literal["log", "matrix-log", "linear"] = "log"
    """With `matrix-log` the quantities are the distinct entries of a positive definite matrix."""

    def unconstrained(self, values: np.ndarray) -> np.ndarray:
        return self._through(np.log, values)

    def physical(self, values: np.ndarray) -> np.ndarray:
        return self._through(np.exp, values)

    def _through(self, function: np.ufunc, values: np.ndarray) -> np.ndarray:
        if self.scale == "linear":
            return values
        return function(values) if self.scale == "log" else matrix_function(function, values)


@dataclass(frozen=True)
class Statistics:
    mean: float
    std: float
    q05: float
    median: float
    q95: float

    @classmethod
    def of(cls, draws: np.ndarray) -> "Statistics":
        spread = draws.std(ddof=1) if len(draws) > 1 else 0.0
        return cls(float(draws.mean()), float(spread), *np.quantile(draws, [0.05, 0.5, 0.95]).tolist())


@dataclass(frozen=True)
class Distribution:
    quantities: Quantities
    expansion: Expansion
    """On the quantities' unconstrained scale."""

    def sample(self, count: int, seed: int | None = None) -> "pd.DataFrame":
        """Independent draws, one column a quantity."""
        import pandas as pd

        germs = np.random.default_rng(seed).standard_normal((count, len(self.expansion.germs)))
        return pd.DataFrame(self.quantities.physical(self.expansion.evaluate(germs)), columns=self.quantities.names)

    def even_draws(self, count: int = _INTEGRATION_POINTS) -> np.ndarray:
        """(count, quantities) quasi-random draws, for moments and densities that repeat exactly."""
        return self.quantities.physical(self.expansion.evaluate(normal_design(count, len(self.expansion.germs))))


def log_normal(means: np.ndarray, stds: np.ndarray) -> Expansion:
    """The logarithms of independent log-normal variables with these means and standard deviations."""
    variances = np.log1p((stds / means) ** 2)
    return Expansion.gaussian("prior", np.log(means) - variances / 2, np.diag(np.sqrt(variances)))
