import numpy as np
import pytest
from scipy.optimize import least_squares

from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.filter.pointwise import most_probable
from scalebridge.surrogates.filter.realisations import gaussian_problem, update_realisations
from scalebridge.surrogates.quantities import Quantities

PRIOR = Expansion.gaussian("prior", np.zeros(2), np.diag([0.5, 1.0]))
POSITIVE_PAIR = Quantities.alike("ab", "")


def curved(q):
    return np.column_stack([np.logaddexp(*q.T), np.tanh(q[:, 0] - q[:, 1]), q[:, 0] + 0.1 * q[:, 1] ** 2])


@pytest.mark.parametrize("noise", [0.3, 1e-6])
def test_each_estimate_is_a_general_optimisers(noise):
    rng = np.random.default_rng(0)
    measured = curved(rng.standard_normal((40, 2))) + noise * rng.standard_normal((40, 3))
    found = most_probable(gaussian_problem(PRIOR, curved, measured, np.full(3, noise)), measured)
    for estimate, row in zip(found, measured, strict=True):
        best = least_squares(
            lambda q, row=row: np.r_[(curved(q[None])[0] - row) / noise, q / PRIOR.std],
            estimate + 0.1 * noise,
            xtol=1e-14,
        )
        assert estimate == pytest.approx(best.x, abs=0.05 * noise)


def test_a_linear_model_gives_the_kalman_formulas_realisation_by_realisation():
    slope, noise = np.array([[1.0, 2.0]]), np.array([0.5])
    samples = np.random.default_rng(0).choice([-2.0, 3.0], (200, 1))
    gain = PRIOR.covariance @ slope.T / (slope @ PRIOR.covariance @ slope.T + noise**2)
    for method in ("auto", "pointwise"):
        problem = gaussian_problem(PRIOR, lambda q: q @ slope.T, samples, noise)
        updated = update_realisations(problem, samples, POSITIVE_PAIR, method)
        assert updated.estimates == pytest.approx(samples @ gain.T)
        assert updated.unknown.covariance == pytest.approx((np.eye(2) - gain @ slope) @ PRIOR.covariance, abs=0.005)


def test_what_one_measurement_leaves_unknown_lies_along_its_curve():
    """Only a + b is measured. Every draw has a measured sum, and shares it out much as the prior would."""
    samples = np.log(np.random.default_rng(0).choice([1.5, 4.0], (100, 1)))
    problem = gaussian_problem(PRIOR, lambda q: curved(q)[:, :1], samples, np.full(1, 1e-6))
    particles = np.exp(update_realisations(problem, samples, POSITIVE_PAIR).particles)
    small = np.abs(particles.sum(axis=1) - 1.5) < 1e-4
    assert (small | (np.abs(particles.sum(axis=1) - 4) < 1e-4)).all()
    drawn = np.random.default_rng(1).lognormal(0, PRIOR.std, (1_000_000, 2))
    conditional = drawn[np.abs(drawn.sum(axis=1) - 1.5) < 0.01, 0]
    assert particles[small, 0].mean() == pytest.approx(conditional.mean(), abs=0.4 * conditional.std())
    assert particles[small, 0].std() == pytest.approx(conditional.std(), rel=0.15)
