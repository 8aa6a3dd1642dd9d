"""Stokes flow as users reach it: the command, the function and the studies."""

import numpy as np
import pytest
import stokes_reference
import tifffile
from images import disc
from support import ROOT, run, run_json, stored

import scalebridge
from scalebridge.pipelines.kinds import compose, load_study

pytestmark = pytest.mark.usefixtures("without_figures")

PORES = np.random.default_rng(0).random((6, 7, 5)) < 0.8
STUDY = {"physics": "stokes", "workers": 0, "budget": 0}
FIBRES = {"image": ROOT / "examples/fibres.tif", "image.voxel": "2um"}


def upscale(folder, settings):
    return scalebridge.upscale("porous", folder, STUDY | settings, progress=False)


def test_the_command_takes_the_voxel_from_the_file_and_writes_fields(tmp_path):
    metadata = {"axes": "ZYX", "spacing": 3, "unit": "um"}
    tifffile.imwrite(tmp_path / "a.tif", PORES * np.uint8(255), imagej=True, resolution=(0.5, 0.5), metadata=metadata)
    summary = run_json("stokes", tmp_path / "a.tif", "--boundary", "periodic", "--out", tmp_path / "out")
    exact, velocity = stokes_reference.periodic_flow(PORES, (3, 2, 2))
    assert np.array(summary["k"]) * 1e12 == pytest.approx(exact, abs=1e-6 * exact.max())
    assert summary["millidarcy"][1][1] == pytest.approx(exact[1, 1] * 1013.25, rel=1e-6)
    assert (summary["voxel"], summary["porosity"], summary["shape"]) == ([3e-6, 2e-6, 2e-6], PORES.mean(), [6, 7, 5])
    # After the pores and the pressure comes the velocity under flow along axis 0, which is ParaView's z.
    data = (tmp_path / "out/fields.vti").read_bytes().partition(b'encoding="raw">_')[2]
    written = np.frombuffer(data, "<f4", 3 * PORES.size, 24 + 8 * PORES.size).reshape(*PORES.shape, 3)
    centred = (velocity[0, 0] + np.roll(velocity[0, 0], -1, 0)) / 2
    assert written[..., 2] * 1e12 == pytest.approx(centred, abs=3e-3 * centred.max())
    assert "k [mD]" in (tmp_path / "out/report.html").read_text()
    refused = run("stokes", tmp_path / "a.tif", "--boundary", "periodic", "--out", tmp_path / "out", "--voxel", "1um")
    assert (refused.returncode, "--out" in refused.stderr) == (2, True)


def test_any_unit_gives_the_same_k():
    found = [scalebridge.stokes(PORES, voxel=voxel).summary() for voxel in ("2um", "0.002 mm", "2000nm", "2e-6m")]
    assert all(each["k"] == found[0]["k"] for each in found)
    assert found[0]["k"][0][1] is None
    assert found[0]["k"][2][2] * 1e12 == pytest.approx(
        4 * stokes_reference.permeability(PORES, "sealed", axis=2), rel=1e-3
    )


def test_an_empty_core_is_a_pipe():
    core = np.broadcast_to(disc((64, 64), 30), (3, 64, 64))
    result = scalebridge.stokes(np.ones(core.shape, bool), voxel="1mm", mask=core)
    assert result.k[0, 0] == pytest.approx(core[0].sum() / (8 * np.pi) * 1e-6, rel=0.015)
    assert np.isnan(result.k[1, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"voxel": None}, "states none in a unit: give it as in --voxel 1.3um"),
        ({"voxel": 1.3}, "has no unit"),
        ({"boundary": "brownian"}, "walled"),
        ({"tolerance": 1e-9}, "between 1e-06 and 0.1"),
        ({"axes": [3]}, "axes 0 to 2"),
        ({"pore": [0, 1]}, "no wall resists"),
        ({"mask": "circle", "boundary": "periodic"}, "opposite side"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(scalebridge.InputError, match=message):
        scalebridge.stokes(PORES, **{"voxel": "1um"} | options)


def test_permeability_points_to_it():
    assert "`scalebridge stokes`" in scalebridge.permeability(PORES).summary()["meaning"]


def test_the_posterior_of_cells_is_their_own_tensor_in_square_metres(tmp_path):
    settings = {"size": 24, "voxel": "3um", "realisations": 150, "obstacles.count": 14}
    draws = upscale(tmp_path, settings).sample(20_000)
    cell, k = compose(load_study("porous", STUDY | settings)).microstructure.draw(0, 7), stored(tmp_path, "k")
    exact = 9e-12 * stokes_reference.periodic_flow(cell.voxels().labels > 0, (1, 1))[0]
    assert k[7] == pytest.approx(exact, abs=1e-3 * exact.max())
    assert draws["k00"].mean() / k[:, 0, 0].mean() == pytest.approx(1, rel=0.03)
    assert draws["k01"].std() / k[:, 0, 1].std() == pytest.approx(1, rel=0.15)
    assert (draws["k11"] == 0).mean() == pytest.approx((k[:, 1, 1] == 0).mean(), abs=0.02)
    assert (draws["k00"] * draws["k11"] >= draws["k01"] ** 2 * (1 - 1e-9) - 1e-40).all()
    with pytest.raises(scalebridge.InputError, match="voxel"):
        upscale(tmp_path, settings | {"voxel": "2um"})
    assert upscale(tmp_path, settings | {"voxel": "0.003 mm"}).summary()["run"]["solved"] == 0


def test_aligned_fibres_conduct_about_twice_as_well_along_them(tmp_path):
    settings = {"fibres": {"spread": 0, "axis": 2, "radii": 0.1}, "size": 24, "porosity": 0.85, "realisations": 20}
    means = upscale(tmp_path, settings).sample(2000).mean()
    assert 1.5 < means["k22"] / means["k00"] < 3.5


def test_windows_without_solid_are_left_out_or_refused(tmp_path):
    result = upscale(tmp_path, FIBRES | {"image.crop": "0:64,0:64,0:64", "realisations": 3})
    assert [case.label for case in result.cases] == [32]
    with pytest.raises(scalebridge.InputError, match="windows of 6 hold no solid"):
        compose(load_study("porous", STUDY | FIBRES | {"windows": [6, 32]}))
    assert compose(load_study("porous", STUDY | FIBRES | {"boundary": "walled"})).microstructure.labels == [6, 12, 24]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"image": FIBRES["image"]}, "image.voxel=1.3um"),
        (FIBRES | {"voxel": "1um"}, "image.voxel"),
        ({"voxel": 2}, "with its unit"),
        ({"obstacles.count": 0}, "no solid"),
        ({"size": 16, "obstacles": {"count": 1, "radii": [0.01, 0.14]}}, "no solid"),
        ({"solver": "petsc"}, "does not use `solver`"),
    ],
)
def test_studies_that_cannot_work(settings, message):
    with pytest.raises(scalebridge.InputError, match=message):
        compose(load_study("porous", STUDY | settings))
