import re
import subprocess
import sys

import numpy as np
import pytest
import xarray
from darcy import reference_k
from support import run, run_json, stored

import scalebridge
from scalebridge.ensemble.experiment import realisation_rng
from scalebridge.geometry.shapes import Obstacles
from scalebridge.surrogates.tensors import to_matrices

HERE = {"workers": 0, "budget": 0}
DISCS = Obstacles.random(np.random.default_rng(0), 9, (0.06, 0.14), (1, 1)).pores((48, 48))


def test_the_command_reports_nulls_both_porosities_and_its_choice(tmp_path):
    pores = np.zeros((8, 8, 8), np.uint8)
    pores[:, 1:3, 1:3], pores[4, 5, 5] = 255, 255
    np.save(tmp_path / "tube.npy", pores)
    result = run_json("permeability", tmp_path / "tube.npy")
    assert result["k"] == [[1 / 16, None, None], [None, 0, None], [None, None, 0]]
    assert (result["porosity"], result["connected_porosity"]) == (33 / 512, [1 / 16, 0, 0])
    assert (result["tortuosity"], result["connected_tortuosity"]) == ([33 / 32, None, None], [1, None, None])
    assert (result["formation_factor"], result["boundary"]) == ([16, None, None], "sealed")
    text = run(
        "permeability", tmp_path / "tube.npy", "--phase", "0=0.5", "--phase", "255=0.5", "--voxel", "1x2x3"
    ).stdout
    assert re.search(r"k +0.5 +0.5 +0.5", text)
    assert "value 0 with 0.5" in text
    assert "not the Stokes permeability" in text


def test_a_masked_array_is_a_specimen_of_its_own_shape():
    y, x = np.mgrid[:20, :20]
    outside, holes = (y - 9.5) ** 2 + (x - 9.5) ** 2 > 100, (y % 3 == 1) & (x % 3 == 1)
    core = np.ma.masked_invalid(np.where(outside, np.nan, holes)[None].repeat(6, axis=0))
    result = scalebridge.permeability(core)
    assert np.isnan(result.k.diagonal()[1:]).all()
    for options in ({"axes": [1]}, {"boundary": "periodic"}):
        with pytest.raises(scalebridge.InputError, match="mask"):
            scalebridge.permeability(core, **options)
    framed = np.ma.masked_equal(np.pad(DISCS.astype(int), 2, constant_values=7), 7)
    assert scalebridge.permeability(framed, boundary="periodic").k == pytest.approx(
        reference_k(DISCS, "periodic"), abs=1e-4
    )
    assert (result.porosity, result.k[0, 0]) == pytest.approx((holes[~outside].mean(),) * 2)


