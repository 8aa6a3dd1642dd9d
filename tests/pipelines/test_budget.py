"""Each part of a study's error budget, against the error that a much better study shows."""

import json

import numpy as np
import pytest
from support import SMALL, stored

import scalebridge
from scalebridge.formatting import budget_rows
from scalebridge.geometry.tiling import tiled
from scalebridge.geometry.windows import mean_overlap
from scalebridge.pipelines.kinds import compose, load_study
from scalebridge.pipelines.microstructures.obstacles import ObstacleCells
from scalebridge.surrogates.budget import from_gaps, to_the_limit
from scalebridge.surrogates.representative import scatter_of_the_whole

pytestmark = pytest.mark.usefixtures("without_figures")

HERE = {"workers": 0, "realisations": 40}


def solved(preset, count, name, **overrides):
    return compose(load_study(preset, overrides)).experiment.prepare()(0, range(count))[name]


def mean_k(count, **overrides):
    return solved("porous", count, "k", fields=False, **overrides)[:, [0, 1], [0, 1]].mean()


@pytest.fixture(scope="module")
def pixels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pixels")
    return folder, scalebridge.upscale("porous", folder, HERE | {"faces": "pixels", "realisations": 400}).cases[0]


def test_the_bias_of_pixels_and_of_a_small_cell_is_found_and_the_largest_is_named(pixels):
    folder, case = pixels
    parts, total = case.budget.means["k00"].parts, case.budget.means["k00"].total
    assert parts["resolution"].bias == pytest.approx(mean_k(400, faces="pixels") - mean_k(400), rel=0.25)
    # 200 cells of 576 discs at 512² give 0.5222 ± 0.0006, and 12,000 of the default ones 0.5342.
    assert parts["size"].bias == pytest.approx(0.012, abs=0.008)
    assert abs(case.statistics["k00"].mean - 0.5222) < 1.645 * total
    assert total == pytest.approx(np.linalg.norm([each.error for each in parts.values()]))
    assert parts["sampling"].error == pytest.approx(stored(folder, "k")[:, 0, 0].std() / 20, rel=0.01)
    summary = json.loads((folder / "summary.json").read_text())["cases"][0]
    assert (summary["error_budget"]["largest"], summary["error_budget"]["key"]) == ("resolution", "faces")
    assert summary["knowledge"]["k00"]["mean_error"] == total
    assert "faces=cut" in (folder / "report.html").read_text()
    assert scalebridge.load(folder).cases[0].budget == case.budget


def test_a_pixel_run_extends_as_pixels_and_solves_no_trial_again(pixels):
    folder, case = pixels
    again = scalebridge.upscale("porous", folder, HERE | {"realisations": 400})
    assert (again.run.solve_seconds, again.cases[0].budget) == (0, case.budget)
    scalebridge.generate("porous", folder, HERE | {"realisations": 402})
    assert stored(folder, "k") == pytest.approx(solved("porous", 402, "k", faces="pixels"))
    with pytest.raises(scalebridge.InputError, match='faces was "pixels", now "cut"'):
        scalebridge.generate("porous", folder, HERE | {"faces": "cut"})


def test_a_loose_solver_shows(tmp_path):
    settings = {"size": [12, 12, 12], "physics": "stokes", "obstacles.radii": [0.15, 0.2], "budget": 2}
    case = scalebridge.upscale("porous", tmp_path, HERE | settings | {"realisations": 4, "tolerance": 0.01}).cases[0]
    loose, tight = (
        solved("porous", 16, "k", **settings, tolerance=each).trace(0, 1, 2).mean() for each in (0.01, 1e-4)
    )
    mean = case.budget.means["k00"]
    assert mean.parts["solver"].bias / mean.size == pytest.approx(1 - tight / loose, rel=1e-3)
    assert mean.share("resolution") < 0.2, "the finer voxels must be smaller, or k would be four times as large"


def test_the_truss_covers_other_mesh_seeds_and_a_finer_mesh(tmp_path):
    settings = {"inclusions": [10], "lattice.bars": 8000}
    case = scalebridge.upscale("concrete", tmp_path, SMALL | settings | {"budget": 12}).cases[0]

    def shear(**changes):
        return solved("concrete", 8, "energy", **settings | changes)[:, 1].mean()

    mean, own = case.budget.means["G"], shear()
    moves = np.array([shear(**{"lattice.seed": seed}) for seed in (11, 12, 13, 14)]) / own - 1
    assert 5 * mean.share("sampling") < np.abs(moves).max() < 3 * mean.parts["resolution"].scatter / mean.size
    # An eighth of the way is left at 64,000 bars, or a little more.
    assert 0.7 < mean.parts["resolution"].bias / mean.size / (1 - shear(**{"lattice.bars": 64_000}) / own) < 3
    assert set(case.budget.means) == {"K", "G", "E", "nu"}


