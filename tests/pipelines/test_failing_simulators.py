"""Simulators that crash, hang or are killed, and programs whose run is ended. All processes and signals are real."""

import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pytest
from support import PROGRAM, alive, as_in_a_terminal, stored, wait_for

import scalebridge
from scalebridge.cluster.runtime import ray_runtime
from scalebridge.ensemble import patience
from scalebridge.ensemble.experiment import realisation_rng

pytestmark = pytest.mark.usefixtures("without_figures")

SIMULATOR = """
import ctypes, os, pathlib, re, signal, subprocess, time
HERE = pathlib.Path(__file__).parent

def first_time():
    return not (HERE / "happened").exists() and not (HERE / "happened").touch()

def lose_worker():
    if first_time():
        import psutil
        family = psutil.Process(int(os.environ["DRIVER"])).children(recursive=True)
        next(each for each in family if "WorkerActor" in str(each.as_dict(["cmdline"]))).kill()
        time.sleep(600)

MISHAPS = {
    "segfault": lambda: ctypes.string_at(0),
    "exit": lambda: os._exit(0),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "memory": lambda: bytearray(2**60),
    "sleep": lambda: time.sleep(600),
    "spin": lambda: re.match("(a+)+$", "a" * 99 + "b"),
    "slow": lambda: time.sleep(5),
    "busy": lambda: subprocess.run(["timeout", "5", "sh", "-c", "while :; do sleep 0.01; done"]),
    "kill once": lambda: first_time() and os.kill(os.getpid(), signal.SIGKILL),
    "lose worker": lose_worker,
    "program": lambda: subprocess.run(["sh", HERE / "program.sh", HERE]),
}

def make(**mishaps):
    def simulate(realisation, rng):
        with (HERE / "calls").open("a") as calls:
            print(realisation, file=calls)
        MISHAPS.get(mishaps.get(f"at{realisation}"), int)()
        return rng.random(2)
    return simulate

def coarse():
    return lambda parameters: MISHAPS["program"]()
"""
# One child stays in the process group. The other leaves it and is orphaned, as a daemon does.
PROGRAM_WITH_CHILDREN = """
trap '' INT TERM HUP
sleep 600 & child=$!
daemon=$(setsid sh -c 'sleep 600 >/dev/null & echo $!')
echo "$PWD $PPID $$ $child $daemon" > "$1/partial$$" && mv "$1/partial$$" "$1/running"
wait
"""


def factory_study(folder, mishaps, timeout=None, **settings):
    folder.mkdir(exist_ok=True)
    (folder / "fragile.py").write_text(SIMULATOR)
    options = {f"at{number}": mishap for number, mishap in mishaps.items()}
    fine = {"factory": "fragile:make", "folder": str(folder), "options": options, "timeout": timeout}
    return {"fine": fine, "realisations": 24, "workers": 0} | settings


def failures_of(study, folder, **options):
    """All other realisations must have their own values."""
    failures = scalebridge.generate(study, folder / "run", **options).cases[0].failures
    numbers = range(study["realisations"])
    known = [[np.nan] * 2 if number in failures else realisation_rng(0, number).random(2) for number in numbers]
    assert np.array_equal(stored(folder / "run", "value"), known, equal_nan=True)
    return failures


def calls(folder):
    return Counter(map(int, (folder / "calls").read_text().split()))


@pytest.fixture
def short_patience(monkeypatch):
    monkeypatch.setattr(patience, "SHORTEST_SECONDS", 3.0)
    monkeypatch.setattr(patience, "_FACTOR", 1)


def test_crashes_are_named_and_the_command_can_be_repeated(tmp_path):
    study = factory_study(tmp_path, {0: "segfault", 7: "exit", 8: "kill", 9: "memory", 12: "kill once"})
    failures = failures_of(study, tmp_path)
    assert list(failures) == [0, 7, 8, 9]
    for text, cause in zip(
        failures.values(), ["signal 11 ", "exit status 0", "for memory", "MemoryError"], strict=True
    ):
        assert cause in text
    before = calls(tmp_path)
    assert before == Counter([*range(24), 0, 7, 8, 9, 12])
    assert failures_of(study, tmp_path) == failures
    assert calls(tmp_path) == before


def test_on_ray_a_crash_is_the_realisations_and_a_lost_worker_is_not(tmp_path):
    study = factory_study(tmp_path, {0: "sleep", 7: "segfault", 13: "lose worker"}, timeout=15, workers=1)
    with ray_runtime(None, 1, {"DRIVER": str(os.getpid())}):
        assert list(failures_of(study, tmp_path)) == [0, 7]
    assert (calls(tmp_path)[0], calls(tmp_path)[13]) == (1, 2)


