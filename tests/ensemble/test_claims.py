"""One driver a folder, whatever the file system's locks are worth."""

import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from scalebridge.ensemble import lease
from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.folder import DRIVER_FILE
from scalebridge.ensemble.locations import open_folder

TERM = 1.5
# Watching ends at the first heartbeat, so a long term costs nothing where the driver lives.
LONG_TERM = 20
# What flock does on Lustre without its flock option, on NFS without a lock daemon, and where each node locks alone.
FLOCKS = {
    "missing": "raise OSError(errno.ENOSYS, 'Function not implemented')",
    "no daemon": "raise OSError(errno.ENOLCK, 'No locks available')",
    "one node": "pass",
}
DRIVER = """
import errno, fcntl, socket, sys
from scalebridge.ensemble import lease
from scalebridge.ensemble.locations import open_folder
def flock(*arguments):
    {flock}
fcntl.flock, socket.gethostname, lease.TERM_SECONDS = flock, lambda: "other-node", {term}
folder = open_folder(sys.argv[1])
with folder.claim():
    print("claimed", flush=True)
    input()
    folder.write("summary.json", b"first")
"""


@pytest.fixture(params=FLOCKS)
def first_driver(request, tmp_path, monkeypatch):
    source = DRIVER.format(flock=FLOCKS[request.param], term=TERM)
    scope = {}
    exec(source[: source.index("fcntl.flock,")], scope)
    monkeypatch.setattr("fcntl.flock", scope["flock"])
    monkeypatch.setattr(lease, "TERM_SECONDS", TERM)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", source, tmp_path], text=True, **pipes) as driver:
        assert driver.stdout.readline() == "claimed\n", driver.stderr.read()
        yield driver
        driver.kill()


def test_a_live_driver_keeps_its_folder_and_of_a_killed_ones_successors_one_gets_it(
    first_driver, tmp_path, monkeypatch
):
    folder = open_folder(tmp_path)
    monkeypatch.setattr(lease, "TERM_SECONDS", LONG_TERM)
    assert folder.is_claimed()
    with pytest.raises(RefusedError, match=r"another driver \(process \d+ on other-node\)"), folder.claim():
        pass
    first_driver.kill()
    first_driver.wait()
    monkeypatch.setattr(lease, "TERM_SECONDS", TERM)
    assert not folder.is_claimed()
    with ExitStack() as claims, ThreadPoolExecutor(6) as threads:
        # Where each node locks alone, threads cannot stand for nodes: they share a host's name.
        count = 1 if first_driver.args[2].count("    pass") else 6
        attempts = [threads.submit(claims.enter_context, folder.claim()) for _ in range(count)]
        refused = [attempt.exception() for attempt in attempts if attempt.exception()]
    assert [type(error) for error in refused] == [RefusedError] * (count - 1)
    assert not folder.is_claimed()


@pytest.mark.parametrize("first_driver", ["missing"], indirect=True)
def test_a_driver_that_slept_through_its_term_leaves_its_successor_alone(first_driver, tmp_path, monkeypatch):
    folder = open_folder(tmp_path)
    first_driver.send_signal(signal.SIGSTOP)
    with folder.claim() as name:
        folder.write("summary.json", b"second")
        first_driver.send_signal(signal.SIGCONT)
        assert "another driver has taken it over" in first_driver.communicate("\n")[1]
        assert (folder.read("summary.json"), folder.read(DRIVER_FILE)) == (b"second", name.encode())
        monkeypatch.setattr(lease, "TERM_SECONDS", LONG_TERM)
        assert folder.is_claimed()


def test_with_working_locks_a_killed_driver_on_this_host_costs_no_wait(tmp_path, monkeypatch):
    source = "import os, sys\nfrom scalebridge.ensemble.locations import open_folder\n"
    subprocess.run([sys.executable, "-c", source + "with open_folder(sys.argv[1]).claim(): os._exit(0)", tmp_path])
    monkeypatch.setattr(lease, "TERM_SECONDS", 1e6)
    folder = open_folder(tmp_path)
    killed = folder.read(DRIVER_FILE)
    assert killed
    assert not folder.is_claimed()
    with folder.claim():
        assert folder.read(DRIVER_FILE) != killed


def test_a_driver_whose_folder_was_removed_leaves_the_new_one_alone(tmp_path):
    folder = open_folder(tmp_path / "run")
    with ExitStack() as first:
        first.enter_context(folder.claim())
        shutil.rmtree(tmp_path / "run")
        with folder.claim() as name:
            first.close()
            assert folder.read(DRIVER_FILE) == name.encode()
