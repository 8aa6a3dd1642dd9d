"""What spares the user's time changes no result: a finished run is only read, and the driver works beside Ray."""

import json
import os
import sys
import threading
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest
from support import SMALL, require_module, stored
from toys import Toy, expected, fill, solved

import scalebridge
from scalebridge.configs.base import Execution
from scalebridge.ensemble import assistant, forecast
from scalebridge.ensemble.assistant import Assistants
from scalebridge.ensemble.marks import Task
from scalebridge.ensemble.worker import ChunkWorker, Receipt
from scalebridge.pipelines import fitting, workers
from scalebridge.pipelines.kinds import compose, load_study
from scalebridge.pipelines.runs import Run

STUDY = {"size": 16, "realisations": 12, "workers": 0, "budget": 1}


@pytest.fixture
def fits(monkeypatch):
    """The thread of each."""
    threads, infer = [], fitting.infer
    monkeypatch.setattr(fitting, "infer", lambda *given: threads.append(threading.current_thread()) or infer(*given))
    return threads


@pytest.mark.usefixtures("without_figures")
def test_a_finished_run_is_read_unless_anything_that_it_follows_from_has_changed(tmp_path, fits, monkeypatch):
    def is_fitted(**changes):
        fits.clear()
        results.append(scalebridge.upscale("porous", tmp_path, STUDY | changes, progress=False))
        return bool(fits)

    results = []
    assert is_fitted()
    files = {name: (tmp_path / name).stat().st_mtime_ns for name in ("report.html", "posterior.json")}
    assert not is_fitted()
    assert files == {name: (tmp_path / name).stat().st_mtime_ns for name in files}
    assert (results[1].run.solved, results[1].run.reused) == (0, 12)
    assert results[1].summary()["cases"] == results[0].summary()["cases"]
    assert results[1].sample(5, 0).equals(results[0].sample(5, 0))

    (tmp_path / "posterior.csv").unlink()
    assert [is_fitted(), is_fitted()] == [True, False]
    next(path for path in (tmp_path / "ensemble.zarr/k/c").rglob("*") if path.is_file()).write_bytes(b"damaged")
    assert [is_fitted(), is_fitted()] == [True, False]
    fits.clear()
    scalebridge.upscale("porous", tmp_path, STUDY, progress=False, retry_failed=True)
    assert fits
    assert is_fitted(distribution="realisations")
    assert is_fitted(realisations=8)
    assert results[-1].cases[0].realisations == 8
    monkeypatch.setattr("scalebridge.pipelines.runs.build", lambda: "another")
    assert is_fitted(realisations=8)


@pytest.mark.usefixtures("without_figures")
def test_a_run_whose_budget_failed_tries_it_again(tmp_path, monkeypatch):
    def out_of_memory(*given):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(Run, "solve_for_budget", out_of_memory)
        failed = scalebridge.upscale("porous", tmp_path, STUDY, progress=False)
    assert "out of memory" in failed.cases[0].budget.unmeasured["solver"]
    assert "solver" not in scalebridge.upscale("porous", tmp_path, STUDY, progress=False).cases[0].budget.unmeasured


def test_a_short_job_stays_in_the_caller_and_a_long_one_is_shared_with_it(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "usable_cores", lambda: 2)
    fill(tmp_path / "short", 8, Toy(scratch=str(tmp_path)), workers=None)
    assert {pid for *_, pid in solved(tmp_path)} == {str(os.getpid())}

    (tmp_path / "solved").unlink()
    fill(tmp_path / "long", 160, Toy(seconds=0.3, scratch=str(tmp_path)), workers=None)
    assert np.array_equal(stored(tmp_path / "long", "value"), expected(160))
    by = [pid == str(os.getpid()) for *_, pid in solved(tmp_path)]
    assert len(by) == 320
    assert any(by[by.index(False) :])


def test_fitting_and_drawing_beside_the_workers_changes_no_byte(tmp_path, fits):
    study = SMALL | {"realisations": 60, "inclusions": [5, 10], "budget": 4}
    for name, count in (("alone", 0), ("beside", 1)):
        scalebridge.upscale("concrete", tmp_path / name, study | {"workers": count}, progress=False)
    assert [each is threading.main_thread() for each in fits[:3]] == [True, True, False]
    alone, beside = (json.loads((tmp_path / name / "summary.json").read_text()) for name in ("alone", "beside"))
    assert alone["cases"] == beside["cases"]
    figures = list((tmp_path / "alone/figures").iterdir())
    assert len(figures) > 4
    for path in figures:
        assert path.read_bytes() == (tmp_path / "beside/figures" / path.name).read_bytes()