@pytest.mark.parametrize("kind", ["factory", "command"])
def test_a_time_limit_is_waited_out_once(tmp_path, kind):
    study = factory_study(tmp_path, {3: "sleep"}, timeout=10, realisations=8)
    if kind == "command":
        script = "echo $1 >> $0/calls; [ $1 = 3 ] && sleep 600; echo hydrostatic = 1 shear = 2"
        study["fine"] = {"command": ["sh", "-c", script, tmp_path, "{{ realisation }}"], "timeout": 10}
    failures = scalebridge.generate(study, tmp_path / "run").cases[0].failures
    assert list(failures) == [3]
    assert "time limit of 10 s" in failures[3]
    assert calls(tmp_path) == Counter(range(8))


@pytest.mark.usefixtures("short_patience")
@pytest.mark.parametrize(("number", "chunk"), [(7, None), (0, None), (0, 1)])
def test_without_a_limit_a_hang_is_told_by_the_pace_of_the_others(tmp_path, number, chunk):
    study = factory_study(tmp_path, {number: "sleep"}, chunk=chunk)
    failures = failures_of(study, tmp_path)
    assert list(failures) == [number]
    assert "hung" in failures[number]
    if number:
        assert list(failures_of(study, tmp_path, retry_failed=True)) == [number]


@pytest.mark.usefixtures("short_patience")
def test_a_simulator_that_is_always_slow_has_not_hung(tmp_path):
    assert not failures_of(factory_study(tmp_path, {0: "slow", 1: "slow"}, realisations=2), tmp_path)


@pytest.mark.usefixtures("short_patience")
def test_a_realisation_whose_program_computes_has_not_hung(tmp_path):
    assert not failures_of(factory_study(tmp_path, {2: "busy"}, realisations=4), tmp_path)


@pytest.mark.usefixtures("short_patience")
def test_nor_may_it_compute_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr(patience, "BUSY_SECONDS", 4.0)
    failures = failures_of(factory_study(tmp_path, {2: "spin"}, realisations=4), tmp_path)
    assert "hung" in failures.pop(2)
    assert not failures


@pytest.mark.usefixtures("short_patience")
def test_no_posterior_is_fitted_to_the_quick_realisations_alone(tmp_path):
    study = factory_study(tmp_path, {5: "sleep", 6: "sleep"})
    with pytest.raises(scalebridge.RunFailed, match=r"2 of 24 .* stopped as hung.*--retry-failed"):
        scalebridge.upscale(study, tmp_path / "run")
    assert not (tmp_path / "run/posterior.json").exists()


@pytest.mark.parametrize("timeout", [None, 2])
def test_a_set_up_that_hangs_is_stopped(tmp_path, monkeypatch, timeout):
    monkeypatch.setattr(patience, "_SHORTEST_SET_UP_SECONDS" if timeout else "SHORTEST_SECONDS", 1.0)
    (tmp_path / "stuck.py").write_text("import time\nmake = lambda: time.sleep(600)")
    fine = {"factory": "stuck:make", "folder": tmp_path, "timeout": timeout}
    with pytest.raises(scalebridge.InputError, match="set-up hung"):
        scalebridge.generate({"fine": fine}, tmp_path / "run")


