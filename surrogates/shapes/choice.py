"""The simplest distribution that matches the realisations: the paper's expansion, unless it is shown not to."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.chaos.from_samples import FINE, SampleFit, expand_samples
from scalebridge.surrogates.chaos.whitening import Whitening
from scalebridge.surrogates.distribution import Distribution, Part
from scalebridge.surrogates.quantities import AT_BOUND, Quantities
from scalebridge.surrogates.shapes.agreement import closeness, exceeded, in_extremes, in_moments, on_unseen
from scalebridge.surrogates.shapes.empirical import Copula, Realisations

FEWEST_TO_HOLD_OUT = 30
_TRIED_IN_TURN = ("expansion", "copula", "realisations")


@dataclass(frozen=True)
class ShapeRecord:
    name: str
    """`expansion`, `copula`, `realisations`, or `normal` where the shape is assumed."""
    rejected: dict[str, list[str]]
    """For each shape that was tried before it, what it missed."""
    imposed: bool = False
    """It was asked for, and not chosen."""


@dataclass(frozen=True)
class Trial:
    """The same shape, fitted without some of the realisations."""

    distribution: Distribution
    unseen: np.ndarray
    """Their indices."""


@dataclass(frozen=True)
class Shape:
    part: Part
    expansion_fit: SampleFit | None
    record: ShapeRecord
    trial: Trial | None


def _normal(samples: np.ndarray) -> Expansion:
    whitening = Whitening.of(samples)
    return Expansion.gaussian(FINE, whitening.mean, whitening.factor)


_PLAIN_FITS: dict[str, Callable[[np.ndarray], Part]] = {
    "normal": _normal,
    "copula": Copula.of,
    "realisations": Realisations.of,
}


def choose_shape(quantities: Quantities, samples: np.ndarray, wanted: str = "auto") -> Shape:
    """For samples (n, quantities) on the unconstrained scale. A named shape is fitted whether it matches or not."""
    # A simulator's realisations may follow a pattern, and a table's rows are sorted.
    order = np.random.default_rng(0).permutation(len(samples))
    samples, values = samples[order], quantities.physical(samples)[order]
    unseen = len(samples) // 4 if len(samples) >= FEWEST_TO_HOLD_OUT else 0
    *others, last = _TRIED_IN_TURN if wanted == "auto" else [wanted]
    exactly, rejected = np.zeros(samples.shape[1]), {}

    def trial(name: str) -> Trial | None:
        return (
            Trial(Distribution(quantities, (_fitted(name, samples[unseen:])[0],)), order[:unseen]) if unseen else None
        )

    for name in others:
        if name == "expansion" and _on_a_bound(quantities, samples):
            rejected[name] = ["values on a bound"]
            continue
        part, fit = _fitted(name, samples)
        with np.errstate(all="ignore"):
            unconstrained = Distribution(quantities, (part,)).unconstrained_draws()
            draws = quantities.physical(unconstrained)
            missed = exceeded(closeness(draws, values, exactly) | in_moments(draws, values, exactly))
            missed += exceeded(in_extremes(unconstrained, samples)) if unseen else []
            tried = None if missed else trial(name)
            if tried:
                missed = exceeded(on_unseen(tried.distribution.even_draws(), values[:unseen], len(values), exactly))
        if not missed:
            return Shape(part, fit, ShapeRecord(name, rejected), tried)
        rejected[name] = missed
    return Shape(*_fitted(last, samples), ShapeRecord(last, rejected, not others), trial(last))


def _fitted(name: str, samples: np.ndarray) -> tuple[Part, SampleFit | None]:
    return expand_samples(samples) if name == "expansion" else (_PLAIN_FITS[name](samples), None)


def _on_a_bound(quantities: Quantities, samples: np.ndarray) -> bool:
    bounded = [np.isfinite(each.ends).any() for each in quantities.bounds]
    return bool((np.abs(samples[:, bounded]) > AT_BOUND / 2).any())
