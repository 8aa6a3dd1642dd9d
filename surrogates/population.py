"""What a finite number of specimens says about the population that they come from."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtr, gammaincinv, ndtr, ndtri

_QUANTILES = (np.arange(4000) + 0.5) / 4000


@dataclass(frozen=True)
class Intervals:
    """Central 90 % intervals on the scale on which the population is normal, as offsets from the sample's centre."""

    mean: float
    """Half-width for the population's mean."""
    next_specimen: float
    """Half-width for the true value of a specimen not yet tested."""
    scatter: tuple[float, float]
    """Of the population's standard deviation, measurement noise taken out."""


def intervals(count: int, observed_std: float, noise_std: float = 0.0) -> Intervals:
    """Bayesian, with the prior 1/σ² on the observed variance, which cannot be below the noise's.

    Without noise these are Student's and the chi-squared intervals, and so have exact coverage.
    """
    squares = (count - 1) * observed_std**2
    if squares <= 1e-12 * noise_std**2:
        # Identical readings: the limit of the general case, in which the variance follows a power law.
        variances = noise_std**2 * (1 - _QUANTILES) ** (-2 / (count - 1))
    else:
        possible = chdtr(count - 1, squares / noise_std**2) if noise_std else 1.0
        variances = squares / _chi_squared_quantile(count - 1, (1 - _QUANTILES) * max(possible, 1e-300))
    scatter = np.maximum(variances - noise_std**2, 0)
    low, high = np.sqrt(np.quantile(scatter, [0.05, 0.95], method="hazen")).tolist()
    variances = np.maximum(variances, noise_std**2)
    return Intervals(_half_width(variances / count), _half_width(variances / count + scatter), (low, high))


def _chi_squared_quantile(freedom: int, probability: np.ndarray) -> np.ndarray:
    return 2 * gammaincinv(freedom / 2, probability)


def _half_width(variances: np.ndarray) -> float:
    """The 95 % quantile of an equal mixture of centred normals."""
    stds = np.sqrt(variances)
    if not stds.all():
        return 0.0
    return brentq(
        lambda width: ndtr(width / stds).mean() - 0.95, 0, 2 * ndtri(0.95) * stds.max(), xtol=1e-12 * stds.min()
    )