def test_a_factory_that_the_caller_has_defined_runs_in_the_caller(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(sys.modules["__main__"], "make", lambda: lambda n, rng: seen.append(n) or [1, 2], raising=False)
    study = {"fine": "__main__:make", "realisations": 3, "workers": 0}
    scalebridge.generate(study, tmp_path / "run")
    assert seen == [0, 1, 2]
    with pytest.raises(scalebridge.InputError, match="move it to a module"):
        scalebridge.generate(study, tmp_path / "run", {"fine.timeout": 5})


def test_a_set_up_that_crashes_is_refused(tmp_path):
    (tmp_path / "broken.py").write_text("import ctypes\nmake = lambda: ctypes.string_at(0)")
    with pytest.raises(scalebridge.InputError, match=r"set-up crashed.*signal 11"):
        scalebridge.generate({"fine": {"factory": "broken:make", "folder": tmp_path}}, tmp_path / "run")


def running_program(folder):
    """Its folder, its parent, and it with its children."""
    wait_for((folder / "running").exists, "the program")
    work, parent, *family = (folder / "running").read_text().split()
    return Path(work), psutil.Process(int(parent)), [psutil.Process(int(pid)) for pid in family]


SLOW_ENDINGS = [
    ("caller", "terminal", "SIGHUP"),
    ("caller", "driver", "SIGTERM"),
    ("caller", "driver", "SIGKILL"),
    ("coarse", "driver", "SIGKILL"),
    ("ray", "terminal", "SIGINT"),
    ("ray", "terminal", "SIGHUP"),
    ("coarse factory", "driver", "SIGKILL"),
    ("ray", "driver", "SIGKILL"),
]


@pytest.mark.parametrize(
    ("where", "target", "sent"),
    [
        ("caller", "terminal", "SIGINT"),
        ("coarse", "terminal", "SIGINT"),
        ("factory", "driver", "SIGKILL"),
        ("coarse factory", "driver", "SIGTERM"),
        ("ray", "driver", "SIGTERM"),
        ("ray", "worker", "SIGKILL"),
        *(pytest.param(*each, marks=pytest.mark.slow) for each in SLOW_ENDINGS),
    ],
)
def test_no_program_outlives_its_run(tmp_path, where, target, sent):
    (tmp_path / "program.sh").write_text(PROGRAM_WITH_CHILDREN)
    study = factory_study(tmp_path, {0: "program"} if where == "factory" else {}, workers=int(where == "ray"))
    command = {"command": ["sh", "program.sh", str(tmp_path)]}
    if where.startswith("coarse"):
        # The trial at the prior's mean succeeds, so that the signal comes during the fit.
        script = f"[ $0 = 1.0 ] && echo a = 1 b = 1 || . {tmp_path}/program.sh"
        study["coarse"] = {"command": ["sh", "-c", script, "{{ p }}", str(tmp_path)]}
        if "factory" in where:
            study["coarse"] = {"factory": "fragile:coarse"}
        study |= {"measurements": ["a", "b"], "prior": {"p": {"mean": 1, "std": 1}}}
    elif where != "factory":
        study["fine"] = command
    (tmp_path / "study.yaml").write_text(repr(study).replace("None", "null"))
    (temporary := tmp_path / "temporary").mkdir()
    driver = psutil.Popen(
        [*PROGRAM, "upscale", tmp_path / "study.yaml", "--out", tmp_path / "run"],
        env=os.environ | {"TMPDIR": str(temporary)},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=as_in_a_terminal,
    )
    try:
        work, parent, family = running_program(tmp_path)
        if target == "worker":
            next(each for each in driver.children(True) if "WorkerActor" in " ".join(each.cmdline())).kill()
            wait_for(lambda: not any(map(alive, family)) and not work.exists(), "the worker's program to go", 30)
            driver.terminate()
        else:
            (os.killpg if target == "terminal" else os.kill)(driver.pid, signal.Signals[sent])
        message = driver.communicate(timeout=60)[1]
        assert "Traceback" not in message
        if sent in ("SIGINT", "SIGTERM"):
            assert (driver.returncode, message.splitlines()[-1].partition(":")[0]) == (1, "interrupted")
            assert "SIGTERM" not in message
        wait_for(lambda: not any(map(alive, [parent, *family])), "the program to go", 30)
        wait_for(lambda: not list(temporary.glob("scalebridge-*")), "its folder to go", 30)
        assert "factory" in where or not work.exists()
    finally:
        if driver.poll() is None:
            driver.kill()


@pytest.mark.parametrize("victim", ["$$", "$PPID"])
def test_a_program_that_is_killed_from_outside_is_run_again(tmp_path, victim):
    script = f"[ -e $0/once ] || {{ sleep 600 & echo $! $PWD > $0/once; sleep 1; kill -9 {victim}; wait; }}"
    study = {"fine": {"command": ["sh", "-c", f"{script}; echo hydrostatic = 1 shear = 2", tmp_path]}}
    assert not scalebridge.generate(study, tmp_path / "run", {"workers": 0, "realisations": 2}).cases[0].failures
    child, work = (tmp_path / "once").read_text().split()
    assert not Path(work).exists()
    wait_for(lambda: not [each for each in psutil.process_iter() if each.pid == int(child) and alive(each)], "it", 30)


WITH_A_POOL = """
import multiprocessing
OFFSET = 0.0

def shifted(number):
    return [OFFSET + number, 1]

def make(offset, method=None):
    global OFFSET
    OFFSET = offset
    if method:
        multiprocessing.set_start_method(method)
    pool = multiprocessing.Pool(1)
    return lambda realisation, rng: pool.apply(shifted, (realisation,))
"""


@pytest.mark.parametrize(("method", "offset"), [(None, 12), ("spawn", 0)])
def test_a_factorys_pool_sees_its_set_up_unless_it_chooses_otherwise(tmp_path, method, offset):
    (tmp_path / "pooled.py").write_text(WITH_A_POOL)
    fine = {"factory": "pooled:make", "folder": str(tmp_path), "options": {"offset": 12.0, "method": method}}
    scalebridge.generate({"fine": fine, "realisations": 4, "workers": 0}, tmp_path / "run")
    assert stored(tmp_path / "run", "value")[:, 0].tolist() == [offset + number for number in range(4)]
