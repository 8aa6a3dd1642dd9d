import numpy as np
import pytest

from scalebridge.surrogates.distribution import Distribution
from scalebridge.surrogates.priors import Marginal, independent
from scalebridge.surrogates.quantities import POSITIVE, SIGNED, Bounds, Quantities, to_matrices

ALL_BOUNDS = [POSITIVE, SIGNED, Bounds(-1, 0.5), Bounds(0, 760), Bounds(None, 0.5), Bounds(-3, None)]


@pytest.mark.parametrize("bounds", ALL_BOUNDS)
def test_any_unconstrained_value_is_within_the_bounds_and_comes_back(bounds):
    wild = np.linspace(-400, 400, 4001)
    assert (np.diff(bounds.physical(wild)) >= 0).all()
    assert bounds.ends[0] <= bounds.physical(wild).min() < bounds.physical(wild).max() <= bounds.ends[1]
    usual = np.linspace(-15, 15, 31)
    assert bounds.unconstrained(bounds.physical(usual)) == pytest.approx(usual, abs=1e-8)
    ends = np.array([end for end in bounds.ends if np.isfinite(end)])
    assert (bounds.physical(bounds.unconstrained(ends) + 0.1) == ends).all()


@pytest.mark.parametrize("bounds", ALL_BOUNDS)
@pytest.mark.parametrize(("mean", "std"), [(0.3, 0.1), (0.45, 1e-4), (0.01, 0.01)])
def test_a_prior_has_the_mean_and_spread_asked_for(bounds, mean, std):
    prior = independent([Marginal.with_moments(bounds, mean, std)])
    draws = Distribution(Quantities.alike(["x"], "", bounds), (prior,)).sample(1_000_000, seed=0).x
    assert (draws.mean(), draws.std()) == pytest.approx((mean, std), abs=0.01 * std)


def test_a_prior_wider_than_its_bounds_allow_keeps_its_mean():
    mean, std = Marginal.with_moments(Bounds(0, 1), 0.4, 5).moments()
    assert mean == pytest.approx(0.4)
    assert 0.3 < std < 0.5


@pytest.mark.parametrize("size", [2, 3, 6])
def test_any_matrix_is_semi_definite_and_below_its_bound(size):
    count = size * (size + 1) // 2
    quantities = Quantities.alike(["k"] * count, "", Bounds(0, 7), matrix=True)
    usual = np.random.default_rng(0).standard_normal((500, count))
    assert quantities.unconstrained(quantities.physical(usual)) == pytest.approx(usual, abs=1e-9)
    wild = quantities.physical(300 * usual)
    assert 0 <= wild[:, :size].min() < wild[:, :size].max() <= 7
    assert np.abs(np.linalg.eigvalsh(to_matrices(wild)) - 3.5).max() < 3.5 + 1e-13


def test_blocked_and_open_cells_come_back_exactly():
    quantities = Quantities.alike(["k00", "k11", "k01"], "", Bounds(0, 1), matrix=True)
    cells = np.array([[0, 0, 0], [0.3, 0, 0], [1, 1, 0], [0.2, 0.2, 0.2]])
    back = quantities.physical(quantities.unconstrained(cells) + 1e-6)
    assert back == pytest.approx(cells, abs=1e-6)
    assert (back[:2][cells[:2] == 0] == 0).all()
