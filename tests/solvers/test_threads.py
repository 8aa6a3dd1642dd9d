"""Teams and crews: what they share, and how they end."""

import subprocess
import sys
import threading

import numpy as np
import pytest

from scalebridge.solvers.kernels.crew import Crew
from scalebridge.solvers.kernels.team import barrier, run_team

INTERRUPTED_AGAIN_AND_AGAIN = """
import os, signal, threading, time
import numpy as np, scalebridge
from scipy.ndimage import gaussian_filter

signal.signal(signal.SIGINT, signal.default_int_handler)
rng = np.random.default_rng(0)
pores = gaussian_filter(rng.standard_normal((90, 91, 89)), 2) > 0
solve = lambda threads: scalebridge.permeability(pores, axes=[0], threads=threads, resolution="off").k[0, 0]
k, started = (solve(1), solve(2)), time.perf_counter()
solve(1)
for turn, delay in enumerate(rng.uniform(0.02, 0.3, 80) * (time.perf_counter() - started)):
    timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
    try:
        timer.start()
        solve(1 + turn % 2)
        time.sleep(2)
    except KeyboardInterrupt:
        print("interrupted")
    timer.join()
assert (solve(1), solve(2)) == k
assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
"""


@pytest.mark.parametrize("threads", [2, 3, 7])
def test_a_crew_concatenates_as_numpy_does(threads):
    parts = [np.random.default_rng(rows).integers(0, 99, (rows, 2)) for rows in (0, 70_001, 3, 0, 20_000, 1)]
    with Crew(threads) as crew:
        assert np.array_equal(crew.concatenate(parts), np.concatenate(parts))


@pytest.mark.parametrize(("failing", "error"), [(0, KeyboardInterrupt), (0, MemoryError), (2, MemoryError)])
def test_nobody_waits_for_a_member_that_has_failed(failing, error):
    ended = threading.Semaphore(0)

    def work(team, rank):
        if rank == failing:
            raise error
        try:
            barrier(team)
        finally:
            ended.release()

    with pytest.raises(error):
        run_team(3, work, interruptible=False)
    assert all(ended.acquire(timeout=60) for _ in range(2))


def test_ctrl_c_during_a_solve_is_a_keyboard_interrupt():
    command = [sys.executable, "-c", INTERRUPTED_AGAIN_AND_AGAIN]
    # Python drops one that comes during a finaliser.
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.count("interrupted") >= 70
