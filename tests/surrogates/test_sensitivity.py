"""Sobol indices against closed forms."""

import numpy as np
import pytest
from scipy.special import ndtr

from scalebridge.surrogates.sensitivity import Inputs, sensitivities

ISHIGAMI = {"first": [0.3139, 0.4424, 0], "total": [0.5576, 0.4424, 0.2437], "variance": 13.8446}


def ishigami(x):
    return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2


def indices(function, count, uniform, seed=0):
    rng = np.random.default_rng(seed)
    germs = rng.standard_normal((count, len(uniform)))
    values = function(np.where(uniform, np.pi * (2 * ndtr(germs) - 1), germs), rng.standard_normal(count))
    return list(sensitivities(Inputs("abcdefghijkl"[: len(uniform)], uniform, germs), {"y": values})["y"].values())


@pytest.mark.parametrize(("count", "noise", "within"), [(300, 0, 0.003), (100, 0, 0.03), (2000, 2, 0.03)])
def test_ishigamis_function(count, noise, within):
    found = indices(lambda x, e: ishigami(x) + noise * e, count, [True] * 3)
    explained = ISHIGAMI["variance"] / (ISHIGAMI["variance"] + noise**2)
    for kind in ("first", "total"):
        truth = [*np.multiply(ISHIGAMI[kind], explained), 1 - explained]
        assert [getattr(each, kind) for each in found] == pytest.approx(truth, abs=within)


def test_noise_that_grows_with_an_input_is_their_interaction():
    # Of a variance of 1 + 1.25: 1 from b, 1 from the noise alone, and 0.25 from a with the noise.
    a, b, noise = indices(lambda x, e: x[:, 1] + (1 + 0.5 * np.sqrt(3) / np.pi * x[:, 0]) * e, 4000, [True, False])
    found = a.first, a.total, b.first, b.total, noise.first, noise.total
    assert found == pytest.approx(np.array([0, 0.25, 1, 1, 1, 1.25]) / 2.25, abs=0.03)


@pytest.mark.parametrize("count", [15, 50, 300])
def test_the_intervals_hold_the_truth_nine_times_in_ten(count):
    truth = np.array([4, 1, 0.25, 1]) / 6.25
    found = [indices(lambda x, e: x @ [2, 1, 0.5] + e, count, [False] * 3, seed) for seed in range(100)]
    low, high = np.array([[each.first_interval for each in own] for own in found]).T
    assert 0.82 <= ((low <= truth[:, None]) & (truth[:, None] <= high)).mean() <= 0.97


def test_one_input_of_twelve_and_a_product():
    found = indices(lambda x, e: x[:, 0] + x[:, 3] * x[:, 7] + 0.01 * e, 200, [False] * 12)
    assert [each.total for each in found] == pytest.approx([0.5, 0, 0, 0.5, 0, 0, 0, 0.5, 0, 0, 0, 0, 0], abs=0.01)


def test_a_constant_has_none():
    assert sensitivities(Inputs(["a"], [False], np.arange(20.0)[:, None]), {"y": np.ones(20)}) == {}


def test_a_step_in_a_normal_input_is_not_put_down_to_the_microstructure():
    step, _, noise = indices(lambda x, e: (x[:, 0] > 0) + 0.5 * x[:, 1], 400, [False] * 2)
    assert step.first == pytest.approx(0.5, abs=0.04)
    assert step.first_interval[0] < 0.5 < step.first_interval[1]
    assert (noise.total < 0.04, noise.total_interval[0] < 0.005) == (True, True)
