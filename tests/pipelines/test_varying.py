"""Uncertain inputs and sweeps."""

import json

import numpy as np
import pandas as pd
import pytest
from support import ROOT, SMALL, require_isolation, run_json, sets, snapshot, stored

import scalebridge
from scalebridge.pipelines.kinds import load_study
from scalebridge.pipelines.uncertain import Uncertain
from scalebridge.solvers.materials.isotropic import Isotropic, hashin_shtrikman

pytestmark = pytest.mark.usefixtures("without_figures")

HERE = {"workers": 0, "budget": 0}
CELLS = HERE | {"size": 24, "realisations": 40}
MIX = HERE | {"size": 16, "edge": 32, "grading.smallest": 6}
ISHIGAMI = """
import numpy as np

def fine(a, b, c):
    return lambda realisation, rng: {"y": np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2}

def coarse():
    return lambda parameters: {"y": parameters["p"]}
"""


def drawn(preset, overrides, count=4000):
    uncertain = Uncertain(load_study(preset, overrides))
    return pd.DataFrame([uncertain.values(number) for number in range(count)])


def test_draws_have_the_stated_moments_and_stay_within_each_keys_range():
    table = drawn(
        "concrete-mix",
        {
            "material.matrix": {"E": {"mean": 25000, "std": 15000}, "nu": {"mean": 0.45, "std": 0.03}},
            "Voids.Fraction": {"low": 0, "high": 0.04},
            "material.inclusion.E.std": 6000,
        },
    )
    assert list(table) == ["material.inclusion.E", "material.matrix.E", "material.matrix.nu", "voids.fraction"]
    assert table.mean().tolist() == pytest.approx([60000, 25000, 0.45, 0.02], rel=0.03)
    assert table.std().tolist() == pytest.approx([6000, 15000, 0.03, 0.04 / 12**0.5], rel=0.06)
    assert (table["material.matrix.E"].min() > 0, table["material.matrix.nu"].max() < 0.5) == (True, True)
    assert np.abs(np.triu(table.corr(), 1)).max() < 0.05
    alone = drawn("concrete-mix", ["voids.fraction.low=0", "voids.fraction.high=0.04"], 10)
    assert alone["voids.fraction"].tolist() == table["voids.fraction"][:10].tolist()
    rod = drawn(ROOT / "examples/rod/study.yaml", {"fine.options.segments": {"low": 1, "high": 3, "whole": True}}, 32)
    assert set(rod["fine.options.segments"]) == {1, 2, 3}
    counts = drawn("porous", {"obstacles.count": {"low": 5, "high": 8}})["obstacles.count"]
    assert counts.value_counts(normalize=True).sort_index().to_dict() == pytest.approx(
        dict.fromkeys(range(5, 9), 0.25), abs=0.03
    )


def test_five_per_cent_in_the_mortar_gives_what_the_bounds_allow_in_the_concrete(tmp_path):
    overrides = MIX | {"material.matrix.E": {"mean": 25000, "std": 1250}, "realisations": 120}
    case = scalebridge.upscale("concrete-mix", tmp_path, overrides).cases[0]
    mortar = scalebridge.open_ensemble(tmp_path).input.sel(key="material.matrix.E").to_numpy()
    bounds = [
        hashin_shtrikman([Isotropic.of(each, 0.2), Isotropic.of(60000, 0.25)], np.array([0.6, 0.4])) for each in mortar
    ]
    lower, upper = (np.std(each) / np.mean(each) for each in np.array([[end.E for end in own] for own in bounds]).T)
    assert upper < case.implied["E"].std / case.implied["E"].mean < lower < 0.035
    indices = json.loads((tmp_path / "summary.json").read_text())["cases"][0]["sensitivity"]["E"]
    assert (indices["material.matrix.E"]["first"], indices["microstructure"]["total"]) == pytest.approx(
        (1, 0), abs=0.002
    )
    scalebridge.generate("concrete-mix", tmp_path / "fixed", MIX | {"material.matrix.E": mortar[2], "realisations": 3})
    assert stored(tmp_path / "fixed", "K")[2] == stored(tmp_path, "K")[2]
    assert scalebridge.upscale(tmp_path / "study.yaml", tmp_path).run.solved == 0
    with pytest.raises(scalebridge.InputError, match="different study"):
        scalebridge.upscale(tmp_path / "study.yaml", tmp_path, {"material.matrix.E": 25000})


