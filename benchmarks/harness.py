"""What the benchmarks share."""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import psutil

PROGRAM = [sys.executable, "-m", "scalebridge"]


def pin(cores):
    """Confine this process and its children to `cores` cores. Call it before importing NumPy."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"):
        os.environ[name] = str(cores)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])


def best_time(work, repeats=3):
    """The shortest of several runs in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def in_turns(*works, turns=8):
    """The shortest time of each. They alternate, so that a busy spell of the host falls on all."""
    return [
        min(times) for times in zip(*([best_time(work, 1)[0] for work in works] for _ in range(turns)), strict=True)
    ]


def watch(*arguments, **environment):
    """Run the program. Gives its seconds, and the peak resident MB of the driver and of its largest worker."""
    started = time.perf_counter()
    child = subprocess.Popen(
        [*PROGRAM, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | environment,
    )
    process = psutil.Process(child.pid)
    driver = worker = 0
    while True:
        try:
            child.wait(0.2)
            break
        except subprocess.TimeoutExpired:
            driver = max(driver, _peak(process))
            worker = max([worker, *(_peak(each) for each in process.children(recursive=True) if _is_worker(each))])
    if child.returncode:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - started, driver, worker


def _is_worker(process):
    try:
        return process.name().startswith("ray::")
    except psutil.Error:
        return False


def _peak(process):
    try:
        return process.memory_info().rss / 1e6
    except psutil.Error:
        return 0


def discs(edge, count):
    """Larger images have more discs of the same size in pixels, which is what the network has learned."""
    # Not before `pin`.
    import numpy as np

    from scalebridge.geometry.shapes import Obstacles

    rng, scale = np.random.default_rng(0), 64 / edge
    drawn = [Obstacles.random(rng, round(9 / scale**2), (0.06 * scale, 0.14 * scale), (1, 1)) for _ in range(count)]
    return np.array([each.pores((edge, edge)) for each in drawn])


def machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.split(": ")[1] for line in lines if line.startswith("model name")), platform.processor())
    return f"{name}, {psutil.cpu_count()} cores, Python {platform.python_version()}"


def table(header, rows):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(f'{cell:.3g}' if isinstance(cell, float) else str(cell) for cell in row)} |", flush=True)
