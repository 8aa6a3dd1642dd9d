"""Distributions of physical quantities."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from scalebridge.surrogates.chaos.design import normal_design
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.chaos.from_samples import SampleExpansion
from scalebridge.surrogates.quantities import Quantities
from scalebridge.surrogates.shapes.empirical import Copula, Realisations

if TYPE_CHECKING:
    import pandas as pd

_INTEGRATION_POINTS = 2**15
_DRAWS_FOR_A_REALISATION = 4

Part = Expansion | SampleExpansion | Copula | Realisations
"""A random vector, as a function of independent standard normal germs."""


@dataclass(frozen=True)
class Statistics:
    mean: float
    std: float
    q05: float
    median: float
    q95: float

    @classmethod
    def of(cls, draws: np.ndarray) -> Statistics:
        spread = draws.std(ddof=1) if len(draws) > 1 else 0.0
        return cls(float(draws.mean()), float(spread), *np.quantile(draws, [0.05, 0.5, 0.95]).tolist())

    @classmethod
    def of_columns(cls, names: tuple[str, ...], draws: np.ndarray) -> dict[str, "Statistics"]:
        return dict(zip(names, map(cls.of, draws.T), strict=True))


@dataclass(frozen=True)
class Distribution:
    quantities: Quantities
    parts: tuple[Part, ...]
    """Independent, and summed on the quantities' unconstrained scale: the scatter, then what the data leave unknown."""

    def sample(self, count: int, seed: int | None = None) -> "pd.DataFrame":
        """Independent draws, one column a quantity."""
        import pandas as pd

        return pd.DataFrame(self.random_draws(count, seed), columns=self.quantities.names)

    def random_draws(self, count: int, seed: int | None) -> np.ndarray:
        germs = np.random.default_rng(seed).standard_normal((count, self._dimensions))
        return self.quantities.physical(self._summed(germs))

    def even_draws(self) -> np.ndarray:
        """(n, quantities) quasi-random draws, for moments and densities that repeat exactly."""
        return self.quantities.physical(self.unconstrained_draws())

    def unconstrained_draws(self, count: int | None = None) -> np.ndarray:
        """Quasi-random too. `count` is a power of 2; by default enough to draw each kept realisation several times."""
        kept = max(len(part.points) if isinstance(part, Realisations) else 1 for part in self.parts)
        count = count or max(_INTEGRATION_POINTS, 2 ** (_DRAWS_FOR_A_REALISATION * kept).bit_length())
        return self._summed(normal_design(count, self._dimensions))

    @property
    def _dimensions(self) -> int:
        return sum(part.dimensions for part in self.parts)

    def _summed(self, germs: np.ndarray) -> np.ndarray:
        own = np.split(germs, np.cumsum([part.dimensions for part in self.parts])[:-1], axis=1)
        return np.sum([part.evaluate(each) for part, each in zip(self.parts, own, strict=True)], axis=0)


def correlation(values: np.ndarray) -> np.ndarray:
    """Pearson's, between columns; 0 where one is constant."""
    deviations = values - values.mean(axis=0)
    lengths = np.where(np.ptp(values, axis=0) > 0, np.linalg.norm(deviations, axis=0), np.inf)
    matrix = (deviations / lengths).T @ (deviations / lengths)
    np.fill_diagonal(matrix, 1)
    return matrix.clip(-1, 1)