def test_an_image_needs_no_ray():
    code = (
        "import sys, numpy, scalebridge; scalebridge.permeability(numpy.ones((4, 4))); assert 'ray' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_principal_axes_and_the_papers_estimate():
    periodic = scalebridge.permeability(DISCS, boundary="periodic")
    values, axes = periodic.principal
    assert axes.T * values @ axes == pytest.approx(periodic.k)
    paper = scalebridge.permeability(DISCS, boundary="brownian").diagonal_estimate
    assert (paper.k_90, paper.k_0) == pytest.approx(np.diag(reference_k(DISCS, "brownian")), rel=1e-4)
    assert paper.periodic_k_xy == periodic.k[0, 1]


@pytest.mark.parametrize("shape", [(12, 17), (5, 6, 7), (1, 6, 7)])
def test_fields_are_exported_for_paraview_and_as_zarr(shape, tmp_path):
    pores, voxel = np.random.default_rng(0).random(shape) < 0.8, [3.0, 2.0, 1.0][-len(shape) :]
    for _ in range(2):
        result = scalebridge.permeability(pores, voxel=voxel, out=tmp_path)
    dataset = xarray.open_zarr(tmp_path / "fields.zarr")
    assert dataset.flux_x.sel(direction=1).to_numpy() == pytest.approx(result.fields[1].flux[-1], abs=1e-6)
    header, _, data = (tmp_path / "fields.vti").read_bytes().partition(b'encoding="raw">_')
    assert f'WholeExtent="0 {shape[-1]} 0 {shape[-2]}' in header.decode()
    offset = int(re.search(r'Name="flux_1".*?offset="(\d+)"', header.decode())[1])
    vectors = np.frombuffer(data, "<f4", 3 * pores.size, offset + 8).reshape(*shape, 3)
    assert vectors[..., 0] == pytest.approx(result.fields[1].centred_flux()[-1], abs=1e-6)
    assert "data:image/png" in (tmp_path / "report.html").read_text()


def test_a_report_does_not_replace_another_commands(tmp_path):
    (tmp_path / "report.html").write_text("a run's report")
    with pytest.raises(scalebridge.InputError, match="not from this command"):
        scalebridge.permeability(DISCS, out=tmp_path)


@pytest.mark.parametrize("boundary", ["periodic", "brownian"])
def test_generated_pairs_are_geometry_and_its_flux(tmp_path, boundary):
    scalebridge.generate(
        "porous", tmp_path, HERE | {"realisations": 6, "size": [20, 28], "boundary": boundary, "faces": "pixels"}
    )
    dataset = scalebridge.open_ensemble(tmp_path).isel(realisation=5)
    exact = reference_k(dataset.geometry.to_numpy(), boundary)
    known = ~np.isnan(exact)
    assert dataset.k.to_numpy().ravel() == pytest.approx(exact[known], abs=1e-6)
    assert dataset.flux.mean(["y", "x"]).to_numpy()[known] == pytest.approx(exact[known], abs=5e-4)


@pytest.mark.parametrize(
    "study", [{"size": 32, "obstacles.count": 18}, {"size": [10, 10, 10], "obstacles.radii": [0.15, 0.3]}]
)
def test_the_posterior_is_a_semi_definite_tensor_with_its_share_of_blocked_cells(tmp_path, study):
    case = scalebridge.upscale("porous", tmp_path, HERE | study | {"realisations": 600}).cases[0]
    k = stored(tmp_path, "k")
    flowing = np.linalg.eigvalsh(k).min(axis=1) > 1e-5
    assert case.facts["blocked_probability"] == pytest.approx(1 - flowing.mean())
    assert (case.facts["blocked"] > 0) == (k.shape[1] == 2)
    draws = to_matrices(case.posterior.sample(50_000, seed=0).to_numpy())
    principal = np.linalg.eigvalsh(draws)
    assert -1e-15 < principal.min() < principal.max() <= 1
    assert (principal.min(axis=1) > 1e-5).mean() == pytest.approx(flowing.mean(), abs=0.01)
    assert np.abs((draws.mean(axis=0) - k.mean(axis=0)) / k.std(axis=0)).max() < 0.1
    assert draws.std(axis=0) == pytest.approx(k.std(axis=0), rel=0.05)


def test_an_ensemble_of_blocked_cells_finishes_and_says_so(tmp_path):
    study = HERE | {"realisations": 5, "obstacles.count": 300, "size": 16}
    assert scalebridge.generate("porous", tmp_path, study).cases[0].failures == {}
    with pytest.raises(scalebridge.InputError, match="All 5 realisations are blocked"):
        scalebridge.upscale("porous", tmp_path, study)


def test_windows_of_a_scan_scatter_less_as_they_grow(tmp_path):
    scan = Obstacles.random(np.random.default_rng(0), 600, (0.005, 0.012), (1, 1)).pores((400, 400))
    np.save(tmp_path / "scan.npy", scan)
    (tmp_path / "study.yaml").write_text(
        "kind: porous\nimage: scan.npy\nwindows: [25, 100]\nrealisations: 150\nworkers: 0"
    )
    small, large = scalebridge.upscale(tmp_path / "study.yaml", tmp_path / "run").cases
    assert large.statistics["k00"].mean == pytest.approx(scalebridge.permeability(scan).k[0, 0], rel=0.03)
    assert small.statistics["k00"].std > 2 * large.statistics["k00"].std
    assert "16 windows fit" in large.notes[2]
    assert (tmp_path / "run/figures/spread.png").exists()

    np.save(tmp_path / "scan.npy", scan.T)
    with pytest.raises(scalebridge.InputError, match=r"different study \(image.path"):
        scalebridge.upscale(tmp_path / "study.yaml", tmp_path / "run")


@pytest.mark.parametrize("cells", ["fem", "pixels"])
def test_fe2_with_one_cell_everywhere_has_that_cells_tensor_and_conserves_mass(tmp_path, cells):
    study = HERE | {"identical": True, "grading": [1, 1], "macro.elements": [2, 2], "cells": cells, "resolution": 24}
    result = scalebridge.fe2("fe2-graded", tmp_path, study)
    # With one tensor everywhere, the pressure is odd about the middle.
    order = np.lexsort(result.flow.nodes.T)
    assert result.flow.pressure[order] + result.flow.pressure[order[::-1]] == pytest.approx(1, abs=1e-9)
    assert (result.k == result.k[0]).all()
    discs = Obstacles.random(realisation_rng(0, 0), 9, (0.06, 0.14), (1, 1))
    assert result.k[0] == pytest.approx(
        reference_k(discs.pores((24 if cells == "pixels" else 400,) * 2), "periodic"), abs=0.015
    )
    assert result.flow.flux[:, 0].mean() == pytest.approx(result.flow.discharge)
    assert 1 / np.linalg.inv(result.k[0])[0, 0] <= result.flow.effective_k <= result.k[0, 0, 0]


def test_fe2_on_the_graded_strip_loses_most_pressure_where_the_discs_are_large(tmp_path):
    result = scalebridge.fe2("fe2-graded", tmp_path, HERE | {"macro.elements": [4, 2], "resolution": 24})
    assert result.flow.pressure[result.flow.nodes[:, 0] == 1].mean() > 0.55
    assert 1 / (1 / result.k[:, 0, 0]).mean() * 0.9 < result.flow.effective_k < result.k[:, 0, 0].mean()


def test_one_cell_by_every_method(tmp_path):
    methods = scalebridge.cell("porous", tmp_path, {"size": 32}, particles=200_000).summary()["methods"]
    walk, matrix, stationary, pixels, elements, *_ = (each["k_xx"] for each in methods.values())
    assert (walk, matrix) == (pytest.approx(stationary, rel=0.02), pytest.approx(stationary, rel=0.01))
    assert pixels == pytest.approx(elements, rel=0.15)
    assert (tmp_path / "figures/brownian.png").exists()
