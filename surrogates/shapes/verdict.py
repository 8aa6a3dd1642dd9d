"""The check of a fitted scatter: against every realisation, and against some that the fit has not seen."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from scalebridge.surrogates.distribution import Distribution, Statistics
from scalebridge.surrogates.quantities import Quantities
from scalebridge.surrogates.shapes.agreement import Gap, Gaps, closeness, exceeded, in_moments, on_unseen
from scalebridge.surrogates.shapes.choice import FEWEST_TO_HOLD_OUT, Shape

_FEWEST_DRAWS, _MOST_DRAWS = 2**9, 2**14
# The shape was chosen by the limits themselves, and one that only just met them is no failure on other draws.
_MARGIN = 1.5
_SMALL_SLACK = 0.1
_NO_NOISE = 1e-4


@dataclass(frozen=True)
class Check:
    passed: bool | None
    """None is unknown: the realisations are too few to tell, or the noise hides their scatter."""
    exact: dict[str, Statistics] | None
    """Of the realisations inverted by hand."""
    seen: Gaps = field(default_factory=dict)
    unseen: Gaps = field(default_factory=dict)
    """Of the same kind of fit to the other realisations, against those that were `held_out`."""
    held_out: int = 0

    @property
    def verdict(self) -> str:
        return {True: "passed", False: "failed", None: "unknown"}[self.passed]


@dataclass(frozen=True)
class Truth:
    """What the realisations say without the filter: parameters inverted in closed form, or else the measurements."""

    quantities: Quantities
    values: np.ndarray
    noise: np.ndarray
    """How far the noise lets a value move, on the unconstrained scale."""
    model: Callable[[np.ndarray], np.ndarray] | None = None
    """From the parameters to the measurements, both unconstrained; None if the values are the parameters."""

    def drawn(self, distribution: Distribution, compared: int) -> np.ndarray:
        """Enough draws to compare with that many realisations."""
        if self.model is None:
            return distribution.even_draws()
        # A user's model may be slow, so it gets few draws, and none twice.
        count = min(max(2 ** (3 * compared).bit_length(), _FEWEST_DRAWS), _MOST_DRAWS)
        distinct, which = np.unique(distribution.unconstrained_draws(count), axis=0, return_inverse=True)
        return self.quantities.physical(self.model(distinct))[which]

    def slack(self) -> np.ndarray:
        """The noise's reach about a typical value that is not on a bound, in physical units."""
        centres = self.quantities.unconstrained(self.values[:_MOST_DRAWS])
        moves = np.abs(self.quantities.physical(centres + self.noise) - self.quantities.physical(centres))
        return np.ma.median(np.ma.masked_equal(moves, 0), axis=0).filled(0)


def check(parameters: Quantities, shape: Shape, truth: Truth, determined: bool) -> Check:
    """Parameters that are not all `determined` rest on the prior, so that they can fail but not pass."""
    values, slack = truth.values, truth.slack()
    exact = None if truth.model else Statistics.of_columns(parameters.names, values)
    if shape.record.name == "normal":
        return Check(None, exact)
    rows, unseen = np.arange(0), {}
    with np.errstate(all="ignore"):
        draws = truth.drawn(Distribution(parameters, (shape.part,)), len(values))
        # The few draws that go through a coarse model do not settle the moments of heavy tails.
        seen = closeness(draws, values, slack) | (in_moments(draws, values, slack) if exact else {})
        if shape.trial:
            rows = shape.trial.unseen
            unseen = on_unseen(truth.drawn(shape.trial.distribution, len(rows)), values[rows], len(values), slack)
    seen = {name: Gap(gap.value, _MARGIN * gap.limit) for name, gap in seen.items()}
    if exceeded(seen) or exceeded(unseen):
        return Check(False, exact, seen, unseen, len(rows))
    return Check(True if determined and _can_tell(values, slack) else None, exact, seen, unseen, len(rows))


def _can_tell(values: np.ndarray, slack: np.ndarray) -> bool:
    """A hundred cells of which two are open tell little, and so does a scatter that the noise drowns."""
    centre = np.median(values, axis=0)
    deviations = np.abs(values - centre)
    apart = (deviations > slack + 1e-9 * np.abs(centre)).sum(axis=0)
    constant = (apart == 0) & (slack <= _NO_NOISE * np.abs(values).max())
    clear = (apart >= FEWEST_TO_HOLD_OUT / 2) & (slack <= _SMALL_SLACK * deviations.mean(axis=0))
    return len(values) >= FEWEST_TO_HOLD_OUT and bool((constant | clear).all())
