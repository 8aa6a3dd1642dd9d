"""A simulated population of a positive quantity, updated with a few measured specimens.

The real population is log-normal. Its mean is the simulated one times an unknown bias, and its scatter is only roughly
the simulated one. Both priors are Student's t in the logarithm, so that data which contradict them prevail.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, ndtr, ndtri, softmax

from scalebridge.surrogates.chaos.design import normal_design
from scalebridge.surrogates.population import Population

_FREEDOM = 4
# Cast or cored specimens scatter by about this much more than any model of them, give or take a factor of two.
_UNMODELLED_SCATTER, _SCATTER_FACTOR = 0.02, 2.0
_SCATTERS = np.geomspace(1e-4, 3, 300)[:, None]
# Student's t is a normal distribution whose variance is one of these times its own.
_WIDENINGS = np.geomspace(0.05, 1e5, 80)
_DRAWS = 2**15
_UNLIKELY_MEAN, _UNLIKELY_SCATTER = 0.1, 0.05


class Simulated(NamedTuple):
    mean: float
    std: float
    error: float
    """The standard uncertainty of its mean."""


class Draws(NamedTuple):
    """Of a population's mean, and of the standard deviation of its logarithms."""

    mean: np.ndarray
    scatter: np.ndarray

    def specimens(self, germs: np.ndarray) -> np.ndarray:
        """One of each of the first populations, at these standard normal values."""
        scatter = self.scatter[: len(germs)]
        return self.mean[: len(germs)] * np.exp(scatter * germs - scatter**2 / 2)

    def ranked_like(self, values: np.ndarray, first: int) -> np.ndarray:
        """Specimens of the populations from `first` on, each as far out in its own as its value is among these."""
        drawn = Draws(self.mean[first:], self.scatter[first:]).specimens(ndtri(_levels(values)))
        # So few populations would miss the stated quantiles by chance.
        return self.quantiles(_levels(drawn))

    def typical(self) -> Draws:
        """All alike, at the medians."""
        return Draws(*(np.full_like(each, np.median(each)) for each in self))

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Of a further specimen."""
        return np.quantile(self.specimens(normal_design(len(self.mean), 1)[:, 0]), levels)

    def population(self, unit: str, shown: Callable[[np.ndarray], np.ndarray]) -> Population:
        """By medians, of a rising function of the quantity."""
        mean, *mean_interval = shown(np.quantile(self.mean, [0.5, 0.05, 0.95])).tolist()
        slope = (shown(self.mean * (1 + 1e-6)) - shown(self.mean)) / 1e-6
        std, *std_interval = np.quantile(slope * np.sqrt(np.expm1(self.scatter**2)), [0.5, 0.05, 0.95]).tolist()
        further = tuple(shown(self.quantiles(np.array([0.05, 0.95]))).tolist())
        return Population(unit, mean, tuple(mean_interval), std, tuple(std_interval), further, further[0])


@dataclass(frozen=True)
class Agreement:
    """The prior probabilities of a mean and a scatter as far out as the specimens', to either side."""

    of_mean: float
    of_scatter: float | None

    @property
    def means_conflict(self) -> bool:
        return self.of_mean < _UNLIKELY_MEAN

    @property
    def scatters_conflict(self) -> bool:
        return self.of_scatter is not None and self.of_scatter < _UNLIKELY_SCATTER


def update(simulated: Simulated, specimens: np.ndarray, bias: float, noise: float) -> tuple[Draws, Draws, Agreement]:
    """Before the specimens, and after. `bias` and `noise` are relative standard deviations."""
    logs, count = np.log(specimens), len(specimens)
    own_scatter = np.sqrt(np.log1p((simulated.std / simulated.mean) ** 2))
    prior = _about(np.hypot(own_scatter, _UNMODELLED_SCATTER)) - _FREEDOM / 2 * (np.log(_WIDENINGS) + 1 / _WIDENINGS)
    doubt = (simulated.error / simulated.mean) ** 2 + bias**2 * (_FREEDOM - 2) / _FREEDOM * _WIDENINGS + 0 * prior

    observed, squares = _SCATTERS**2 + noise**2, logs.var() * count
    gap, gap_variance = logs.mean() + observed / 2 - np.log(simulated.mean), doubt + observed / count
    fit = gap**2 / gap_variance + np.log(gap_variance) + (count - 1) * np.log(observed) + squares / observed
    gain = doubt / gap_variance
    before = _drawn(prior, simulated.mean + 0 * prior, doubt)
    after = _drawn(prior - fit / 2, simulated.mean * np.exp(gain * gap), gain * observed / count)

    below, less = (
        (softmax(prior) * ndtr(gap / np.sqrt(gap_variance))).sum(),
        chdtr(max(count - 1, 1), squares / observed),
    )
    # Too little scatter contradicts only what was simulated, and not what is merely usual.
    tails = (softmax(_about(own_scatter)) * less).sum(), (softmax(prior) * (1 - less)).sum()
    of_scatter = float(min(2 * min(tails), 1)) if squares > 0 else None
    return before, after, Agreement(float(max(2 * min(below, 1 - below), 0)), of_scatter)


def _levels(values: np.ndarray) -> np.ndarray:
    return (values.argsort().argsort() + 0.5) / len(values)


def _about(typical: float) -> np.ndarray:
    """The logarithms of the scatters' prior weights."""
    away = np.log(_SCATTERS / max(typical, _SCATTERS.min())) / np.log(_SCATTER_FACTOR)
    return -(_FREEDOM + 1) / 2 * np.log1p(away**2 / _FREEDOM)


def _drawn(log_weights: np.ndarray, medians: np.ndarray, variances: np.ndarray) -> Draws:
    """From a mixture with a log-normal mean for each scatter and widening."""
    choice, germ = np.random.default_rng(0).permutation(normal_design(_DRAWS, 2)).T
    part = np.searchsorted(softmax(log_weights).cumsum(), ndtr(choice)).clip(max=log_weights.size - 1)
    mean = medians.flat[part] * np.exp(np.sqrt(variances.flat[part]) * germ)
    return Draws(mean, _SCATTERS[part // len(_WIDENINGS), 0])