@pytest.mark.usefixtures("without_figures")
def test_a_store_that_a_killed_driver_only_began_is_finished(tmp_path, monkeypatch):
    def killed(*given, **named):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr("scalebridge.ensemble.schema._sized", killed)
        scalebridge.upscale("porous", tmp_path, STUDY, progress=False)
    assert scalebridge.upscale("porous", tmp_path, STUDY, progress=False).run.solved == 12


def test_assistants_pass_over_a_failed_chore_report_a_failed_solve_and_end_with_the_job(monkeypatch):
    def broken():
        raise OSError("disk full")

    def pauses_until(event):
        yield "receipt"
        assert event.wait(30)
        yield None

    done, threads, switch = threading.Event(), threading.active_count(), sys.getswitchinterval()
    with Assistants(None, deque(), 2, deque([broken, done.set])) as assistants:
        assert not done.wait(0.1)
        assert list(assistants.beside(pauses_until(done), stay=True)) == ["receipt"]

    monkeypatch.setattr(assistant, "ChunkWorker", lambda *given: broken())
    with Assistants(None, deque(["task"]), 2, deque()) as failing, pytest.raises(OSError, match="disk full"):
        failing.receipt()

    with pytest.raises(OSError, match="disk full"), Assistants(None, deque(), 0, deque([done.set])):
        broken()
    assert (threading.active_count() <= threads, sys.getswitchinterval()) == (True, switch)


@pytest.mark.usefixtures("without_figures")
@pytest.mark.parametrize(
    ("preset", "settings"),
    [
        ("concrete", {"lattice.bars": 4000, "inclusions": [5, 50], "realisations": 32, "chunk": 8, "budget": 2}),
        ("porous", {"realisations": 24, "chunk": 2, "budget": 2}),
        ("porous", {"physics": "stokes", "realisations": 8, "chunk": 1, "budget": 0}),
        ("concrete-mix", {"size": 16, "grading.smallest": 12, "realisations": 8, "chunk": 1, "budget": 0}),
    ],
)
def test_two_threads_of_the_caller_give_the_bits_of_one(tmp_path, monkeypatch, preset, settings):
    threads, run = set(), ChunkWorker.run
    monkeypatch.setattr(workers, "usable_cores", lambda: 2)
    monkeypatch.setattr(workers, "_RAY_SECONDS", np.inf)
    alone = scalebridge.upscale(preset, tmp_path / "alone", settings | {"workers": 0}, progress=False)
    monkeypatch.setattr(ChunkWorker, "run", lambda *given: threads.add(threading.current_thread()) or run(*given))
    shared = scalebridge.upscale(preset, tmp_path / "shared", settings, progress=False)
    assert len(threads) > 1
    assert shared.summary()["cases"] == alone.summary()["cases"]


def test_ray_is_forecast_to_save_what_the_threads_leave_idle_and_the_first_tasks_are_not_timed(monkeypatch):
    now = SimpleNamespace(wall=0.0)
    clocks = SimpleNamespace(perf_counter=lambda: now.wall, process_time=lambda: 1.25 * now.wall)
    monkeypatch.setattr(forecast, "time", clocks)
    ahead = forecast.Forecast(solves=112, guessed_pace=0.5, threads=2)
    assert (ahead.saved_by(2), ahead.saved_by(8)) == (0, 21)
    for seconds in (60, 60, 1):
        now.wall += seconds
        ahead.count(Receipt(Task(0, 0, 4), 0, "", seconds, 0.0))
    assert ahead.saved_by(2) == pytest.approx(25 / 1.25 - 25 / 2)
    assert not ahead.leaves_python_free


def test_short_memory_starts_the_fewest_workers(monkeypatch):
    monkeypatch.setattr(workers, "usable_cores", lambda: 16)
    counts = []
    for free in (0, 3 * 2**30, 2**40):
        monkeypatch.setattr(workers, "usable_memory", lambda processes, free=free: free)
        counts.append(workers.Workers(Execution(), workers.RunOptions()).fitting(Toy()))
    assert 1 == counts[0] < counts[1] < counts[2] == 16


@pytest.mark.parametrize(
    ("settings", "threaded"),
    [({}, True), ({"solver": "scipy"}, True), ({"solver": "petsc"}, False), ({"size": 16}, False)],
)
def test_petsc_and_tiny_cells_get_one_thread(settings, threaded):
    if settings.get("solver") == "petsc":
        require_module("petsc4py")
    assert compose(load_study("porous", settings)).experiment.layout.threaded == threaded
