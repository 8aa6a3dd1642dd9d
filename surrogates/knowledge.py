"""How well the realisations pin the parameters down, and how well the coarse model follows them."""

import math
from dataclasses import dataclass

import numpy as np

from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.distribution import Statistics
from scalebridge.surrogates.filter.realisations import Updated
from scalebridge.surrogates.population import rests_on_few, standard_errors
from scalebridge.surrogates.quantities import Quantities

NOISE_REACH = 3
_DETERMINED = 0.9
_NO_NOISE = 1e-4
_OVERSHOOT = 1.1
_FEWEST_FOR_AN_ERROR = 30


@dataclass(frozen=True)
class Knowledge:
    """Of one parameter."""

    determined: bool
    prior_variance_removed: float
    mean_error: float | None
    """Standard uncertainty of the mean, in the parameter's units: from sampling, or a study's whole error budget."""
    std_error: float | None
    spread_known: bool
    """False if one or two realisations make all of the spread."""


@dataclass(frozen=True)
class Comparison:
    """One measurement on the fine scale, and as the calibrated coarse model predicts it."""

    name: str
    fitted: bool
    fine: Statistics
    coarse: Statistics
    relative_gap: float | None


def knowledge_of(
    parameters: Quantities, prior: Expansion, updated: Updated, most_kept: int | None
) -> tuple[dict[str, Knowledge], float | None]:
    """Of each parameter; and the largest relative standard error of a mean."""
    left = updated.unknown.std / prior.std
    removed = np.clip(1 - np.maximum(left**2, updated.loose), 0, 1)
    values = parameters.physical(updated.estimates)
    count = min(len(values), most_kept or len(values))
    # A spread that comes from a stated noise, or from the prior, needs no realisations.
    from_noise = (left > _NO_NOISE) & (updated.unknown.std > updated.estimates.std(axis=0))
    known = ~rests_on_few(values) | from_noise
    mean_errors, std_errors = standard_errors(values, count)
    knowledge = {
        name: Knowledge(
            determined=bool(removed[column] >= _DETERMINED),
            prior_variance_removed=float(removed[column]),
            mean_error=float(mean_errors[column]) if count > 1 else None,
            std_error=float(std_errors[column]) if count > 1 and known[column] else None,
            spread_known=bool(known[column]),
        )
        for column, name in enumerate(parameters.names)
    }
    return knowledge, float((mean_errors / (parameters.sizes(values) + 1e-300)).max()) if count > 1 else None


def realisations_for(precision: float, error: float, done: int) -> int:
    """The error falls with the root of the count, and a few realisations cannot say how large it is."""
    wanted = math.ceil(done * _OVERSHOOT * (error / precision) ** 2) if error > precision else done
    return max(wanted, _FEWEST_FOR_AN_ERROR)


def compare(names: tuple[str, ...], fitted: bool, fine: np.ndarray, coarse: np.ndarray) -> list[Comparison]:
    comparisons = []
    for name, measured, predicted in zip(names, map(Statistics.of, fine.T), map(Statistics.of, coarse.T), strict=True):
        # A ratio means nothing for a quantity that scatters around zero.
        gap = predicted.mean / measured.mean - 1 if abs(measured.mean) > measured.std else None
        comparisons.append(Comparison(name, fitted, measured, predicted, gap))
    return comparisons


def most_missed(samples: np.ndarray, predicted: np.ndarray, noise_std: np.ndarray) -> int | None:
    """The measurement whose mean is missed by most, if by more than noise and scatter explain."""
    misfit = np.abs(predicted.mean(axis=0) - samples.mean(axis=0)) / (NOISE_REACH * noise_std + samples.std(axis=0))
    return int(misfit.argmax()) if misfit.max() > 1 else None
