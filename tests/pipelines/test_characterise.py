"""`characterise` against closed forms and the single commands; resuming; bad files."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter
from support import require_isolation, run, snapshot

import scalebridge
from scalebridge.geometry.extent import Extent
from scalebridge.geometry.image import VoxelImage
from scalebridge.pipelines.workers import Workers
from scalebridge.surrogates.representative import SizeError


def grey(seed, shape, width=2.0):
    field = gaussian_filter(np.random.default_rng(seed).standard_normal(shape), width, mode="wrap")
    return np.rint(128 + 100 * np.tanh(field / field.std())).astype(np.uint8)


def here(images, out, **options):
    return scalebridge.characterise(images, out, workers=0, progress=False, **options)


def test_slits_have_their_closed_forms(tmp_path):
    layers = np.broadcast_to(((np.arange(33) + 2) % 16 < 4)[:, None, None] ^ True, (33, 8, 8))[:32]
    found = here(layers, tmp_path, voxel="2um", solid="10GPa,0").summary()["scans"][0]
    assert (found["porosity"], found["connected_porosity"]) == (0.75, [0, 0.75, 0.75])
    assert found["specific_surface"] == pytest.approx(4 / 64e-6, rel=0.04)
    assert np.diag(np.array(found["diffusion"]["k"], float)) == pytest.approx([0, 0.75, 0.75])
    assert found["stokes"]["k"][1][1] == pytest.approx(0.75 * (12**2 + 2) / 12 * 4e-12, rel=2e-3, abs=0)
    assert found["stiffness"]["stiffness"][1][1] == pytest.approx(2500, rel=1e-3)
    assert "does not connect along axis 0" in (tmp_path / "report.html").read_text()


def test_a_grey_scan_gives_what_the_single_commands_do_at_three_thresholds(tmp_path):
    image, options = grey(0, (90, 70), 3), {"voxel": "1.5um", "below": 170}
    found = here({"=rock <b>": image}, tmp_path, solid="30GPa,0.2", **options).summary()["scans"][0]
    for name, single in (("diffusion", scalebridge.permeability), ("stokes", scalebridge.stokes)):
        own = single(image, **options).summary()
        assert [found[name][key] for key in ("k", "tortuosity", "extrapolated")] == [
            own[key] for key in ("k", "tortuosity", "extrapolated")
        ]
    moved = [170 + way * found["threshold"]["step"] for way in (-1, 1)]
    assert found["threshold"]["porosity"] == [(image < each).mean() for each in moved]
    assert found["threshold"]["diffusion"] == [
        scalebridge.permeability(image, below=each).k.diagonal().mean() for each in moved
    ]
    assert "<b>" not in (tmp_path / "report.html").read_text()
    table = pd.read_csv(tmp_path / "comparison.csv")
    assert (table["scan"][0], table["porosity"][0]) == ("'=rock <b>", pytest.approx((image < 170).mean()))


def test_a_masked_core_is_solved_along_its_axis(tmp_path):
    inside = np.broadcast_to(np.hypot(*(np.indices((40, 40)) - 19.5)) < 19, (24, 40, 40))
    core, options = np.ma.array(grey(1, inside.shape), mask=~inside), {"below": 150, "voxel": "1um"}
    scan = here(core, tmp_path, **options).scans[0]
    assert scan.survey.porosity == (core < 150).mean()
    assert scan.properties["stokes"].value == scalebridge.stokes(core, **options).k[0, 0]
    assert scan.size_errors["stokes"].error > 0


@pytest.mark.parametrize("width", [4, (200, 1)])
def test_the_stated_scatter_is_that_between_scans_also_of_long_structure(width):
    def stated(image):
        blocks = {n: image.reshape(n, 256 // n, n, -1).mean(axis=(1, 3)).ravel() for n in (2, 4, 8)}
        return SizeError.of_share(
            image.mean(), blocks, Extent.of(VoxelImage.binary(image), (2, 4, 8)).independent
        ).scatter

    images = [grey(seed, (256, 256), width) < 170 for seed in range(100)]
    porosities = np.array([each.mean() for each in images])
    assert 0.8 < np.median([stated(each) for each in images]) / (porosities.std() / porosities.mean()) < 1.6


def test_neither_a_gradient_nor_a_slab_is_representative(tmp_path):
    even = grey(0, (256, 256), 1.5)
    result = here(
        {
            "even": even < 205,
            "graded": even < np.linspace(130, 230, 256),
            "slab": grey(0, (9, 200, 200), 1.5)[:4] < 205,
        },
        tmp_path,
        resolution="off",
    )
    assert [scan.is_representative for scan in result.scans] == [True, False, None]
    assert "--voxel" in result.summary()["scans"][0]["notes"][-1]


def test_one_bad_file_stops_no_other_and_the_command_resumes_on_ray(tmp_path):
    require_isolation()
    names = [tmp_path / folder / "scan.npy" for folder in "abc"]
    for seed, name in enumerate(names):
        name.parent.mkdir()
        np.save(name, grey(seed, (20, 20, 20)) < 150)
    good = names[1].read_bytes()
    names[1].write_bytes(good[:500])
    first = run("characterise", *names, "--out", tmp_path / "out", "--json")
    found = json.loads(first.stdout)
    assert (first.returncode, [bool(scan["errors"]) for scan in found["scans"]]) == (2, [False, True, False])
    assert "error: b/scan.npy" in first.stderr

    names[1].write_bytes(good)
    again = here(names, tmp_path / "out")
    assert (again.failures, again.reused, again.solved) == ([], found["run"]["solved"], found["run"]["solved"] // 2)
    assert again.summary()["scans"][2]["diffusion"] == found["scans"][2]["diffusion"]
    assert list(pd.read_csv(tmp_path / "out/comparison.csv")["scan"]) == ["a/scan.npy", "b/scan.npy", "c/scan.npy"]
    before = snapshot(tmp_path / "out")
    for images, options in ((names[:2], {}), (names, {"pore": 0})):
        with pytest.raises(scalebridge.InputError, match="other input"):
            here(images, tmp_path / "out", **options)
    assert snapshot(tmp_path / "out") == before


def test_phases_without_a_void_give_only_a_stiffness(tmp_path):
    image, phases = (grey(2, (40, 40)) < 128).astype(np.uint8) + 1, {1: (25000, 0.2), 2: "60GPa,0.25"}
    scan = here(image, tmp_path, phases=phases).scans[0]
    assert (list(scan.properties), scan.survey.porosity) == (["stiffness"], 0)
    assert scan.properties["stiffness"].value == pytest.approx(scalebridge.stiffness(image, phases).E)


def test_nothing_is_written_if_no_scan_can_be_read(tmp_path):
    with pytest.raises(scalebridge.InputError, match="needs a threshold"):
        here(grey(0, (20, 20)), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_gains_a_voxel_size_a_solid_and_a_scan_of_the_same_name_but_loses_nothing(tmp_path):
    first, second = (tmp_path / folder / "scan.npy" for folder in "ab")
    for seed, name in enumerate((first, second)):
        name.parent.mkdir()
        np.save(name, grey(seed, (24, 24)) < 170)
    here(first, tmp_path / "out", resolution="off")
    options = {"voxel": "2um", "solid": "10GPa,0.2", "resolution": "off"}
    assert [len(scan.properties) for scan in here([first, second], tmp_path / "out", **options).scans] == [3, 3]
    second.write_bytes(b"")
    with pytest.raises(scalebridge.InputError, match=r"b/scan\.npy cannot be read now"):
        here([first, second], tmp_path / "out", **options)


def test_a_file_that_changes_meanwhile_leaves_no_wrong_solve_behind(tmp_path, monkeypatch):
    image, name, fill = grey(0, (24, 24)) < 170, tmp_path / "scan.npy", Workers.fill

    def swapping(*arguments):
        np.save(name, ~image)
        return fill(*arguments)

    np.save(name, image)
    with monkeypatch.context() as patch:
        patch.setattr(Workers, "fill", swapping)
        assert "has changed" in here(name, tmp_path / "out").failures[0][1].message
    np.save(name, image)
    assert (
        here(name, tmp_path / "out").scans[0].properties["diffusion"].tensor[0, 0]
        == scalebridge.permeability(image).k[0, 0]
    )


def test_a_block_without_a_wall_counts_against_the_scan(tmp_path):
    pores = np.ones((32, 32), bool)
    pores[4:12, 4:12] = False
    assert not here(pores, tmp_path, voxel="1um").scans[0].size_errors["stokes"].is_representative
