"""What a finite number of specimens says about the population that they come from."""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy.special import chdtr, gammaincinv, ndtr, ndtri

from scalebridge.surrogates.chaos.regression import Model
from scalebridge.surrogates.quantities import Bounds, Quantities

FEW = 50
"""With fewer specimens, too few lie near the 5 % value to read it off them, and a shape has to be assumed."""
FEWEST_FOR_A_RANK = 19
"""A further specimen falls below the smallest of these with a probability of 5 %."""
_QUANTILES = (np.arange(4000) + 0.5) / 4000
_FEWEST_TO_CONTRADICT, _FEWEST_TO_STAND_OUT = 6, 10
_FALSE_ALARMS = 0.02


@dataclass(frozen=True)
class Population:
    """One quantity in the population that a table's specimens come from. The intervals hold 90 %."""

    unit: str
    mean: float
    mean_interval: tuple[float, ...]
    """The uncertainty from having few specimens."""
    std: float
    """The scatter between specimens, measurement noise taken out."""
    std_interval: tuple[float, ...]
    next_specimen_interval: tuple[float, ...]
    """Scatter and uncertainty together."""
    characteristic: float
    """The value that 5 % of further specimens are expected to fall below."""


@dataclass(frozen=True)
class Intervals:
    """Central 90 % intervals on the scale on which the population is normal, as offsets from the sample's centre."""

    mean: float
    """Half-width for the population's mean."""
    next_specimen: float
    """Half-width for the true value of a specimen not yet tested."""
    scatter: tuple[float, float]
    """Of the population's standard deviation, measurement noise taken out."""
    median_scatter: float


def describe(
    unit: str, bounds: Bounds, specimens: np.ndarray, draws: np.ndarray, noise_std: float, contradicted: bool = False
) -> Population:
    """From the specimens as measured, draws of their fitted scatter, and the noise, all on the unconstrained scale.

    `contradicted` says that they are not normal there, so that even a few are better read off than assumed.
    """
    count, centre, spread = len(specimens), specimens.mean(), specimens.std(ddof=1)
    fitted, found = bounds.physical(draws), intervals(count, spread, noise_std)
    reach, varies = found.next_specimen * np.array([-1, 1]), spread > max(noise_std, 1e-12)
    if varies and (count >= FEW or contradicted):
        # Whatever the shape, a further specimen falls below the i-th smallest with probability i/(n + 1).
        ranked = np.quantile(specimens, [0.05, 0.95], method="weibull") - centre
        ranked *= found.next_specimen / intervals(count, spread).next_specimen
        reach = ranked if count >= FEWEST_FOR_A_RANK else np.where(np.abs(ranked) > np.abs(reach), ranked, reach)
    if count < FEW or not varies:
        to_physical = fitted.std() / draws.std()
    else:
        values = bounds.physical(specimens)
        to_physical = 1 / bounds.slope(values.mean())
        found = intervals(count, values.std(ddof=1) / to_physical, noise_std, float(_kurtosis(values[:, None])[0]))
    next_specimen = bounds.physical(centre + reach).tolist()
    mean_interval = bounds.physical(bounds.unconstrained(fitted.mean()) + found.mean * np.array([-1, 1]))
    # Identical specimens leave only the filter's own noise in the draws.
    std = float(fitted.std()) if spread > 1e-12 else 0.0
    return Population(
        unit=unit,
        mean=float(fitted.mean()),
        mean_interval=tuple(mean_interval.tolist()),
        std=std,
        std_interval=(min(float(found.scatter[0] * to_physical), std), max(float(found.scatter[1] * to_physical), std)),
        next_specimen_interval=tuple(next_specimen),
        characteristic=next_specimen[0],
    )


def contradicts_normal(samples: np.ndarray) -> list[bool]:
    """For each column, by the test of Shapiro and Wilk."""
    from scipy.stats import shapiro

    count, size = samples.shape
    testable = (np.ptp(samples, axis=0) > 1e-12) & (count >= _FEWEST_TO_CONTRADICT)
    return [
        bool(can and shapiro(own).pvalue < _FALSE_ALARMS / size) for can, own in zip(testable, samples.T, strict=True)
    ]


def drowned(samples: np.ndarray, noise_std: np.ndarray) -> np.ndarray:
    """For each column: the noise is half of its variance or more."""
    return (noise_std > 0) & (2 * noise_std**2 >= samples.var(axis=0, ddof=1))


