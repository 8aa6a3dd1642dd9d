import numpy as np
import pytest

from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.filter.assimilate import assimilate
from scalebridge.surrogates.filter.problem import InverseProblem

METHODS = ["linear", "polynomial", "iterated"]


@pytest.mark.parametrize("method", METHODS)
def test_the_textbook_update(method):
    prior = Expansion.gaussian("prior", np.zeros(1), np.eye(1))
    posterior, _ = assimilate(
        InverseProblem(prior, lambda q: q, Expansion.constant(np.array([2.0])), np.ones(1)), method
    )
    assert posterior.mean == pytest.approx([1], abs=0.005)
    assert posterior.covariance[0] == pytest.approx([0.5], abs=0.005)


@pytest.mark.parametrize("seed", range(4))
def test_a_linear_model_gives_the_kalman_formulas_with_independent_germs(seed):
    rng = np.random.default_rng(seed)
    parameters, measurements = 3, 2 + seed
    h, noise = rng.standard_normal((measurements, parameters)), rng.uniform(0.1, 1, measurements)
    prior = Expansion.gaussian("prior", rng.standard_normal(parameters), rng.standard_normal((parameters,) * 2))
    fine = Expansion.gaussian("fine", rng.standard_normal(measurements), rng.standard_normal((measurements, 2)))
    posterior, record = assimilate(InverseProblem(prior, lambda q: q @ h.T, fine, noise))

    predicted = h @ prior.covariance @ h.T + np.diag(noise**2)
    gain = prior.covariance @ h.T @ np.linalg.inv(predicted)
    assert record.method == "linear"
    assert posterior.mean == pytest.approx(prior.mean + gain @ (fine.mean - h @ prior.mean))
    assert posterior.covariance == pytest.approx(prior.covariance + gain @ (fine.covariance - predicted) @ gain.T)


def test_the_polynomial_update_follows_a_curved_model_that_the_linear_one_misses():
    prior = Expansion.gaussian("prior", np.zeros(1), np.full((1, 1), 0.2))
    truth = 0.1 + 0.1 * np.random.default_rng(0).standard_normal(200_000)
    fine = Expansion.gaussian("fine", np.exp(truth).mean(keepdims=True), np.full((1, 1), np.exp(truth).std()))
    posterior, record = assimilate(InverseProblem(prior, np.exp, fine, np.full(1, 1e-4)))
    assert record.method == "polynomial"
    assert record.inconsistency["linear"] > 0.1
    assert posterior.mean == pytest.approx([0.1], abs=0.003)
    assert posterior.std == pytest.approx([0.1], rel=0.03)
