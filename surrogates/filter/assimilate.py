"""Algorithm 3, with the simplest form of the update that passes its check."""

from dataclasses import dataclass

from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.chaos.regression import expand_model
from scalebridge.surrogates.errors import FilterError
from scalebridge.surrogates.filter.iterated import iterated_update
from scalebridge.surrogates.filter.kalman import kalman_update
from scalebridge.surrogates.filter.polynomial import polynomial_update
from scalebridge.surrogates.filter.problem import InverseProblem

CONSISTENT = 0.02
# The check compares with the mode, and a skewed posterior's mean lies some tenths of a deviation from that.
_UNUSABLE = 1.0


@dataclass(frozen=True)
class FilterRecord:
    method: str
    inconsistency: dict[str, float]
    """For each form tried, how far its posterior is from solving the problem, in standard deviations."""


def linear_update(problem: InverseProblem) -> Expansion:
    prediction = expand_model(problem.model, problem.prior).expansion + problem.noise
    return kalman_update(problem.prior, prediction, problem.measurement)


_UPDATES = {"linear": linear_update, "polynomial": polynomial_update, "iterated": iterated_update}


def assimilate(problem: InverseProblem, method: str = "auto") -> tuple[Expansion, FilterRecord]:
    """The posterior by `linear`, `polynomial` or `iterated` update; `auto` tries them in that order."""
    tried: dict[str, float] = {}
    for name in _UPDATES if method == "auto" else [method]:
        posterior = _UPDATES[name](problem)
        tried[name] = min(problem.inconsistency(posterior), 1e300)
        if tried[name] <= CONSISTENT:
            break
    if method == "auto" and tried[name] > _UNUSABLE:
        raise FilterError(
            f"no form of the filter fits this model: the last is {tried[name]:.2g} standard deviations off. "
            "Narrow the prior, raise `noise`, or add measurements that determine every parameter"
        )
    return posterior, FilterRecord(name, tried)
