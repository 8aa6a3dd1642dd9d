"""Times one peer on one image, in the peers' own environment: peer.py NAME IMAGE.npy CORES.

Prints seconds (set-up included, imports not), k along axis 0, and the k that the peer itself converges to where its
boundary convention is not ours.
"""

import contextlib
import json
import sys

from harness import best_time, pin

pin(int(sys.argv[3]))

import numpy as np  # noqa: E402


def taufactor(pores):
    import taufactor

    def solve():
        solver = taufactor.Solver(pores.astype(np.uint8), device="cpu")
        solver.solve(verbose=False)
        return float(np.ravel(solver.D_eff)[0])

    return *best_time(solve, 2), None


def porespy(pores):
    from porespy.simulations import tortuosity_fd

    seconds, result = best_time(lambda: tortuosity_fd(pores, axis=0), 2)
    return seconds, 1 / result.formation_factor, 1 / tortuosity_fd(pores, axis=0, ftol=1e-7).formation_factor


def pyamg(pores):
    import pyamg
    from matrices import brownian_k, brownian_system

    def solve(tolerance):
        system = brownian_system(pores)
        pressure = pyamg.ruge_stuben_solver(system.matrix).solve(system.right_side, tol=tolerance, accel="cg")
        return brownian_k(system, pressure)

    exact = solve(1e-10)
    loosest = next(each for each in (1e-2, 1e-3, 1e-4, 1e-5, 1e-6) if abs(solve(each) / exact - 1) < 1e-4)
    return *best_time(lambda: solve(loosest), 2), None


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        outcome = globals()[sys.argv[1]](np.load(sys.argv[2]))
    print(json.dumps(outcome))
