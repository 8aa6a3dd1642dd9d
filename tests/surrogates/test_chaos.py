import numpy as np
import pytest
from scipy import stats

from scalebridge.surrogates.chaos.design import normal_design
from scalebridge.surrogates.chaos.expansion import Expansion, germ_names
from scalebridge.surrogates.chaos.from_samples import expand_samples
from scalebridge.surrogates.chaos.regression import expand_model, regress
from scalebridge.surrogates.chaos.transport import fit_transport_map
from scalebridge.surrogates.chaos.whitening import Whitening


def draws(expansion):
    return expansion.evaluate(normal_design(2**14, expansion.dimensions))


def banana(count, seed=0):
    x, y = np.random.default_rng(seed).standard_normal((2, count))
    return np.column_stack([x, 0.6 * x**2 + 0.5 * y])


def test_moments_of_a_polynomial_are_read_off_its_coefficients():
    germs = Expansion.gaussian("g", np.zeros(3), np.eye(3))
    fit = expand_model(lambda q: np.column_stack([q[:, 0] ** 2 + q[:, 1] * q[:, 2], q[:, 2] ** 3 + 5]), germs)
    assert fit.order == 3
    assert fit.expansion.mean == pytest.approx([1, 5])
    assert fit.expansion.covariance == pytest.approx(np.diag([3, 15]), abs=1e-9)
    assert fit.expansion.given(["g.0"]).std == pytest.approx([2**0.5, 0], abs=1e-9)


def test_germs_of_one_name_cancel_and_others_add_up():
    a, b = (Expansion.gaussian(name, np.ones(1), np.full((1, 1), 3.0)) for name in "ab")
    assert (a - a).std == pytest.approx([0])
    assert (a - b).std == pytest.approx([18**0.5])


def test_too_few_samples_lower_the_order_and_say_so():
    points = np.random.default_rng(0).standard_normal((250, 12))
    fit = regress(germ_names("g", 12), points, points[:, :1] ** 3, highest_order=3)
    assert fit.order == 1
    assert list(fit.held_out_errors) == [1]
    with pytest.raises(ValueError, match="cannot determine"):
        regress(germ_names("g", 12), points[:10], points[:10])


@pytest.mark.parametrize(("mean", "std"), [(10, 0.1), (1e8, 1), (-1e-9, 1e-12)])
def test_an_expansion_has_the_quantiles_of_fresh_samples_at_any_scale(mean, std):
    made, fresh = draws(expand_samples(mean + std * banana(1000))[0]), banana(20_000, seed=1)
    assert stats.ks_2samp((made - mean) / std, fresh).statistic.max() < 0.05


def test_no_germ_takes_a_polynomial_beyond_the_samples():
    samples = np.random.default_rng(0).random((1000, 2))
    expansion, fit = expand_samples(samples)
    assert fit.expansion_order > 2
    germs = 8 * normal_design(1024, 2)
    assert np.abs(expansion.evaluate(germs)).max() < 10 < 100 < np.abs(expansion.expansion.evaluate(germs)).max()


def test_a_curved_distribution_keeps_its_shape():
    expansion, fit = expand_samples(banana(2000))
    assert fit.map_order > 1
    made, fresh = draws(expansion), banana(20_000, seed=1)
    assert stats.ks_2samp(made[:, 1], fresh[:, 1]).statistic < 0.04
    assert np.corrcoef(made[:, 0] ** 2, made[:, 1])[0, 1] == pytest.approx(0.86, abs=0.05)


@pytest.mark.parametrize("law", [stats.expon, stats.lognorm(0.5), stats.uniform])
def test_skewed_and_flat_distributions_keep_their_quantiles(law):
    samples = law.ppf(np.random.default_rng(0).random((3000, 1)))
    made = draws(expand_samples(samples)[0])[:, 0]
    assert stats.kstest(made, law.cdf).statistic < 0.05


def test_gaussian_samples_get_the_linear_map():
    assert expand_samples(np.random.default_rng(0).standard_normal((1000, 2)))[1].map_order == 1


def test_identical_and_dependent_outputs_need_no_germs_of_their_own():
    assert expand_samples(np.full((50, 2), 0.1))[0].dimensions == 0
    column = np.random.default_rng(0).gamma(3, size=(500, 1))
    expansion, _ = expand_samples(np.hstack([column, 2 * column, np.ones_like(column)]))
    assert expansion.dimensions == 1
    assert np.ptp(draws(expansion) - draws(expansion)[:, :1] * [1, 2, 0], axis=0) == pytest.approx(0, abs=1e-9)


def test_the_map_is_monotone_far_into_the_tails_and_makes_fresh_samples_normal():
    whitening = Whitening.of(banana(2000)).triangular()
    transport = fit_transport_map(whitening.apply(banana(2000)))
    line = np.column_stack([np.full(33, 0.5), np.linspace(-8, 8, 33)])
    for points, axis in ((line, 1), (line[:, ::-1].copy(), 0)):
        assert (np.diff(transport.evaluate(points)[:, axis]) > 0).all()
    germs = transport.evaluate(whitening.apply(banana(5000, seed=1)))
    assert max(stats.kstest(column, "norm").statistic for column in germs.T) < 0.04
