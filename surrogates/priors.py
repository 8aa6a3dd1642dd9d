"""Priors that are normal on the unconstrained scale: normal, log-normal or logit-normal, as the bounds require."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from numpy.polynomial.hermite_e import hermegauss

from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.quantities import AT_BOUND, Bounds

_WIDENING = 0.1
_INSET = 0.1
# Between two bounds a wider prior only heaps up at the ends.
_WIDEST_BETWEEN_BOUNDS = 3.0
_NODES, _WEIGHTS = hermegauss(80)


@dataclass(frozen=True)
class Marginal:
    """The prior of one parameter."""

    bounds: Bounds
    centre: float
    width: float

    @classmethod
    def spanning(cls, bounds: Bounds, low: float, high: float) -> Self:
        """One that holds `low` and `high` within a standard deviation, as far as the bounds allow."""
        lower, upper = bounds.ends
        inset = _INSET * (upper - lower if np.isfinite(upper) else lower)
        inside = [lower + inset if end <= lower else upper - inset if end >= upper else end for end in (low, high)]
        ends = bounds.unconstrained(np.array(inside))
        return cls(bounds, float(ends.mean()), float(np.ptp(ends) / 2 + _WIDENING))

    @classmethod
    def with_moments(cls, bounds: Bounds, mean: float, std: float) -> Self:
        if bounds.lower is None and bounds.upper is None:
            return cls(bounds, mean, std)
        if bounds.lower is None or bounds.upper is None:
            distance = np.abs(mean - np.array(bounds.ends)).min()
            return cls(bounds, 0.0, float(np.sqrt(np.log1p((std / distance) ** 2)))).moved_to(mean)

        def excess(log_width: float) -> float:
            return cls(bounds, 0.0, np.exp(log_width)).moved_to(mean).moments()[1] - std

        narrowest, widest = np.log([std / (bounds.upper - bounds.lower), _WIDEST_BETWEEN_BOUNDS])
        log_width = (
            scipy.optimize.brentq(excess, narrowest, widest) if excess(widest) > 0 > excess(narrowest) else widest
        )
        return cls(bounds, 0.0, float(np.exp(log_width))).moved_to(mean)

    def moved_to(self, mean: float) -> Self:
        """The same width, about this physical mean."""
        bounds, width, make = self.bounds, self.width, type(self)
        if bounds.lower is not None and bounds.upper is not None:
            centre = scipy.optimize.brentq(
                lambda centre: make(bounds, centre, width).moments()[0] - mean, -AT_BOUND, AT_BOUND
            )
            return make(bounds, centre, width)
        skew = (bounds.upper is not None) - (bounds.lower is not None)
        return make(bounds, float(bounds.unconstrained(np.array(mean))) + skew * width**2 / 2, width)

    def of_tensor(self, on_diagonal: np.ndarray) -> Expansion:
        """For a symmetric matrix's entries, about a multiple of the identity."""
        return Expansion.gaussian(
            "prior", self.centre * on_diagonal, np.diag(self.width * np.where(on_diagonal, 1, 0.5))
        )

    def moments(self) -> tuple[float, float]:
        """Physical mean and standard deviation."""
        values = self.bounds.physical(self.centre + self.width * _NODES)
        mean = float(np.average(values, weights=_WEIGHTS))
        return mean, float(np.sqrt(np.average((values - mean) ** 2, weights=_WEIGHTS)))


def independent(marginals: list[Marginal]) -> Expansion:
    centres, widths = np.array([[each.centre, each.width] for each in marginals]).T
    return Expansion.gaussian("prior", centres, np.diag(widths))