@pytest.mark.parametrize(
    ("preset", "key", "scatter", "name", "more"),
    [
        ("concrete", "bar_modulus.matrix", {"low": 8000, "high": 12000}, "energy", SMALL | {"inclusions": 5}),
        ("concrete-plastic", "plasticity.yield_stress", {"std": 1}, "dissipated", {"lattice.bars": 600}),
        ("porous", "porosity", {"mean": 0.7, "std": 0.05}, "k", {"size": 16}),
    ],
)
def test_a_realisation_is_that_of_a_study_with_its_own_draw(preset, key, scatter, name, more, tmp_path):
    settings = more | HERE | {"realisations": 5}
    scalebridge.generate(preset, tmp_path / "drawn", settings | {key: scatter})
    scalebridge.generate(preset, tmp_path / "fixed", settings | {key: stored(tmp_path / "drawn", "input").ravel()[3]})
    own, fixed = (scalebridge.open_ensemble(tmp_path / each)[name].to_numpy().squeeze() for each in ("drawn", "fixed"))
    assert own[3] == pytest.approx(fixed[3], rel=1e-5)
    assert own[2] != pytest.approx(fixed[2], rel=1e-4)


def test_a_simulators_options_give_ishigamis_indices(tmp_path):
    (tmp_path / "ishigami.py").write_text(ISHIGAMI)
    study = {
        "fine": {"factory": "ishigami:fine", "options": {name: {"low": -np.pi, "high": np.pi} for name in "abc"}},
        "coarse": "ishigami:coarse",
        "measurements": ["y"],
        "prior": {"p": {"mean": 0, "std": 10, "lower": None}},
    }
    (tmp_path / "study.yaml").write_text(json.dumps(study | HERE | {"realisations": 300, "chunk": 100}))
    case = scalebridge.upscale(tmp_path / "study.yaml", tmp_path / "run").cases[0]
    for name in "py":
        assert [each.total for each in case.sensitivity[name].values()] == pytest.approx(
            [0.558, 0.442, 0.244, 0], abs=0.005
        )


def test_a_sweep_shares_its_random_numbers_and_gains_cases_without_solving_the_others_again(tmp_path):
    require_isolation()
    first = run_json(
        "upscale",
        "porous",
        "--out",
        tmp_path,
        *sets(CELLS | {"workers": 2, "budget": 1}),
        "--set",
        "sweep.porosity=0.8,0.7",
    )
    assert [(case["porosity"], case["sweep"]) for case in first["cases"]] == [
        (each, {"porosity": each}) for each in (0.8, 0.7)
    ]
    scalebridge.generate("porous", tmp_path / "one", CELLS | {"porosity": 0.7})
    assert np.array_equal(scalebridge.open_ensemble(tmp_path).k.sel(case="porosity=0.7"), stored(tmp_path / "one", "k"))

    assert (tmp_path / "figures/sweep.png").exists()
    more = scalebridge.upscale("porous", tmp_path, CELLS | {"sweep": {"porosity": np.array([0.9, 0.70, 0.8])}})
    assert (more.run.solved, more.run.reused, [case.label for case in more.cases]) == (40, 80, [0.9, 0.7, 0.8])
    assert more.case(0.7).summary()["posterior"] == first["cases"][1]["posterior"]
    assert np.corrcoef(stored(tmp_path, "porosity")[:2])[0, 1] > 0.5
    fewer = scalebridge.upscale("porous", tmp_path, CELLS | {"sweep.porosity": [0.9], "realisations": 42})
    assert (fewer.run.solved, scalebridge.status(tmp_path).state) == (2, "complete")


