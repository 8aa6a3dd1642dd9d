import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from support import stored

import scalebridge
from scalebridge.geometry.packing import fuller_radii, pack_spheres
from scalebridge.surrogates.tensors import to_matrices

pytestmark = pytest.mark.usefixtures("without_figures")

COARSE = {"lattice.bars": 3000, "workers": 0, "budget": 0}


def test_a_fuller_curve_packs_at_forty_percent():
    radii = fuller_radii(4, 20, 0.5, 0.4, 100)
    volumes = 4 / 3 * np.pi * radii**3
    assert volumes.sum() == pytest.approx(0.4e6)
    for sieve in (6, 10, 15):
        assert volumes[2 * radii < sieve].sum() / 0.4e6 == pytest.approx((sieve**0.5 - 2) / (20**0.5 - 2), abs=0.02)
    centres = pack_spheres(radii, 100, np.random.default_rng(0)).centres
    assert (pdist(centres) >= squareform(np.add.outer(radii, radii), checks=False)).all()
    assert (np.abs(centres - 50) <= 50 - radii[:, None]).all()


def test_the_stiffness_matrix_predicts_other_loads_and_every_draw_is_positive_definite(tmp_path):
    case = scalebridge.upscale("concrete-anisotropic", tmp_path / "six", COARSE | {"realisations": 120}).cases[0]
    stiffness = stored(tmp_path / "six", "stiffness")[0]
    other = {"fraction": 0.4, "grading": {"smallest": 6, "largest": 32}, "loads": {"any": [1, -2, 0.5, 0.3, -1, 0.7]}}
    scalebridge.generate("concrete", tmp_path / "one", COARSE | other | {"realisations": 5})
    engineering = 0.003 * np.array([1, -2, 0.5, 0.6, -2, 1.4])
    assert stiffness[:5] @ engineering @ engineering * 1e6 / 2 == pytest.approx(
        stored(tmp_path / "one")[0, :, 0], rel=1e-5
    )

    draws = to_matrices(case.posterior.sample(20_000, seed=0).to_numpy())
    assert np.linalg.eigvalsh(draws).min() > 0
    assert np.abs((draws.mean(axis=0) - stiffness.mean(axis=0)) / stiffness.std(axis=0)).max() < 0.1
    assert draws.std(axis=0) == pytest.approx(stiffness.std(axis=0), rel=0.05)
    assert case.check.passed


def test_a_layered_scan_is_softest_across_its_layers(tmp_path):
    np.save(tmp_path / "layers.npy", np.broadcast_to((np.arange(40) // 5 % 2 * 200)[:, None, None], (40, 30, 30)))
    study = COARSE | {
        "kind": "anisotropic",
        "image": {"path": tmp_path / "layers.npy", "window": 20},
        "realisations": 10,
    }
    two = scalebridge.upscale(study, tmp_path / "two").cases[0].statistics
    assert two["C11"].mean < 0.7 * two["C22"].mean
    assert two["C22"].mean == pytest.approx(two["C33"].mean, rel=0.1)
    scalebridge.generate(study, tmp_path / "own", {"image.phases": {0: 10_000, 200: 70_000}})
    assert stored(tmp_path / "own") == pytest.approx(stored(tmp_path / "two"))
    with pytest.raises(scalebridge.InputError, match="every label"):
        scalebridge.generate(study, tmp_path / "bad", {"image.phases": {0: 10_000}})


def test_the_plastic_study_determines_four_parameters_and_tests_them_on_unseen_steps(tmp_path):
    case = scalebridge.upscale("concrete-plastic", tmp_path, COARSE | {"realisations": 32}).cases[0]
    elastic = stored(tmp_path, "stored")[0, :, :2] / (np.array([4.5, 1.5]) * 1.5e-4**2 * 1e6)
    assert [case.statistics[name].mean for name in "KG"] == pytest.approx(elastic.mean(axis=0), rel=1e-3)
    assert all(each.determined for each in case.diagnostics.knowledge.values())
    assert case.facts["energy_imbalance"] < 0.02
    unseen = {each.name: abs(each.relative_gap) for each in case.measurements.comparisons if not each.fitted}
    assert max(unseen[f"{energy}, step {step}"] for energy in ("stored", "dissipated") for step in (5, 7)) < 0.15
