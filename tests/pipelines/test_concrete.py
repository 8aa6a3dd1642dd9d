import numpy as np
import pandas as pd
import pytest
import xarray
from support import SMALL, require_module, snapshot, stored

import scalebridge

TABLE_2 = {"prior.K.mean": 1577.307, "prior.K.std": 157.73, "prior.G.mean": 1211.65, "prior.G.std": 121.16}
HALF = {"prior.K.mean": 5000, "prior.K.std": 2500, "prior.G.mean": 2500, "prior.G.std": 1250}


def inverted(energy):
    return energy / (np.array([4.5, 1.5]) * 0.003**2 * 100**3)


def assert_matches(case, exact):
    draws = case.posterior.sample(200_000, seed=0).to_numpy()
    assert np.abs((draws.mean(axis=0) - exact.mean(axis=0)) / exact.std(axis=0)).max() < 0.1
    assert draws.std(axis=0) == pytest.approx(exact.std(axis=0, ddof=1), rel=0.05)
    assert np.corrcoef(draws.T)[0, 1] == pytest.approx(np.corrcoef(exact.T)[0, 1], abs=0.05)


def test_the_papers_study_matches_the_closed_form_under_any_prior(tmp_path):
    study = {"inclusions": [5, 50], "realisations": 400, "workers": 0}
    for prior in ({}, TABLE_2, HALF):
        result = scalebridge.upscale("concrete", tmp_path, study | prior | {"budget": 0})
        assert result.run.solved == (0 if prior else 800)
        for case, energy in zip(result.cases, stored(tmp_path), strict=True):
            assert_matches(case, inverted(energy))
            assert case.check.passed
            assert case.diagnostics.shape.name == "expansion"
    few, many = (case.statistics["K"] for case in result.cases)
    assert (few.mean, many.mean) == pytest.approx((4820, 4690), rel=0.01)
    assert few.std > 2 * many.std
    dataset = xarray.open_zarr(tmp_path / "ensemble.zarr")
    assert dataset.energy.dims == ("inclusions", "realisation", "load_case")
    assert dataset.energy.units == "N·mm"


def test_the_verification_preset_finds_the_one_specimen(tmp_path):
    case = scalebridge.upscale("concrete-verification", tmp_path, {"budget": 0}).cases[0]
    means = [case.statistics[name].mean for name in "KG"]
    assert means == pytest.approx(inverted(stored(tmp_path))[0, 0], rel=2e-4)
    assert case.statistics["K"].std == pytest.approx(0.001 * means[0], rel=0.01)


def test_mixed_loads_need_a_nonlinear_update_and_get_it(tmp_path):
    loads = {"uniaxial": [1, 0, 0], "biaxial": [1, 1, 0]}
    case = scalebridge.upscale("concrete", tmp_path, SMALL | {"loads": loads, "realisations": 200}).cases[0]
    weights = 0.003**2 * 100**3 * np.array([[1 / 2, 2 / 3], [2, 2 / 3]])
    assert case.diagnostics.filter.method != "linear"
    assert_matches(case, np.linalg.solve(weights, stored(tmp_path)[0].T).T)


def test_one_load_leaves_the_other_modulus_to_the_prior(tmp_path):
    case = scalebridge.upscale("concrete", tmp_path, SMALL | HALF | {"loads": {"pressure": [-1, -1, -1]}}).cases[0]
    assert [each.determined for each in case.diagnostics.knowledge.values()] == [True, False]
    assert case.statistics["G"].std == pytest.approx(1250, rel=0.01)
    assert "Not identified" in case.notes[1]


def test_identical_specimens_give_a_valid_posterior(tmp_path):
    case = scalebridge.upscale("concrete", tmp_path, SMALL | {"bar_modulus.inclusion": 10_000, "edge": 3}).cases[0]
    assert case.statistics["K"].mean == pytest.approx(10_000 / 3, rel=1e-6)
    assert case.check.passed


def test_a_coarse_model_that_cannot_match_the_loads_is_called_out(tmp_path):
    study = SMALL | {"loads.twist": [0, 0, 0, 0, 0, 1], "bar_modulus.inclusion": 10_000}
    assert "posterior is too narrow" in scalebridge.upscale("concrete", tmp_path, study).notes()[1]


def test_a_prior_that_outweighs_the_data_fails_the_check_visibly(tmp_path):
    result = scalebridge.upscale("concrete", tmp_path, SMALL | {"prior.K.mean": 3000, "prior.K.std": 0.001})
    assert result.cases[0].check.passed is False
    assert "fails its check" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("solver", ["scipy", "petsc"])
def test_other_solvers_give_the_same_specimens(tmp_path, solver):
    if solver == "petsc":
        require_module("petsc4py")
    scalebridge.generate("concrete", tmp_path / "auto", SMALL)
    scalebridge.generate(
        "concrete", tmp_path / "other", SMALL | {"solver": solver, "inclusions": [10], "realisations": 9}
    )
    assert stored(tmp_path / "other")[0] == pytest.approx(stored(tmp_path / "auto")[1, :9], rel=1e-6)


def test_a_run_goes_on_until_the_precision_is_reached(tmp_path):
    result = scalebridge.upscale("concrete", tmp_path, SMALL | {"realisations": 2, "precision": 0.001})
    exact = inverted(stored(tmp_path))
    errors = exact.std(axis=1) / exact.mean(axis=1) / np.sqrt(exact.shape[1])
    assert 0.0006 < errors.max() <= 0.001
    assert result.run.solved == 2 * exact.shape[1]


def test_the_posterior_is_saved_loaded_exported_and_reported_again(tmp_path):
    out = tmp_path / "run"
    result = scalebridge.upscale("concrete", out, SMALL)
    loaded = scalebridge.load(out)
    assert loaded.summary() == result.summary()
    assert loaded.case(10).posterior.sample(5, seed=1).equals(result.cases[1].posterior.sample(5, seed=1))

    table = pd.read_csv(scalebridge.export(out, tmp_path / "draws.csv", samples=5000))
    assert list(table) == ["inclusions", "K [MPa]", "G [MPa]"]
    assert table.groupby("inclusions")["K [MPa]"].mean()[5] == pytest.approx(
        result.case(5).statistics["K"].mean, rel=1e-3
    )
    with pytest.raises(scalebridge.InputError, match="exists"):
        scalebridge.export(out, tmp_path / "draws.csv")

    page = (out / "report.html").read_text()
    assert page.count("data:image/png") == len(snapshot(out / "figures")) == 7
    assert "http" not in page.replace("data:image/png;base64", "").split("<img")[0]
    (out / "report.html").unlink()
    scalebridge.report(out)
    assert (out / "report.html").read_text() == page
