"""Posteriors of k stay between 0 and the best phase, and hold the blocked cells."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import ROOT, reference_data, run, sets, stored

import scalebridge
from scalebridge.surrogates.tensors import to_matrices


def upscale(folder, overrides):
    return scalebridge.upscale("porous", folder, overrides | {"workers": 0, "budget": 0}, progress=False)


def assert_windows_match(result, k, best):
    for case, own in zip(result.cases, k, strict=True):
        draws = case.posterior.sample(200_000, seed=0).to_numpy()
        assert 0 <= draws.min() < draws.max() <= best
        assert draws.mean(axis=0) == pytest.approx(own.mean(axis=0), rel=0.02)
        assert draws.std(axis=0) == pytest.approx(own.std(axis=0), rel=0.06)
        assert (draws == 0).mean(axis=0) == pytest.approx((own == 0).mean(axis=0), abs=1 / len(own))
        assert case.check.passed


def test_the_manuals_windows(tmp_path):
    result = upscale(tmp_path, {"image": ROOT / "examples/fibres.tif", "windows": [12, 24, 48], "realisations": 60})
    assert_windows_match(result, stored(tmp_path, "k"), 1)


def test_the_electrodes_windows(tmp_path):
    study = {"image": reference_data("electrode.tiff"), "windows": [8, 32], "realisations": 200}
    assert_windows_match(upscale(tmp_path / "pore", study | {"image.pore": 0}), stored(tmp_path / "pore", "k"), 1)
    result = upscale(tmp_path / "solid", study | {"image.phases": {85: 0.17, 170: 760}})
    k = stored(tmp_path / "solid", "k")
    assert_windows_match(result, k, 760)
    # Without its five blocked windows the electrode would have 12.25 ± 6.24.
    conducting = k[1, k[1].all(axis=1), 0]
    assert (len(conducting), conducting.mean(), conducting.std(ddof=1)) == pytest.approx((195, 12.25, 6.24), abs=0.01)
    found = result.case(32).statistics["k00"]
    assert (found.mean, found.std) == pytest.approx((11.98, 6.41), rel=0.005)


def test_no_exported_cell_is_more_permeable_than_its_pores(tmp_path):
    case = upscale(tmp_path / "run", {"realisations": 300}).cases[0]
    draws = pd.read_csv(scalebridge.export(tmp_path / "run", tmp_path / "draws.csv", samples=200_000)).to_numpy()
    principal = np.linalg.eigvalsh(to_matrices(draws))
    assert 0 <= principal.min() < principal.max() <= 1
    assert stats.ks_2samp(draws[:, 0], stored(tmp_path / "run", "k")[:, 0, 0]).statistic < 0.065
    assert case.check.passed


def test_blocked_cells_count_in_the_mean(tmp_path):
    case = upscale(tmp_path, {"obstacles.count": 28, "realisations": 200, "faces": "pixels"}).cases[0]
    k = stored(tmp_path, "k")
    assert case.statistics["k00"].mean == pytest.approx(0.066, abs=0.0005)
    assert (case.posterior.sample(100_000, seed=0).k00 == 0).mean() == pytest.approx(
        (k[:, 0, 0] < 1e-9).mean(), abs=0.01
    )


def test_one_open_cell_in_a_hundred_gives_no_verdict(tmp_path):
    printed = run(
        "upscale",
        "porous",
        "--out",
        tmp_path,
        *sets({"obstacles.count": 40, "faces": "pixels", "realisations": 100, "workers": 0}),
    )
    assert re.search(r"100 +0.010\d* ± 0.02\d* .* ± unknown +unknown", printed.stdout)
    assert "passed" not in printed.stdout + (tmp_path / "report.html").read_text()
    assert scalebridge.load(tmp_path).cases[0].diagnostics.knowledge["k01"].std_error is None


@pytest.mark.parametrize("boundary", ["sealed", "periodic"])
def test_channels_along_one_axis_have_a_posterior(boundary, tmp_path):
    np.save(tmp_path / "channels.npy", np.broadcast_to(np.random.default_rng(0).random(200) < 0.3, (40, 200)))
    study = {"image": tmp_path / "channels.npy", "windows": 20, "boundary": boundary, "realisations": 60}
    case = upscale(tmp_path / "run", study).cases[0]
    draws = case.posterior.sample(10_000, seed=0)
    assert draws.k00.mean() == pytest.approx(stored(tmp_path / "run", "porosity").mean(), rel=0.02)
    assert (draws.drop(columns="k00") == 0).all(axis=None)


@pytest.mark.parametrize("boundary", ["sealed", "periodic"])
def test_cells_beyond_a_users_bound_are_named_or_refused(boundary, tmp_path):
    study = {"boundary": boundary, "realisations": 60}
    with pytest.raises(scalebridge.InputError, match=r"call for k above its bound of 0.2.*prior.k.upper"):
        upscale(tmp_path, study | {"prior.k.upper": 0.2})
    case = upscale(tmp_path, study | {"prior.k.upper": 0.62}).cases[0]
    assert case.posterior.sample(10_000).max(axis=None) <= 0.62
    assert any("above its bound of 0.62" in note for note in case.notes)


def test_a_prior_outside_the_physical_bounds_is_refused_before_any_solve(tmp_path):
    with pytest.raises(scalebridge.InputError, match=r"prior.k: .* between 0 and 1"):
        upscale(tmp_path / "run", {"prior.k.mean": 2})
    assert not (tmp_path / "run").exists()
