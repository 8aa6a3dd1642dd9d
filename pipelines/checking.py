"""The check of a posterior: against every realisation, and against some that its fit has not seen."""

from dataclasses import dataclass

import numpy as np

from scalebridge.pipelines.problems.base import Evidence
from scalebridge.pipelines.results import Check
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.distribution import Distribution, Statistics
from scalebridge.surrogates.shapes.agreement import Gap, closeness, exceeded, in_moments, on_unseen
from scalebridge.surrogates.shapes.choice import FEWEST_TO_HOLD_OUT, Shape

_FEWEST_DRAWS, _MOST_DRAWS = 2**9, 2**14
_NOISE_REACH = 3
# The shape was chosen by the limits themselves, and one that only just met them is no failure on other draws.
_MARGIN = 1.5


@dataclass(frozen=True)
class _Truth:
    """What the realisations say without the filter: parameters inverted in closed form, or else the measurements."""

    evidence: Evidence
    unknown: Expansion

    def values(self) -> np.ndarray:
        evidence = self.evidence
        return evidence.measured.physical(evidence.samples) if evidence.exact is None else evidence.exact

    def drawn(self, distribution: Distribution, compared: int) -> np.ndarray:
        """Enough draws to compare with that many realisations."""
        if self.evidence.exact is not None:
            return distribution.even_draws()
        # A user's model may be slow, so it gets few draws, and none twice.
        count = min(max(2 ** (3 * compared).bit_length(), _FEWEST_DRAWS), _MOST_DRAWS)
        distinct, which = np.unique(distribution.unconstrained_draws(count), axis=0, return_inverse=True)
        return self.evidence.measured.physical(self.evidence.model(distinct))[which]

    def slack(self) -> np.ndarray:
        """How far the noise lets a typical value move."""
        evidence, closed = self.evidence, self.evidence.exact is not None
        quantities = evidence.parameters if closed else evidence.measured
        reach = self.unknown.std if closed else _NOISE_REACH * evidence.noise_std
        centres = quantities.unconstrained(self.values()[:_MOST_DRAWS])
        return np.abs(quantities.physical(centres + reach) - quantities.physical(centres)).mean(axis=0)


def check(evidence: Evidence, shape: Shape, unknown: Expansion) -> Check:
    """It judges the scatter between realisations; `unknown`, which the noise adds to it, widens the limits."""
    truth = _Truth(evidence, unknown)
    values, slack = truth.values(), truth.slack()
    exact = None if evidence.exact is None else Statistics.of_columns(evidence.parameters.names, values)
    if shape.record.name == "normal":
        return Check(None, exact)
    rows = shape.trial.unseen if shape.trial else np.arange(0)
    with np.errstate(all="ignore"):
        draws = truth.drawn(Distribution(evidence.parameters, (shape.part,)), len(values))
        # The few draws that go through a coarse model do not settle the moments of heavy tails.
        seen = closeness(draws, values, slack) | (in_moments(draws, values, slack) if exact else {})
        unseen = (
            on_unseen(truth.drawn(shape.trial.distribution, len(rows)), values[rows], len(values), slack)
            if shape.trial
            else {}
        )
    seen = {name: Gap(gap.value, _MARGIN * gap.limit) for name, gap in seen.items()}
    failed = bool(exceeded(seen) or exceeded(unseen))
    return Check(not failed if failed or _are_enough(values, slack) else None, exact, seen, unseen, len(rows))


def _are_enough(values: np.ndarray, slack: np.ndarray) -> bool:
    """A hundred cells of which two are open tell little. A quantity that never varies, in enough of them, is known."""
    apart = (np.abs(values - np.median(values, axis=0)) > slack + 1e-9 * np.abs(values)).sum(axis=0)
    varying = apart[apart > 0]
    return len(values) >= FEWEST_TO_HOLD_OUT and bool((varying >= FEWEST_TO_HOLD_OUT / 2).all())