def test_two_swept_keys_and_a_studys_own_cases_and_an_uncertain_key_go_together(tmp_path):
    overrides = SMALL | {"lattice.bars": 600, "realisations": 8, "bar_modulus.matrix.std": 1e-3}
    overrides |= {"sweep.bar_modulus": {"matrix": [10000, 20000], "inclusion": [70000, 140000]}}
    result = scalebridge.upscale("concrete", tmp_path, overrides)
    soft, stiff = (
        result.chosen(f"inclusions=5, bar_modulus.inclusion={7 * e}, bar_modulus.matrix={e}") for e in (1e4, 2e4)
    )
    assert (len(result.cases), stiff.statistics["G"].mean) == (
        8,
        pytest.approx(2 * soft.statistics["G"].mean, rel=1e-4),
    )
    draws = pd.read_csv(tmp_path / "posterior.csv")
    assert list(draws)[:3] == ["bar_modulus.matrix", "bar_modulus.inclusion", "inclusions"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"sweep.fractoin": [0.3]}, "did you mean 'fraction'"),
        ({"material.matrix.EE": {"mean": 1, "std": 1}}, "unknown key"),
        ({"material.matrix.nu": {"low": 0.3, "high": 0.6}}, "nu should be less than 0.5"),
        ({"material.matrix.nu": {"mean": 0.2, "std": 0.6}}, "no room for a std of 0.6"),
        ({"material.matrix.E": {"low": -5, "high": 20000}}, "greater than 0"),
        ({"material.matrix.E": {"low": 3, "high": 2}}, "must be below `high`"),
        ({"material.matrix.E": {"mean": 3}}, "needs a `std`"),
        ({"voids.fraction.std": 0.01}, "cannot scatter about 0"),
        ({"fraction": {"low": 0.3, "high": 0.9}}, "fraction=0.9 may be drawn, and then these spheres jam"),
        ({"tolerance": {"low": 1e-5, "high": 1e-4}}, "cannot be uncertain"),
        ({"fraction.std": 0.01, "realisations": 5}, "at least 6 realisations"),
        ({"sweep.fraction": [0.3, 1.2]}, "fraction should be less than 1"),
        ({"sweep.fraction": [0.3, 0.30]}, "appears twice"),
        ({"sweep.realisations": [10, 20]}, "make a run for each"),
        ({"sweep.fraction": [0.3], "fraction": {"low": 0.1, "high": 0.2}}, "no `low` and `high`"),
        ({"sweep.seed": list(range(201))}, "over the limit"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(overrides, message, tmp_path):
    with pytest.raises(scalebridge.InputError, match=message):
        scalebridge.upscale("concrete-mix", tmp_path, MIX | overrides)
    assert not snapshot(tmp_path)


@pytest.fixture
def scan(tmp_path):
    greys = np.random.default_rng(0).choice([50, 120, 200], (12, 12), p=[0.6, 0.3, 0.1]).repeat(4, 0).repeat(4, 1)
    np.save(tmp_path / "scan.npy", greys.astype(np.uint8))
    return HERE | {"image": tmp_path / "scan.npy", "windows": [16], "realisations": 8}


@pytest.mark.parametrize(
    ("first", "change"),
    [
        ({"sweep.image.below": [100, 150]}, {"windows": [32]}),
        ({"sweep.image.below": [100, 150]}, {"sweep.seed": [0]}),
        ({"image.below": {"mean": 85, "std": 8}}, {"image.below": {"mean": 118, "std": 8}}),
        ({"image.below": {"mean": 85, "std": 8}}, {"image.below": {"mean": 85, "std": 9}}),
    ],
)
def test_other_input_does_not_reuse_the_solves(first, change, scan, tmp_path):
    scalebridge.generate("porous", tmp_path / "run", scan | first)
    with pytest.raises(scalebridge.InputError, match="different study"):
        scalebridge.generate("porous", tmp_path / "run", scan | first | change)


def test_an_uncertain_phase_resumes_from_its_own_file_and_may_pass_its_mean(scan, tmp_path):
    phases = {"image.phases": {50: {"low": 1, "high": 3}, 120: 1.5, 200: 1.5}}
    case = scalebridge.upscale("porous", tmp_path / "run", scan | phases).cases[0]
    assert case.statistics["k00"].q95 > 2
    assert scalebridge.upscale(tmp_path / "run/study.yaml", tmp_path / "run").run.solved == 0


def test_a_blocked_case_does_not_cost_a_sweep_its_report(tmp_path):
    result = scalebridge.upscale("porous", tmp_path, CELLS | {"sweep.porosity": [0.03, 0.7], "realisations": 8})
    assert [case.facts["blocked"] for case in result.cases] == [8, 0]


def test_mappings_that_only_look_like_ranges_stay_and_overrides_win():
    own = {"fine": {"factory": "a:b", "options": {"mean": 3, "std": 1}}, "loads": {"low": [1, 0, 0], "high": [1, 1, 1]}}
    study = load_study(own)
    assert (study.uncertain, study.fine.options, list(study.loads)) == ({}, {"mean": 3, "std": 1}, ["low", "high"])
    study = load_study({"grading.largest": {"low": 18, "high": 22}}, ["inclusions=5"])
    assert (study.grading, study.uncertain) == (None, {})
    study = load_study("concrete-mix", ["material.matrix.E.std=1250", "material.matrix.E=30000"])
    assert study.settings()["material"]["matrix"]["E"] == {"mean": 30000, "std": 1250}
    with pytest.raises(scalebridge.InputError, match="one value of porosity"):
        scalebridge.cell("porous", overrides={"porosity": {"low": 0.5, "high": 0.9}})
