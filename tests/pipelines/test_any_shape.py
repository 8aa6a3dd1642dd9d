"""A user's simulator of an awkward shape, with the identity as the coarse model: the draws must be its own."""

import json

import numpy as np
import pytest
import shapes
from scipy import stats
from shapes import upscaled
from support import SMALL, stored

import scalebridge

POISSON = {"mean": 0.2, "std": 0.2, "lower": -1, "upper": 0.5}


def drawn(case):
    return case.posterior.sample(100_000, seed=0).to_numpy()


def assert_alike(draws, data):
    assert stats.ks_2samp(draws, data).statistic.max() < 0.05
    assert draws.std(axis=0) == pytest.approx(data.std(axis=0), rel=0.15)
    assert np.corrcoef(draws.T) == pytest.approx(np.corrcoef(data.T), abs=0.06)
    folded = [np.abs(each - np.median(data, axis=0)) for each in (draws, data)]
    assert np.corrcoef(folded[0].T) == pytest.approx(np.corrcoef(folded[1].T), abs=0.15)


@pytest.mark.parametrize(
    ("shape", "prior", "by_the_paper"),
    [
        (shapes.log_normal, None, True),
        (shapes.banana, None, True),
        (shapes.log_normal_21, None, True),
        (shapes.two_peaks, None, False),
        (shapes.three_clusters, None, False),
        (shapes.heavy_tails, None, None),
        (shapes.defective, None, False),
        (shapes.hard_edge, None, False),
        (shapes.flat, None, None),
        (shapes.blocked, None, False),
        (shapes.blocked_and_wide, None, False),
        (shapes.ring, None, False),
        (shapes.two_peaks_21, None, False),
        (shapes.shared_extremes_21, None, False),
        (shapes.everything_21, None, False),
        (shapes.negative, {"mean": -0.1, "std": 0.3, "lower": None}, True),
        (shapes.negative, POISSON, True),
        (shapes.nearly_incompressible, {"mean": 0.3, "std": 0.1, "upper": 0.5}, None),
        (shapes.saturating, {"mean": 0.5, "std": 0.25, "upper": 1}, False),
        (shapes.around_zero, {"mean": 0, "std": 1, "lower": None}, None),
        (shapes.two_peaks, {"mean": 0, "std": 30, "lower": None, "upper": 100}, False),
    ],
)
def test_draws_match_the_data_within_their_bounds(shape, prior, by_the_paper, tmp_path):
    case, data = upscaled(shape, tmp_path, prior)
    draws = drawn(case)
    assert_alike(draws, data)
    assert case.check.passed
    lower, upper = ((prior or {}).get(key, default) for key, default in (("lower", 0), ("upper", None)))
    assert lower is None or draws.min() >= lower
    assert upper is None or draws.max() <= upper
    assert (draws == 0).mean() == pytest.approx((data == 0).mean(), abs=0.005)

    name = json.loads((tmp_path / "summary.json").read_text())["cases"][0]["distribution"]
    assert by_the_paper in (None, name == "expansion")
    assert (f"(distribution: {name})" in (tmp_path / "report.html").read_text()) == (name != "expansion")
    assert np.array_equal(drawn(scalebridge.load(tmp_path).cases[0]), draws)


def test_the_valley_between_two_peaks_is_empty(tmp_path):
    draws = drawn(upscaled(shapes.two_peaks, tmp_path)[0])
    assert ((draws > 24) & (draws < 31)).mean() < 0.003
    assert draws.max() < 41


def test_no_draw_crosses_a_hard_edge(tmp_path):
    assert drawn(upscaled(shapes.hard_edge, tmp_path)[0]).min() > 24.99


def test_a_dependence_of_three_is_kept(tmp_path):
    draws = drawn(upscaled(shapes.parity, tmp_path)[0])
    assert ((draws - 20).prod(axis=1) > 0).mean() > 0.99


def test_a_few_defective_specimens_set_the_5_per_cent_value(tmp_path):
    case, data = upscaled(shapes.defective, tmp_path)
    assert case.statistics["q0"].q05 == pytest.approx(np.quantile(data, 0.05), rel=0.005)
    assert [each.number for each in case.irregular.outliers] == np.flatnonzero(data < 25).tolist()


