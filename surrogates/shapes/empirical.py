"""Random vectors for shapes that no polynomial follows. Like an expansion, each is a function of normal germs."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from scalebridge.surrogates.arrays import Array

MOST_KEPT = 2**17
_MOST_QUANTILES = 2**15


def normal_scores(samples: np.ndarray) -> np.ndarray:
    """Each column replaced by the standard normal quantiles of its ranks."""
    from scipy.stats import rankdata

    return ndtri((rankdata(samples, axis=0) - 0.5) / len(samples))


@dataclass(frozen=True, eq=False)
class Copula:
    """Each output's own quantiles, interpolated linearly, and joined by the correlation of their normal scores."""

    quantiles: Array
    """(levels, size) at the probabilities (i + ½)/levels. No draw lies beyond the outermost."""
    factor: Array
    """(size, size) a root of that correlation."""

    @classmethod
    def of(cls, samples: np.ndarray) -> Copula:
        scores = normal_scores(samples)
        scores = scores - scores.mean(axis=0)
        scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-300)
        variances, axes = np.linalg.eigh(scores.T @ scores)
        factor = (axes * np.sqrt(variances.clip(0)))[:, ::-1]
        return cls(_thinned(np.sort(samples, axis=0), _MOST_QUANTILES), factor)

    @property
    def dimensions(self) -> int:
        return len(self.factor)

    def evaluate(self, germs: np.ndarray) -> np.ndarray:
        places = ndtr(germs @ self.factor.T) * len(self.quantiles) - 0.5
        levels = np.arange(len(self.quantiles))
        return np.column_stack([np.interp(at, levels, own) for at, own in zip(places.T, self.quantiles.T, strict=True)])


@dataclass(frozen=True, eq=False)
class Realisations:
    """The samples themselves, each as likely as any other."""

    points: Array
    """(n, size)."""

    @classmethod
    def of(cls, samples: np.ndarray) -> Realisations:
        # In order, so that thinning and even draws take their share of each tail.
        return cls(_thinned(samples[np.lexsort(samples.T[::-1])], MOST_KEPT))

    @property
    def dimensions(self) -> int:
        return 1

    def evaluate(self, germs: np.ndarray) -> np.ndarray:
        return self.points.take((ndtr(germs[:, 0]) * len(self.points)).astype(int), axis=0, mode="clip")


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[((np.arange(most) + 0.5) * len(rows) / most).astype(int)]
