"""Monotone triangular maps from whitened samples to a standard normal (Eqs. 30–36)."""

import contextlib
import sys
from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np

# Beyond six the fit is slow and poorly determined; further axes pass through unchanged.
MOST_MAPPED_AXES = 6
_HIGHEST_ORDER = 4
_SAMPLES_PER_COEFFICIENT = 10
FEWEST_FOR_A_MAP = 4 * _SAMPLES_PER_COEFFICIENT
"""Of one quantity, whose quadratic map has three coefficients, with a quarter held out."""


@dataclass(frozen=True)
class TransportMap:
    order: int
    """At order 1 the map is the identity, because the samples are already white."""
    held_out_gains: dict[int, float]
    """For each order tried, the mean log-likelihood of held-out samples above that of a Gaussian."""
    _triangular: Any = None

    def evaluate(self, white: np.ndarray) -> np.ndarray:
        """Germ values (n, d) of whitened samples (n, d)."""
        germs = white.copy()
        if self._triangular is not None:
            germs[:, :MOST_MAPPED_AXES] = self._triangular.evaluate(white[:, :MOST_MAPPED_AXES].copy())
        return germs


def fit_transport_map(white: np.ndarray) -> TransportMap:
    """Choose the order on every fourth sample, then fit on all.

    A higher order must win by more than its standard error. The optimiser's own verdict is not used: it can
    report success for a wrong fit and failure for a good one.
    """
    white = np.ascontiguousarray(white[:, :MOST_MAPPED_AXES])
    held_out = np.arange(len(white)) % 4 == 3
    dimensions = white.shape[1]
    gaussian = -0.5 * (white[held_out] ** 2 + np.log(2 * np.pi)).sum(axis=1)
    gains = {1: 0.0}
    best, best_scores, best_density = 1, gaussian, None
    for order in range(2, _HIGHEST_ORDER + 1):
        coefficients = comb(dimensions + order + 1, dimensions) - 1
        if coefficients * _SAMPLES_PER_COEFFICIENT > (~held_out).sum() or order > best + 2:
            break
        density = _fit_density(white[~held_out], order)
        scores = np.nan_to_num(density.log_pdf(white[held_out]), nan=-1e6, neginf=-1e6)
        gains[order] = float((scores - gaussian).mean())
        gain = scores - best_scores
        if gain.mean() > gain.std() / np.sqrt(len(gain)):
            best, best_scores, best_density = order, scores, density
    if best_density is None:
        return TransportMap(1, gains)
    refitted = _fit_density(white, best, best_density.coeffs)
    final = max(best_density, refitted, key=lambda density: np.nan_to_num(density.log_pdf(white).mean(), nan=-np.inf))
    return TransportMap(best, gains, final.transport_map)


def load_transport_maps() -> None:
    """It takes over a second, and many fits need none."""
    # Its loggers bind to sys.stdout on import, and stdout belongs to the caller.
    with contextlib.redirect_stdout(sys.stderr):
        import TransportMaps

    TransportMaps.setLogLevel("ERROR")


def _fit_density(white: np.ndarray, order: int, start: np.ndarray | None = None) -> Any:
    load_transport_maps()
    with contextlib.redirect_stdout(sys.stderr), np.errstate(all="ignore"):
        from TransportMaps import KL, Distributions, Maps
        from TransportMaps.TransportMapDistributions import PullBackParametricTransportMapDistribution

        count, dimensions = white.shape
        density = PullBackParametricTransportMapDistribution(
            Maps.assemble_IsotropicIntegratedSquaredTriangularTransportMap(dimensions, order, "total"),
            Distributions.StandardNormalDistribution(dimensions),
        )
        KL.minimize_kl_divergence(
            Distributions.DistributionFromSamples(white),
            density,
            x=white,
            w=np.full(count, 1 / count),
            x0=start,
            regularization={"type": "L2", "alpha": 0.1 / count},
            tol=1e-4,
            maxit=500,
            ders=1,
        )
    return density
