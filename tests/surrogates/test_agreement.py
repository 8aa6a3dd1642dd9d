"""The comparison behind the check and the choice of shape: it passes right fits, and fails wrong ones."""

import numpy as np
import pytest
import shapes
from scipy import stats

from scalebridge.surrogates.chaos.design import normal_design
from scalebridge.surrogates.outliers import codes, outliers
from scalebridge.surrogates.shapes.agreement import closeness, exceeded, in_moments, on_unseen


def sample(shape, count, seed):
    return shape(np.random.default_rng(seed), count).reshape(count, -1)


def test_the_distance_is_kolmogorov_and_smirnovs():
    draws, data = sample(shapes.two_peaks, 5000, 0), sample(shapes.flat, 200, 1)
    found = on_unseen(draws, data, 800, np.zeros(1))["quantiles"].value
    assert found == pytest.approx(stats.ks_2samp(draws[:, 0], data[:, 0]).statistic)


@pytest.mark.parametrize("shape", [shapes.blocked, shapes.banana, shapes.shared_extremes_21, shapes.everything_21])
@pytest.mark.parametrize("count", [40, 800])
def test_a_right_fit_passes_on_unseen_samples(shape, count):
    for seed in range(25):
        data = sample(shape, count, seed)
        assert not exceeded(on_unseen(data[count // 4 :], data[: count // 4], count, np.zeros(data.shape[1])))


@pytest.mark.parametrize("shape", [shapes.two_peaks, shapes.three_clusters, shapes.defective, shapes.blocked])
def test_a_normal_with_the_right_moments_fails_on_unseen_samples(shape):
    data = sample(shape, 2000, 0)
    wrong = data.mean() + data.std() * normal_design(2**14, 1)
    assert not exceeded(in_moments(wrong, data, np.zeros(1)))
    assert exceeded(on_unseen(wrong, data[:500], 2000, np.zeros(1))) == ["quantiles"]


@pytest.mark.parametrize("shape", [shapes.banana, shapes.ring, shapes.two_peaks_21])
def test_right_marginals_without_their_dependence_fail_on_unseen_samples(shape):
    data = sample(shape, 800, 0)
    wrong = np.random.default_rng(1).permuted(sample(shape, 20_000, 1), axis=0)
    assert exceeded(on_unseen(wrong, data[:200], 800, np.zeros(data.shape[1]))) == ["dependence"]


def test_a_dependence_that_no_pair_shows_is_seen():
    data = sample(shapes.parity, 800, 0)
    wrong = np.random.default_rng(1).permuted(data.repeat(20, axis=0), axis=0)
    assert exceeded(closeness(wrong, data, np.zeros(3))) == ["clusters"]


@pytest.mark.parametrize("shape", [shapes.log_normal, shapes.flat, shapes.two_peaks, shapes.blocked, shapes.negative])
@pytest.mark.parametrize("count", [5, 30, 800])
def test_ordinary_values_are_rarely_called_outliers(shape, count):
    columns = [sample(shape, count, seed)[:, 0] for seed in range(300)]
    assert not any(codes(column).any() for column in columns)
    # Among few specimens, the only one of its mix does stand apart.
    assert np.mean([outliers(column).any() for column in columns]) < (0.15 if shape is shapes.two_peaks else 0.02)


@pytest.mark.parametrize("code", [-9999, -999.25, 999, 99999.0, 9999.99, 1e300, -3.4e38, 9.96921e36])
def test_codes_for_no_result_are_told_from_numbers(code):
    column = sample(shapes.two_peaks, 100, 0)[:, 0]
    column[::5] = code
    assert np.flatnonzero(codes(column)).tolist() == list(range(0, 100, 5))
    assert not codes(np.array([code, 1.1 * code, 0.8 * code])).any()


@pytest.mark.parametrize("count", [3, 6, 60, 800])
@pytest.mark.parametrize("slip", [1000, 0.001, 10])
def test_a_slipped_unit_is_an_outlier(count, slip):
    column = 30 * np.random.default_rng(0).lognormal(0, 0.03, count)
    column[1] *= slip
    assert np.flatnonzero(outliers(column)).tolist() == [1]
