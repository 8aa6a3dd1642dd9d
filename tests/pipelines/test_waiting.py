"""What spares the user's time changes no result: a finished run is only read, and the driver works beside Ray."""

import json
import os
import threading
from collections import deque

import numpy as np
import pytest
from support import SMALL, stored
from toys import Toy, expected, fill, solved

import scalebridge
from scalebridge.ensemble.assistant import Assistant
from scalebridge.pipelines import fitting, workers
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


def test_the_assistant_passes_over_a_failed_chore_reports_a_failed_solve_and_ends_with_the_job():
    def broken():
        raise OSError("disk full")

    def pauses_until(event):
        yield "receipt"
        assert event.wait(30)
        yield None

    done, threads = threading.Event(), threading.active_count()
    with Assistant(deque(), None, False, deque([broken, done.set])) as assistant:
        assert list(assistant.beside(pauses_until(done))) == ["receipt"]

    tried = threading.Event()
    failing = Assistant(deque(["task"]), lambda: tried.set() or broken(), True, deque())
    with failing, pytest.raises(OSError, match="disk full"):
        list(failing.beside(pauses_until(tried)))

    with pytest.raises(OSError, match="disk full"), Assistant(deque(), None, False, deque()):
        broken()
    assert threading.active_count() <= threads
