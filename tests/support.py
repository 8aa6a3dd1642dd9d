"""Helpers that the tests share."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
import xarray

ROOT = Path(__file__).parent.parent
RELEASES = sorted((ROOT / "tests/releases").glob("*.tar.xz"))
PROGRAM = [sys.executable, "-m", "scalebridge"]
SMALL = {"lattice.bars": 3000, "inclusions": [5, 10], "realisations": 40, "workers": 0, "budget": 0}


def _require(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def require_module(name):
    _require(find_spec(name), name)


def require_program(name):
    _require(shutil.which(name), name)
    return shutil.which(name)


def require_isolation():
    _require(os.environ.get("SCALEBRIDGE_ISOLATED"), "its own namespaces: run it under tests/isolated")


def reference_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the third-party file {name} is not in ../shared/data")
    return path


def sets(overrides):
    return [part for key, value in overrides.items() for part in ("--set", f"{key}={json.dumps(value)}")]


def run(*arguments, **options):
    return subprocess.run([*PROGRAM, *map(str, arguments)], capture_output=True, text=True, **options)


def run_json(*arguments, **options):
    result = run(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def stored(folder, name="energy"):
    return xarray.open_zarr(Path(folder) / "ensemble.zarr")[name].to_numpy()


def snapshot(folder, pattern="*"):
    """Each file's content and time of last change."""
    files = [path for path in Path(folder).rglob(pattern) if path.is_file() and not path.name.startswith(".")]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files if path.suffix != ".partial"}


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def as_in_a_terminal():
    os.setsid()
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def wait_for(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result
