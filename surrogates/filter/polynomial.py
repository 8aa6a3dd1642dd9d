"""The polynomial update of Eqs. 22–24: q_a = q + φ(y_f) − φ(y_c), with φ(y) ≈ E(q | y)."""

from collections.abc import Callable

import numpy as np

from scalebridge.surrogates.chaos.design import normal_design
from scalebridge.surrogates.chaos.expansion import Expansion, germ_names
from scalebridge.surrogates.chaos.regression import regress
from scalebridge.surrogates.chaos.whitening import Whitening
from scalebridge.surrogates.filter.problem import InverseProblem

DRAWS = 4096


def polynomial_update(problem: InverseProblem) -> Expansion:
    """φ is fitted over the prior, so this suits data that lie well inside the prior's predictions."""
    prior_germs = len(problem.prior.germs)
    points = normal_design(DRAWS, prior_germs + len(problem.noise_std))
    parameters = problem.prior.evaluate(points[:, :prior_germs])
    predictions = problem.model(parameters) + problem.noise.evaluate(points[:, prior_germs:])
    estimate = fit_polynomial(predictions, parameters)
    unexplained = np.atleast_2d(np.cov((parameters - estimate(predictions)).T))
    return composed(estimate, problem.measurement) + centred_gaussian(unexplained)


def fit_polynomial(inputs: np.ndarray, outputs: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The least-squares polynomial from rows of inputs to rows of outputs, its degree chosen on held-out rows."""
    whitening = Whitening.of(inputs)
    if whitening.rank == 0:
        return lambda rows: np.tile(outputs.mean(axis=0), (len(rows), 1))
    polynomial = regress(germ_names("input", whitening.rank), whitening.apply(inputs), outputs).expansion
    return lambda rows: polynomial.evaluate(whitening.apply(rows))


def composed(function: Callable[[np.ndarray], np.ndarray], argument: Expansion) -> Expansion:
    """function(argument) as an expansion in the argument's germs."""
    if not argument.germs:
        return Expansion.constant(function(argument.mean[None])[0])
    points = normal_design(DRAWS, len(argument.germs))
    return regress(argument.germs, points, function(argument.evaluate(points)), 5, good_enough=1e-3).expansion


def centred_gaussian(covariance: np.ndarray) -> Expansion:
    """What the data leave unknown, gathered into as many germs as there are parameters."""
    variances, axes = np.linalg.eigh(covariance)
    return Expansion.gaussian("unknown", np.zeros(len(variances)), axes * np.sqrt(np.maximum(variances, 0)))
