"""A simulated posterior as the prior for measured specimens."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t
from support import reference_data, run_json

import scalebridge
from scalebridge.surrogates.updating import Simulated, update

pytestmark = pytest.mark.usefixtures("without_figures")

SIMULATED = Simulated(35_000, 1000, 100)


@pytest.fixture(scope="module")
def mix(tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("mix"), {"size": 16, "edge": 32, "grading.smallest": 6, "budget": 0}
    scalebridge.upscale(
        "concrete-mix", folder, settings | {"material.matrix.E.std": 750, "realisations": 40, "workers": 0}
    )
    return folder


def table(folder, **columns):
    pd.DataFrame(columns).to_csv(folder / "lab.csv", index=False)
    return folder / "lab.csv"


@pytest.mark.parametrize(
    ("count", "bias", "scatter"), [(1, None, 0.035), (3, None, 0.035), (3, 0.1, 0.04), (3, 0.5, 0.03), (12, -0.2, 0.08)]
)
def test_the_intervals_cover_at_their_rate_also_where_the_model_is_far_off(count, bias, scatter):
    rng, means, further, trials = np.random.default_rng(count), 0, 0.0, 120
    for _ in range(trials):
        mean = SIMULATED.mean * np.exp(rng.normal(0, 0.1) if bias is None else bias)
        real = mean * np.exp(scatter * rng.standard_normal(count + 500) - scatter**2 / 2)
        after = update(SIMULATED, real[:count], 0.1, 0.0)[1]
        low, high = np.quantile(after.mean, [0.05, 0.95])
        means += low <= mean <= high
        further += (real[count:] < np.quantile(after.specimens(rng.standard_normal(8000)), 0.05)).mean()
    assert 0.8 <= means / trials <= 0.98
    assert 0.01 <= further / trials <= 0.09


def test_many_specimens_give_students_interval_and_no_bias_gives_the_simulation():
    logs = np.log(40_000) + 0.05 * np.random.default_rng(0).standard_normal(60)
    after = update(SIMULATED, np.exp(logs), 0.1, 0.0)[1]
    classic = logs.mean() + logs.var() / 2 + t.ppf([0.05, 0.95], 59) * logs.std(ddof=1) / 60**0.5
    assert np.log(np.quantile(after.mean, [0.05, 0.95])) == pytest.approx(classic, abs=0.002)
    assert np.median(update(SIMULATED._replace(error=1), np.array([36_000.0]), 0, 0)[1].mean) == pytest.approx(
        35_000, rel=1e-4
    )


def test_the_measured_mixes(mix, tmp_path):
    lab = reference_data("concrete-modulus.csv")
    found = run_json("calibrate", lab, "--by", "mix", "--prior", mix, "--out", tmp_path)
    alone, means = scalebridge.calibrate(lab, by="mix"), pd.read_csv(lab).groupby("mix")["E [MPa]"].mean()
    simulated = scalebridge.load(mix).cases[0].implied
    for group in found["groups"]:
        result, met = group["posterior"]["E"], group["update"]["E"]
        assert 0.8 < (result["mean"] - met["simulated"]) / (means[group["group"]] - met["simulated"]) < 1.03
        assert result["mean_interval"][0] < alone.case(group["group"]).population["E"].mean < result["mean_interval"][1]
        assert result["characteristic"] == pytest.approx(result["q05"], rel=2e-4)
        assert group["posterior"]["nu"]["mean"] == pytest.approx(simulated["nu"].mean, rel=1e-3)
        assert not group["conflict"]
    assert scalebridge.load(tmp_path).summary()["groups"][0]["conflict"] is False
    scalebridge.report(tmp_path)


@pytest.mark.parametrize(
    ("values", "word"), [([21.0, 21.5, 22.1], "differs by -3"), ([22, 35, 51, 28, 44], "scatters far more")]
)
def test_a_conflict_is_named_and_the_specimens_prevail(values, word, mix, tmp_path):
    group = scalebridge.calibrate(table(tmp_path, **{"E [GPa]": values}), tmp_path / "out", prior=mix).cases[0]
    assert group.conflict
    assert word in (tmp_path / "out/report.html").read_text()
    card = scalebridge.export(tmp_path / "out", tmp_path / "card.inp").read_text()
    assert float(card.splitlines()[-1].split(",")[0]) == pytest.approx(group.population["E"].mean, rel=1e-3)
    found = group.summary()["posterior"]
    assert found["G"]["std"] / found["G"]["mean"] == pytest.approx(found["E"]["std"] / found["E"]["mean"], rel=0.05)
    assert group.population["E"].mean == pytest.approx(1000 * np.mean(values), rel=0.04)


def test_poissons_ratio_is_updated_too(mix, tmp_path):
    lab = table(tmp_path, **{"E [GPa]": [37.0, 37.6, 36.9, 37.3], "nu": [0.18, 0.185, 0.175, 0.18]})
    group = scalebridge.calibrate(lab, prior=mix).cases[0]
    assert (group.implied["E"].median, group.implied["nu"].median) == pytest.approx((37_200, 0.18), rel=0.012)


def test_a_permeability_in_millidarcy_scales_the_tensor_of_the_case_that_is_named(tmp_path):
    study = {
        "physics": "stokes",
        "size": 24,
        "sweep.porosity": [0.7, 0.8],
        "realisations": 20,
        "workers": 0,
        "budget": 0,
    }
    simulated = scalebridge.upscale("porous", tmp_path / "run", study).case(0.8).statistics
    mean = (simulated["k00"].mean + simulated["k11"].mean) / 2
    lab = table(tmp_path, **{"perm [mD]": 1.1 * mean / 9.869233e-16 * np.array([0.8, 1, 1.2])})
    options = {"column": "perm", "prior": tmp_path / "run"}
    for more, message in (({"parameter": "k"}, "choose one with --case"), ({"case": "0.80"}, "say with --parameter")):
        with pytest.raises(scalebridge.InputError, match=message):
            scalebridge.calibrate(lab, **options, **more)
    met = scalebridge.calibrate(lab, **options, case="0.80", parameter="k").cases[0].meetings["k"]
    assert (met.simulated, met.data.mean()) == pytest.approx((mean, 1.1 * mean), rel=1e-6, abs=0)
    assert mean < met.result.mean < 1.1 * mean


def test_specimens_may_pass_the_simulations_bounds_and_units_are_converted(tmp_path):
    (tmp_path / "own.py").write_text(
        "fine = lambda: lambda number, rng: list(rng.normal([20, 14], 0.2))\n"
        "coarse = lambda: lambda q: list(q.values())\n"
    )
    prior = {name: {"mean": 15, "std": 2, "upper": 21, "unit": "GPa"} for name in "KG"}
    study = {"fine": "own:fine", "coarse": "own:coarse", "measurements": ["a", "b"], "prior": prior}
    (tmp_path / "study.yaml").write_text(json.dumps(study | {"realisations": 20, "workers": 0, "chunk": 20}))
    scalebridge.upscale(tmp_path / "study.yaml", tmp_path / "run")
    lab = table(tmp_path, **{"E [GPa]": [37.5, 38.0, 38.5, 38.1]})
    assert not scalebridge.calibrate(lab, tmp_path / "out", prior=tmp_path / "run").cases[0].conflict
    card = scalebridge.export(tmp_path / "out", tmp_path / "card.inp").read_text()
    assert float(card.splitlines()[-1].split(",")[0]) == pytest.approx(38_000, rel=0.005)