def test_windows_carry_the_resolution_of_their_scan_and_the_bias_of_their_walls(tmp_path):
    discs = {"obstacles.count": 300, "obstacles.radii": [0.018], "size": 256}
    cell = compose(load_study("porous", discs)).microstructure.draw(0, 0)
    np.save(tmp_path / "scan.npy", cell.voxels().labels)
    case = scalebridge.upscale("porous", tmp_path / "run", HERE | {"image": tmp_path / "scan.npy", "windows": 64})
    mean, found = case.cases[0].budget.means["k00"], case.cases[0].statistics["k00"].mean
    voxels, truth = (solved("porous", 1, "k", **discs, faces=faces)[0, 0, 0] for faces in ("pixels", "cut"))
    assert mean.parts["resolution"].bias / found == pytest.approx(1 - truth / voxels, rel=0.5)
    assert abs(found - truth) < 1.645 * mean.total < 0.4 * truth


def test_what_was_not_measured_is_named(tmp_path):
    case = scalebridge.upscale("concrete", tmp_path, SMALL | {"inclusions": 5, "realisations": 1}).cases[0]
    assert set(case.budget.unmeasured) == {"solver", "resolution", "size", "sampling"}
    assert case.summary()["knowledge"]["K"]["mean_error"] is None
    assert "leaves out solver, resolution, size" in (tmp_path / "report.html").read_text()


def test_two_scales_on_pixels_name_their_resolution(tmp_path):
    settings = {"workers": 0, "macro.elements": [4, 2], "resolution": 24, "cells": "pixels", "grading": [1, 1]}
    coarse = scalebridge.fe2("fe2-graded", tmp_path / "coarse", settings)
    fine = scalebridge.fe2("fe2-graded", tmp_path / "fine", settings | {"resolution": 384, "budget": 0})
    assert coarse.budget.largest == "resolution"
    assert coarse.budget.means["effective_k"].parts["resolution"].bias == pytest.approx(
        coarse.flow.effective_k - fine.flow.effective_k, rel=0.4
    )


def test_a_gap_moves_only_the_parameters_that_its_measurement_depends_on():
    found = from_gaps(
        np.array([0, 0, 0.04, np.nan]), lambda rows: np.exp(rows[:, [0, 1, 1, 0]]), np.exp, np.log([5, 2])
    )
    assert found.scatter == pytest.approx([0, 2 * 0.02], abs=1e-6)


def test_tiles_make_a_cell_that_is_as_random_as_any():
    rng = np.random.default_rng(0)
    cells = [tiled(list(rng.random((4, 9, 2))), (1, 1), (2, 2), rng) for _ in range(2000)]
    counts = np.array([(each < 0.5).all(axis=1).sum() for each in cells])
    assert (counts.mean(), counts.var()) == pytest.approx((9, 36 * 3 / 16), rel=0.1)


@pytest.mark.parametrize("order", [1, 1.5, 2])
def test_richardsons_weights_give_each_results_own_error(order):
    worse, better = 5 + 0.4, 5 + 0.4 / 2**order
    assert [to_the_limit(order, each) * (worse - better) for each in (False, True)] == pytest.approx([0.4, better - 5])


def test_blocked_or_failing_trials_do_not_cost_the_posterior(tmp_path, monkeypatch):
    settings = HERE | {"porosity": 0.15, "size": 16, "faces": "pixels", "realisations": 1500, "budget": 1}
    assert "solver" in scalebridge.upscale("porous", tmp_path / "blocked", settings).cases[0].budget.unmeasured

    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(ObstacleCells, "two_sizes", exhausted)
    case = scalebridge.upscale("porous", tmp_path / "memory", HERE | {"size": 16}).cases[0]
    assert "the extra solves failed" in case.budget.unmeasured["size"]


def test_overlapping_windows_still_tell_the_scatter_between_scans():
    rng = np.random.default_rng(0)
    sums = np.pad(rng.standard_normal((400, 40, 40)).cumsum(1).cumsum(2), ((0, 0), (1, 0), (1, 0)))
    windows = (sums[:, 28:, 28:] - sums[:, :-28, 28:] - sums[:, 28:, :-28] + sums[:, :-28, :-28]) / 28**2
    factor = scatter_of_the_whole((40 / 28) ** 2, mean_overlap((40, 40), (28, 28)))
    assert factor * np.sqrt(windows.var(axis=(1, 2)).mean()) == pytest.approx(1 / 40, rel=0.08)


def test_an_entry_off_the_diagonal_shows_its_own_error_and_what_its_percentage_is_of(tmp_path):
    result = scalebridge.upscale("porous", tmp_path, HERE | {"size": 16, "budget": 0})
    rows, case = budget_rows(scalebridge.load(tmp_path).budgets(), None), result.cases[0]
    assert rows[-1][0] == "k01"
    assert float(rows[-1][1]) == pytest.approx(case.statistics["k01"].std / np.sqrt(40), rel=0.2)
    assert "not of the entry&#39;s own mean" in (tmp_path / "report.html").read_text()
