"""From a study's `prior` to the parameters' bounds and their prior distribution."""

from collections.abc import Mapping

import numpy as np

from scalebridge.configs.base import Prior, StudyError
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.priors import Marginal, independent
from scalebridge.surrogates.quantities import POSITIVE, Bounds, Quantities


def marginal(name: str, given: Prior, physical: Bounds, expected: tuple[float, float] | None = None) -> Marginal:
    """One that spans the `expected` range, except where the user says otherwise. Bounds can only be narrowed."""
    lowers, uppers = (given.lower, physical.lower), (given.upper, physical.upper)
    bounds = Bounds(
        max((end for end in lowers if end is not None), default=None),
        min((end for end in uppers if end is not None), default=None),
    )
    lower, upper = bounds.ends
    if physical.lower is not None and physical.lower == physical.upper:
        raise StudyError(f"{name} can only be {physical.lower:g}, so there is nothing to fit")
    if not (lower < upper if given.mean is None else lower < given.mean < upper):
        raise StudyError("prior.{}: its mean and bounds must lie between {:g} and {:g}".format(name, *physical.ends))
    if given.mean is not None and given.std is not None:
        return Marginal.with_moments(bounds, given.mean, given.std)
    if expected is None:
        raise StudyError(f"give prior.{name} a mean and a std, since its physics expects no range of it")
    default = Marginal.spanning(bounds, *expected)
    if given.std is None:
        return default if given.mean is None else default.moved_to(given.mean)
    return Marginal.with_moments(bounds, default.moments()[0], given.std)


def moduli_prior(given: Mapping[str, Prior], low: np.ndarray, high: np.ndarray) -> tuple[Quantities, Expansion]:
    """Positive parameters in MPa, each with the range that is expected of it."""
    marginals = [marginal(name, given[name], POSITIVE, (a, b)) for name, a, b in zip(given, low, high, strict=True)]
    bounds = tuple(each.bounds for each in marginals)
    return Quantities(tuple(given), ("MPa",) * len(given), bounds), independent(marginals)
