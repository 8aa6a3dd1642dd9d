"""Iterated linearisation: the Kalman update with the model linearised over the posterior, not the prior."""

import numpy as np
import scipy

from scalebridge.surrogates.chaos.design import normal_design
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.errors import FilterError
from scalebridge.surrogates.filter.kalman import kalman_gain, kalman_update
from scalebridge.surrogates.filter.polynomial import centred_gaussian, composed, fit_polynomial
from scalebridge.surrogates.filter.problem import InverseProblem

_DRAWS = 1024
_STARTS = 4
_MOST_ITERATIONS = 60
_SETTLED = 0.01
# The curvature is fitted over a wider region than the posterior, so that its tails are not extrapolated.
_WIDENING = 1.25


def iterated_update(problem: InverseProblem) -> Expansion:
    """The prior enters once, however many linearisations it takes.

    With model(q) = Hq + b + c(q), the linearised update z differs from the exact one by K c: z = q + K c(q).
    A polynomial fitted to the inverse of that relation takes the curvature c out again.
    """
    mode = _mode(problem)
    slope = problem.misfit_jacobian(mode[None])[0, : len(problem.noise_std)] * problem.noise_std[:, None]
    offset = problem.model(mode[None])[0] - slope @ mode
    previous = None
    for _ in range(_MOST_ITERATIONS):
        prediction = problem.prior.mapped(slope, offset) + problem.noise
        linearised = kalman_update(problem.prior, prediction, problem.measurement)
        if previous is not None and _change(previous, linearised) < _SETTLED:
            break
        previous = linearised
        draws = _draws(linearised, 1.0)
        standard = np.column_stack([np.ones(_DRAWS), (draws - linearised.mean) / linearised.std])
        fit = np.linalg.lstsq(standard, problem.model(draws), rcond=1e-10)[0]
        new_slope = fit[1:].T / linearised.std
        # Half steps: full ones can swing between two linearisations for ever.
        slope, offset = (slope + new_slope) / 2, (offset + fit[0] - new_slope @ linearised.mean) / 2
    else:
        raise FilterError(
            "the iterated linearisation did not settle: the data hardly constrain a parameter that the coarse "
            "model depends on strongly. Narrow its prior, or add measurements that determine it"
        )

    draws = _draws(linearised, _WIDENING)
    bend = (problem.model(draws) - draws @ slope.T - offset) @ kalman_gain(problem.prior, prediction).T
    scatter = linearised.given(problem.measurement.germs)
    compact = scatter + centred_gaussian((linearised - scatter).covariance)
    return compact - composed(fit_polynomial(draws + bend, bend), compact)


def _mode(problem: InverseProblem) -> np.ndarray:
    """The most probable parameters for the mean measurement, by Gauss–Newton from the best prior draws."""
    measured = problem.measurement.mean
    candidates = _draws(problem.prior, 1.0)
    costs = (problem.misfit(candidates, measured) ** 2).sum(axis=1)
    fits = [
        scipy.optimize.least_squares(
            lambda q: problem.misfit(q[None], measured)[0],
            start,
            lambda q: problem.misfit_jacobian(q[None])[0],
            x_scale=problem.prior.std,
        )
        for start in candidates[np.argsort(costs)[:_STARTS]]
    ]
    return min(fits, key=lambda fit: fit.cost).x


def _draws(distribution: Expansion, widening: float) -> np.ndarray:
    deviations = centred_gaussian(distribution.covariance).evaluate(normal_design(_DRAWS, distribution.size))
    return distribution.mean + widening * deviations


def _change(before: Expansion, after: Expansion) -> float:
    return float(((np.abs(after.mean - before.mean) + np.abs(after.std - before.std)) / after.std).max())
