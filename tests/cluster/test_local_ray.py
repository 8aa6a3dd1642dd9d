"""The private Ray that a study starts on one machine."""

import os
import re
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
from support import (
    PROGRAM,
    SMALL,
    alive,
    as_in_a_terminal,
    require_isolation,
    require_program,
    run,
    sets,
    snapshot,
    stored,
    wait_for,
)
from toys import Toy, expected, fill, solved

import scalebridge
from scalebridge.cluster.runtime import ray_runtime
from scalebridge.ensemble.resources import usable_cores
from scalebridge.pipelines.workers import RunOptions


@pytest.mark.slow
def test_ray_leaves_neither_processes_nor_settings_behind_and_starts_again(tmp_path):
    # It imports joblib, which sets a variable of its own.
    usable_cores()
    environment, children = dict(os.environ), psutil.Process().children(recursive=True)
    for count in (20, 40):
        fill(tmp_path / "run", count, Toy(seconds=0.2, scratch=str(tmp_path)), workers=2)
    assert np.array_equal(stored(tmp_path / "run", "value"), expected(40))
    assert len(solved(tmp_path)) == 80
    assert not any(alive(psutil.Process(int(pid))) for *_, pid in solved(tmp_path) if psutil.pid_exists(int(pid)))
    assert {child for child in psutil.Process().children(recursive=True) if alive(child)} <= set(children)
    assert {**os.environ, "PYTEST_CURRENT_TEST": ""} == {**environment, "PYTEST_CURRENT_TEST": ""}


@pytest.mark.slow
def test_ctrl_c_while_ray_starts_leaves_no_process(monkeypatch, tmp_path):
    def interrupted(*given, **named):
        (raylet,) = (each for each in psutil.Process().children() if each.name() == "raylet")
        wait_for(raylet.children, "Ray's agents")
        started.extend([raylet, *raylet.children()])
        raise KeyboardInterrupt

    started = []
    monkeypatch.setattr("ray._private.worker.connect", interrupted)
    with pytest.raises(KeyboardInterrupt), ray_runtime(None, 1):
        pass
    wait_for(lambda: not any(map(alive, started)), "them to end", 10)
    monkeypatch.undo()
    assert fill(tmp_path, 4, workers=1).solved == 8


@pytest.mark.slow
def test_workers_that_die_or_hang_are_replaced(tmp_path):
    with ray_runtime(None, 2):
        for mishap in ("die", "hang"):
            (scratch := tmp_path / mishap).mkdir()
            fill(scratch / "run", 24, Toy(mishap=mishap, scratch=str(scratch)), workers=2, hang_after=4)
            assert (scratch / "happened").exists()
            assert np.array_equal(stored(scratch / "run", "value"), expected(24))
        fill(tmp_path / "run", 24, Toy(mishap="always die", scratch=str(tmp_path)), workers=2)
    failures = [case.failures for case in scalebridge.status(tmp_path / "run").cases]
    assert failures == [{9: "its interpreter crashed: exit status 1"}, {}]
    assert fill(tmp_path / "run", 24, options=RunOptions(retry_failed=True)).solved == 1
    assert np.array_equal(stored(tmp_path / "run", "value"), expected(24))


def test_a_study_survives_kills_and_equals_the_undisturbed_one(tmp_path):
    study = SMALL | {"realisations": 1500, "chunk": 10, "workers": 2}
    scalebridge.generate("concrete", tmp_path / "calm", study | {"workers": 0, "chunk": 37})
    out = tmp_path / "run"
    arguments = ["generate", "concrete", "--out", str(out), *sets(study)]

    def marks():
        return snapshot(out / "ensemble.zarr/progress/marks/c")

    finished = {}
    for stop in (signal.SIGKILL, signal.SIGINT):
        driver = psutil.Popen(PROGRAM + arguments, stderr=subprocess.PIPE, text=True, preexec_fn=as_in_a_terminal)
        wait_for(lambda: len(marks()) > len(finished) + 3, "some chunks")  # noqa: B023
        family = driver.children(recursive=True)
        if stop == signal.SIGKILL:
            next(each for each in family if "WorkerActor" in " ".join(each.cmdline())).kill()
            driver.kill()
        else:
            os.killpg(driver.pid, stop)
        message = driver.communicate()[1]
        wait_for(lambda: not any(map(alive, family)), "Ray to leave with its driver", 60)  # noqa: B023
        assert finished.items() <= marks().items()
        finished = marks()
    assert driver.returncode == 1
    assert "resumes" in message
    assert "Traceback" not in message
    assert scalebridge.status(out).state == "interrupted"

    assert run(*arguments, "--set", "workers=1").returncode == 0
    assert finished.items() <= marks().items()
    assert np.array_equal(stored(out), stored(tmp_path / "calm"))


def test_ray_binds_and_calls_loopback_only_even_when_imported_first(tmp_path):
    """On a host with a default route, in a namespace where that route leads nowhere."""
    require_isolation()
    network = (
        "ip link set lo up && ip link add v0 type veth peer name v1 && ip link set v0 up && ip link set v1 up && "
        'ip address add 10.77.0.2/24 dev v0 && ip route add default via 10.77.0.1 && exec "$@"'
    )
    trace = [
        require_program("strace"),
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "bind,connect,sendto",
        "-o",
        tmp_path / "calls",
    ]
    code = f"import ray, toys; toys.fill({str(tmp_path / 'run')!r}, 8, toys.Toy(seconds=2), workers=1)"
    subprocess.run(["unshare", "--net", "sh", "-c", network, "sh", *trace, sys.executable, "-c", code], check=True)
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', (tmp_path / "calls").read_text()))
    assert "127.0.0.1" in {address.removeprefix("::ffff:") for address in addresses}
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