def without_noise(samples: np.ndarray, noise_std: np.ndarray) -> np.ndarray:
    """Drawn towards their mean until their covariance is the observed one less the noise's.

    Where the noise explains it all, that would leave nothing: then the scatter that may hide in it is left.
    """
    scale = np.maximum(noise_std, 1e-12)
    deviations = (samples - samples.mean(axis=0)) / scale
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(deviations.T)))
    variances = variances.clip(1e-300)
    hidden = np.array([intervals(len(samples), min(each, 1) ** 0.5, 1).median_scatter ** 2 for each in variances])
    shrinkage = np.sqrt(np.maximum(variances - 1, hidden).clip(max=variances) / variances)
    return samples.mean(axis=0) + (deviations @ axes * shrinkage) @ axes.T * scale


def share_interval(events: np.ndarray) -> tuple[float, float]:
    """Wilson's 90 % interval for the probability behind these booleans."""
    from scipy.stats import binomtest

    interval = binomtest(int(events.sum()), len(events)).proportion_ci(0.9, "wilson")
    return float(interval.low), float(interval.high)


def noise_of(quantities: Quantities, samples: np.ndarray, relative: float) -> np.ndarray:
    """A relative standard deviation of the physical values, on each column's unconstrained scale."""
    means = quantities.physical(samples).mean(axis=0)
    return relative * np.array(
        [abs(mean) * each.slope(mean) for each, mean in zip(quantities.bounds, means, strict=True)]
    )


def propagated(noise_std: np.ndarray, model: Model, function: Model, centre: np.ndarray) -> float:
    """The noise of a function of the parameters, if they are inferred from model(centre) with this noise."""
    nudged = centre + 1e-6 * np.vstack([np.zeros(len(centre)), np.eye(len(centre))])
    predicted, values = model(nudged), function(nudged)
    factor = np.linalg.pinv((predicted[1:] - predicted[0]).T, rcond=1e-7) * noise_std
    return float(np.linalg.norm((values[1:] - values[0]) @ factor))


def standard_errors(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Of each column's mean and of its standard deviation, from `count` such values."""
    of_mean = values.std(axis=0, ddof=len(values) > 1) / np.sqrt(count)
    return of_mean, of_mean * np.sqrt(np.maximum(_kurtosis(values) - (count - 3) / max(count - 1, 1), 0)) / 2


def rests_on_few(values: np.ndarray) -> np.ndarray:
    """For each column: there is one value, or one or two among many make all of the spread."""
    if len(values) < _FEWEST_TO_STAND_OUT:
        return np.full(values.shape[1], len(values) == 1)
    squares = np.sort((values - np.median(values, axis=0)) ** 2, axis=0)
    return (squares[:-2].sum(axis=0) < 0.03 * squares.sum(axis=0)) & (_kurtosis(values) > 1)


def _kurtosis(values: np.ndarray) -> np.ndarray:
    """Of each column: 3 for a normal one, and 1 for one that is constant up to rounding."""
    spread = values.std(axis=0)
    varies = spread > 1e-9 * np.abs(values).max(axis=0)
    return np.where(varies, (((values - values.mean(axis=0)) / np.where(varies, spread, np.inf)) ** 4).mean(axis=0), 1)


def intervals(count: int, observed_std: float, noise_std: float = 0.0, kurtosis: float = 3.0) -> Intervals:
    """Bayesian, with the prior 1/σ² on the observed variance, which cannot be below the noise's.

    Without noise these are Student's and the chi-squared intervals, and so have exact coverage. Another kurtosis
    changes the degrees of freedom to those that give the sample's variance its right error.
    """
    freedom = 2 * count / (kurtosis - (count - 3) / (count - 1))
    squares = freedom * observed_std**2
    if squares <= 1e-12 * noise_std**2:
        # Identical readings: the limit of the general case, in which the variance follows a power law.
        variances = noise_std**2 * (1 - _QUANTILES) ** (-2 / freedom)
    else:
        possible = chdtr(freedom, squares / noise_std**2) if noise_std else 1.0
        variances = squares / _chi_squared_quantile(freedom, (1 - _QUANTILES) * max(possible, 1e-300))
    scatter = np.maximum(variances - noise_std**2, 0)
    low, median, high = np.sqrt(np.quantile(scatter, [0.05, 0.5, 0.95], method="hazen")).tolist()
    variances = np.maximum(variances, noise_std**2)
    return Intervals(_half_width(variances / count), _half_width(variances / count + scatter), (low, high), median)


def _chi_squared_quantile(freedom: float, probability: np.ndarray) -> np.ndarray:
    return 2 * gammaincinv(freedom / 2, probability)


def _half_width(variances: np.ndarray) -> float:
    """The 95 % quantile of an equal mixture of centred normals."""
    stds = np.sqrt(variances)
    if not stds.all():
        return 0.0
    return scipy.optimize.brentq(
        lambda width: ndtr(width / stds).mean() - 0.95, 0, 2 * ndtri(0.95) * stds.max(), xtol=1e-12 * stds.min()
    )