@pytest.mark.parametrize(("value", "kept"), [(-9999, False), (1e300, False), (30_000, True), (0.03, True)])
def test_one_wild_realisation_is_named(value, kept, tmp_path):
    case, data = upscaled(shapes.log_normal, tmp_path, replaced={"17": value})
    assert [(each.number, each.value, each.kept) for each in case.irregular.outliers] == [
        (17, pytest.approx(value), kept)
    ]
    assert f"realisation 17 (q0 = {value:g})" in (tmp_path / "report.html").read_text()
    assert not any("coarse model" in note for note in case.notes)
    assert_alike(drawn(case), data if kept else np.delete(data, 17, axis=0))
    assert case.diagnostics.knowledge["q0"].spread_known == (value != 30_000)


def test_data_beyond_a_bound_name_the_bound(tmp_path):
    with pytest.raises(scalebridge.InputError, match=r"below its bound of 0.*prior.q0.lower"):
        upscaled(shapes.negative, tmp_path, {"mean": 0.2, "std": 0.2})
    with pytest.raises(scalebridge.InputError, match=r"prior.q0: the mean -0.3 must be above `lower`.*null"):
        upscaled(shapes.negative, tmp_path, {"mean": -0.3, "std": 0.2})
    case, data = upscaled(shapes.negative, tmp_path, POISSON | {"mean": -0.4, "upper": -0.25})
    assert drawn(case).max() == -0.25
    assert case.check.passed is False
    assert case.notes[0].startswith(f"{(data > -0.25).sum()} of 800 realisations call for q0 above its bound")


def test_the_moduli_of_a_lattice_can_be_bounded_too(tmp_path):
    case = scalebridge.upscale("concrete", tmp_path, SMALL | {"prior.K.lower": 3000, "prior.K.upper": 8000}).cases[0]
    assert 3000 < case.prior.sample(10_000).K.min() < case.prior.sample(10_000).K.max() < 8000
    assert case.statistics["K"].mean == pytest.approx(stored(tmp_path)[0, :, 0].mean() / 40.5, rel=1e-3)


@pytest.mark.parametrize(
    ("shape", "distribution", "missed"),
    [(shapes.three_clusters, "expansion", "quantiles"), (shapes.banana, "copula", "dependence")],
)
def test_a_wrong_fit_fails_on_realisations_that_it_has_not_seen(shape, distribution, missed, tmp_path):
    check = upscaled(shape, tmp_path, distribution=distribution, realisations=2000)[0].check
    assert (check.verdict, check.held_out) == ("failed", 500)
    assert check.unseen[missed].value > check.unseen[missed].limit
    assert "fails its check" in (tmp_path / "report.html").read_text()


def test_an_outlier_does_not_blind_the_check(tmp_path):
    wrong, right = (
        upscaled(shapes.two_peaks, tmp_path, replaced={"3": 3e10}, distribution=name)[0]
        for name in ("expansion", "auto")
    )
    assert (wrong.check.verdict, right.check.verdict) == ("failed", "passed")
    assert any("`distribution` that was set" in note for note in wrong.notes)


@pytest.mark.parametrize(
    ("shape", "prior", "noise"), [(shapes.log_normal, {"mean": 28, "std": 1}, 0.1), (shapes.two_peaks, None, 0.15)]
)
def test_noise_that_hides_the_scatter_gives_no_pass(shape, prior, noise, tmp_path):
    assert not upscaled(shape, tmp_path, prior, noise=noise)[0].check.passed


def test_the_shape_that_is_named_is_the_one_that_is_drawn_from(tmp_path):
    case, _ = upscaled(shapes.log_normal, tmp_path, filter="pointwise", noise=0.05, distribution="expansion")
    assert len(np.unique(drawn(case))) == 100_000


@pytest.mark.parametrize("count", [1, 2, 8, 29])
def test_too_few_realisations_give_unknown(count, tmp_path):
    case, data = upscaled(shapes.two_peaks, tmp_path, realisations=count)
    assert (case.check.passed, case.check.verdict) == (None, "unknown")
    assert case.diagnostics.knowledge["q0"].spread_known == (count > 1)
    assert case.statistics["q0"].mean == pytest.approx(data.mean(), rel=0.02)
