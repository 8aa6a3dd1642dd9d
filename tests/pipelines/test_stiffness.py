import numpy as np
import pytest
import tifffile
from images import disc, grains
from solids import direct_stiffness, hooke
from support import run, run_json, stored

import scalebridge
from scalebridge.geometry.coverage import covered
from scalebridge.geometry.packing import fuller_radii
from scalebridge.geometry.periodic_packing import pack_periodically

pytestmark = pytest.mark.usefixtures("without_figures")

LABELS = np.digitize(grains((6, 7, 8), 1), [-0.6, 0.4]).astype(np.uint8) * 85
PHASES = {0: "void", 85: (10_000, 0.3), 170: (100_000, 0.2)}
MIX = {"edge": 32, "size": 24, "grading.largest": 12, "realisations": 4, "workers": 0, "budget": 0}


def test_the_command_reads_the_voxel_size_and_units(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", LABELS, imagej=True, metadata={"axes": "ZYX", "spacing": 2, "unit": "um"})
    phases = ["--phase", "170=100GPa,0.2", "--phase", "0=void", "--phase", "85=1e4,0.3"]
    summary = run_json("stiffness", tmp_path / "a.tif", *phases, "--boundary", "periodic", "--out", tmp_path / "out")
    exact, strain = direct_stiffness(LABELS // 85, [(0, 0), (1e4, 0.3), (1e5, 0.2)], edges=(2, 1, 1), with_strain=True)
    assert np.array(summary["stiffness"]) == pytest.approx(exact, abs=1e-5 * exact.max())
    assert summary["K"] == pytest.approx(exact[:3, :3].mean(), rel=1e-5)
    assert summary["directional"]["E"] == pytest.approx(1 / np.linalg.inv(exact).diagonal()[:3], rel=1e-4)
    # After the moduli comes the strain under load 00, as ParaView's xx, yy, zz, xy, yz, xz with x along axis 2.
    data = (tmp_path / "out/fields.vti").read_bytes().partition(b'encoding="raw">_')[2]
    written = np.frombuffer(data, "<f4", 6 * LABELS.size, 16 + 4 * LABELS.size).reshape(*LABELS.shape, 6)
    expected = strain[0][..., [2, 1, 0, 3, 5, 4]] * [1, 1, 1, 0.5, 0.5, 0.5]
    assert written[LABELS > 0] == pytest.approx(expected[LABELS > 0], abs=0.01)
    assert "Hashin–Shtrikman" in run("stiffness", tmp_path / "a.tif", *phases).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"phases": {0: "void", 85: (1, 0.3)}}, "no phase is given for value 170"),
        ({"phases": PHASES | {85: (1, 0.5)}}, "Poisson"),
        ({"phases": PHASES | {85: 10_000}}, "E,NU"),
        ({"phases": PHASES | {85: (1e-3, 0.3)}}, "make the softest phase void"),
        ({"phases": PHASES, "pore": 0}, "one way only"),
        ({"phases": PHASES, "boundary": "sealed"}, "mixed"),
        ({}, "--phase"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(scalebridge.InputError, match=message):
        scalebridge.stiffness(LABELS, **options)


def test_an_image_too_large_is_refused_before_it_is_read():
    with pytest.raises(scalebridge.InputError, match="GB"):
        scalebridge.stiffness(np.broadcast_to(np.uint8(1), (5000,) * 3), {1: (1, 0.3)})


def test_of_a_core_a_box_inside_is_solved():
    core = np.ma.masked_equal(np.broadcast_to(disc((40, 40), 18), (30, 40, 40)), 0)
    result = scalebridge.stiffness(core, {1: (25, 0.2)})
    assert result.stiffness == pytest.approx(hooke(25, 0.2), abs=1e-4)
    assert np.prod(result.shape) > 0.55 * core.count()


@pytest.mark.parametrize("fraction", [0.3, 0.45, 0.55])
def test_a_periodic_packing_has_no_overlap_and_no_walls(fraction):
    radii, profile = fuller_radii(4, 16, 0.5, fraction, 48) / 48, np.zeros(24)
    for seed in range(30):
        centres = pack_periodically(radii, np.random.default_rng(seed))
        offsets = centres[:, None] - centres
        gaps = np.linalg.norm(offsets - np.round(offsets), axis=2) - radii[:, None] - radii + np.eye(len(radii))
        assert gaps.min() > -1e-6
        shares = covered(24 * centres, 24 * radii, (24,) * 3, True, False)
        assert shares.mean() == pytest.approx(fraction, rel=1e-5)
        profile += sum(shares.mean(axis=axes) for axes in ((0, 1), (0, 2), (1, 2))) / 90
    assert profile == pytest.approx(fraction, abs=0.025)


def young(folder, overrides):
    scalebridge.generate("concrete-mix", folder, MIX | overrides)
    bulk, shear = stored(folder, "K"), stored(folder, "G")
    return 9 * bulk * shear / (3 * bulk + shear)


def test_a_mix_lies_within_its_bounds_at_any_resolution_and_air_softens_it(tmp_path):
    coarse, fine = young(tmp_path / "a", {}), young(tmp_path / "b", {"size": 48})
    assert 34_870 < fine.min() < fine.max() < 36_240
    assert coarse == pytest.approx(fine, rel=2e-3)
    assert np.std(coarse / fine) < 3e-4
    assert 0.03 < 1 - young(tmp_path / "c", {"voids.fraction": 0.02}).mean() / coarse.mean() < 0.055


def test_the_posterior_of_a_mix_has_all_four_constants(tmp_path):
    result = scalebridge.upscale("concrete-mix", tmp_path, MIX | {"realisations": 60, "size": 16})
    posterior, solved = result.summary()["cases"][0]["posterior"], young(tmp_path, {"realisations": 60, "size": 16})
    assert posterior["E"]["mean"] == pytest.approx(solved.mean(), abs=0.3 * solved.std())
    assert posterior["E"]["std"] == pytest.approx(solved.std(), rel=0.15)
    draws = scalebridge.load(tmp_path).sample(50)
    assert draws.E.to_numpy() == pytest.approx(2 * draws.G * (1 + draws.nu))
    assert 0.2 < posterior["nu"]["mean"] < 0.25


@pytest.mark.parametrize(
    ("study", "overrides", "message"),
    [
        ("concrete", {"material.matrix": 25_000}, "concrete-mix.*bar_modulus"),
        ("concrete-mix", {"material.matrix": 25_000}, "concrete-mix.*bar_modulus"),
        ("concrete-mix", {"material.matrix.nu": 0.5}, "material.matrix.nu"),
        ("concrete-mix", {"fraction": 0.8, "edge": 32, "size": 16}, "jam"),
        ("concrete-mix", {"grading.smallest": 1}, "size=96"),
        ("porous", {"physics": "heat"}, "diffusion, stokes, elasticity"),
        ("porous", {"physics": "elasticity", "fields": True}, "does not use `fields`"),
    ],
)
def test_studies_that_are_refused(study, overrides, message, tmp_path):
    with pytest.raises(scalebridge.InputError, match=message):
        scalebridge.generate(study, tmp_path, overrides)


def test_few_generated_pores_soften_a_solid_as_theory_says(tmp_path):
    """With ν = 0.2, spherical pores of share p leave (1 − p)/(1 + p) of both moduli, to first order."""
    study = {"physics": "elasticity", "size": [24] * 3, "porosity": 0.03, "realisations": 30, "workers": 0, "budget": 0}
    scalebridge.generate("porous", tmp_path, study)
    porosity = stored(tmp_path, "porosity")
    assert porosity.mean() == pytest.approx(0.03, rel=0.1)
    assert (1 - stored(tmp_path, "G") / (25_000 / 2.4)).mean() == pytest.approx(
        np.mean(2 * porosity / (1 + porosity)), rel=0.06
    )
    with pytest.raises(scalebridge.InputError, match="its physics is elasticity"):
        scalebridge.generate("porous", tmp_path, study | {"physics": "diffusion"})


def test_a_window_of_a_scan_is_solved_as_that_image_is(tmp_path):
    np.save(tmp_path / "a.npy", LABELS[:6, :6, :6])
    image = {"path": tmp_path / "a.npy", "phases": {170: {"E": 1e5, "nu": 0.2}, 0: "void", 85: [1e4, 0.3]}}
    study = {"physics": "elasticity", "image": image, "windows": 6, "realisations": 1, "workers": 0, "budget": 0}
    scalebridge.generate("porous", tmp_path / "run", study)
    scalebridge.generate(tmp_path / "run/study.yaml", tmp_path / "run")
    assert stored(tmp_path / "run", "stiffness")[0, 0] == pytest.approx(
        scalebridge.stiffness(image["path"], PHASES).stiffness
    )


def test_the_truss_says_what_solid_its_bars_are(tmp_path):
    study = {
        "lattice.bars": 3000,
        "inclusions": 5,
        "realisations": 3,
        "workers": 0,
        "budget": 0,
        "bar_modulus.inclusion": 10_000,
    }
    case = scalebridge.upscale("concrete", tmp_path, study).summary()["cases"][0]
    assert case["posterior"]["E"]["mean"] == pytest.approx(10_000 * case["solid_per_bar_modulus"], rel=1e-4)
    assert "amount to a solid of" in (tmp_path / "report.html").read_text()


def test_the_bounds_of_generated_pores_are_for_their_mean_porosity(tmp_path):
    study = {"physics": "elasticity", "size": [10] * 3, "porosity": 0.3, "realisations": 10, "workers": 0, "budget": 0}
    facts = scalebridge.upscale("porous", tmp_path, study).cases[0].facts
    assert facts["hashin_shtrikman"] == pytest.approx([0, 25_000 * (1 - facts["porosity"]) / (1 + facts["porosity"])])


def test_a_mix_of_mortar_alone_is_that_mortar(tmp_path):
    mortar = {"fraction": 0, "material.matrix": {"E": 70_000, "nu": 0.3}, "size": 8, "realisations": 40}
    case = scalebridge.upscale("concrete-mix", tmp_path, MIX | mortar).cases[0]
    assert (case.implied["E"].mean, case.implied["nu"].mean) == pytest.approx((70_000, 0.3))
    assert case.check.verdict != "failed"


def test_windows_without_stiffness_give_no_poissons_ratio(tmp_path):
    np.save(tmp_path / "a.npy", grains((40, 40, 40), 3) < 0.2)
    study = {
        "physics": "elasticity",
        "image": tmp_path / "a.npy",
        "windows": 6,
        "realisations": 40,
        "workers": 0,
        "budget": 0,
    }
    result = scalebridge.upscale("porous", tmp_path / "run", study)
    bulk, shear = (stored(tmp_path / "run", name).ravel() for name in "KG")
    assert 0.1 < np.mean(shear == 0) < 0.9
    own = ((3 * bulk - 2 * shear)[shear > 0] / (6 * bulk + 2 * shear)[shear > 0]).std()
    assert result.cases[0].implied["nu"].std < 2 * own + 0.02
