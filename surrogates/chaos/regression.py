"""Least-squares chaos expansions, with the order chosen on held-out samples."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import comb
from typing import Any

import numpy as np

from scalebridge.surrogates.chaos.design import normal_design
from scalebridge.surrogates.chaos.expansion import Expansion

_MOST_TERMS = 350
_SAMPLES_PER_TERM = 3
_WORTHWHILE_GAIN = 0.9
_MODEL_RUNS = 2048

Model = Callable[[np.ndarray], np.ndarray]
"""Maps rows of parameters (n, p) to rows of predicted measurements (n, m)."""


@dataclass(frozen=True)
class Regression:
    expansion: Expansion
    order: int
    """The order used. It is lower than the one asked for when the samples do not support more."""
    held_out_errors: dict[int, float]
    """For each order tried, the largest root-mean-square error of an output, over that output's spread."""


def regress(
    germs: tuple[str, ...],
    points: np.ndarray,
    values: np.ndarray,
    highest_order: int = 4,
    good_enough: float = 1e-6,
    plausible: Callable[[Expansion], bool] = lambda expansion: True,
) -> Regression:
    """Fit values (n, size) at germ values (n, germs). Every fourth sample is held out to choose the order."""
    held_out = np.arange(len(points)) % 4 == 3
    if (~held_out).sum() <= len(germs):
        raise ValueError(f"{len(points)} samples cannot determine even a linear expansion in {len(germs)} germs")
    spread = np.maximum(values.std(axis=0), 1e-12 * np.abs(values).max(axis=0) + 1e-300)
    errors: dict[int, float] = {}
    improving = [1]
    for order in range(1, highest_order + 1):
        terms = comb(len(germs) + order, order)
        if order > 1 and terms > min(_MOST_TERMS, (~held_out).sum() / _SAMPLES_PER_TERM):
            break
        trial = _least_squares(germs, points[~held_out], values[~held_out], order)
        misfit = trial.evaluate(points[held_out]) - values[held_out]
        errors[order] = float((np.sqrt((misfit**2).mean(axis=0)) / spread).max())
        if errors[order] < _WORTHWHILE_GAIN * errors[improving[-1]]:
            improving.append(order)
        if errors[improving[-1]] < good_enough:
            break
    for order in reversed(improving):
        if plausible(expansion := _least_squares(germs, points, values, order)):
            break
    return Regression(expansion, order, errors)


def expand_model(model: Model, parameters: Expansion, highest_order: int = 4) -> Regression:
    """Algorithm 1: the model's prediction as an expansion in the parameters' own germs."""
    points = normal_design(_MODEL_RUNS, len(parameters.germs))
    return regress(parameters.germs, points, model(parameters.evaluate(points)), highest_order)


def _least_squares(germs: tuple[str, ...], points: np.ndarray, values: np.ndarray, order: int) -> Expansion:
    import chaospy

    basis, powers = _hermite_basis(len(germs), order)
    mean = values.mean(axis=0)
    coefficients = np.array(chaospy.fit_regression(basis, points.T, values - mean, retall=1)[1])
    coefficients[0] += mean
    return Expansion(germs, powers, coefficients)


@cache
def _hermite_basis(dimensions: int, order: int) -> tuple[Any, np.ndarray]:
    import chaospy

    germs = chaospy.Iid(chaospy.Normal(), dimensions)
    basis = chaospy.generate_expansion(order, germs, normed=True, graded=True, reverse=True)
    return basis, chaospy.glexindex(0, order + 1, dimensions, graded=True, reverse=True)
