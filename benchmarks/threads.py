"""What a second thread gains on one image, beside what this machine gives two solves that have nothing in common.

Also the share of a solve that one thread does alone, which by Amdahl's law bounds the gain from sixteen.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from pathlib import Path

import tifffile
from harness import in_turns, machine, table

import scalebridge
from scalebridge.solvers.kernels.crew import Crew
from scalebridge.solvers.linear.multigrid import cg, cycle

ELECTRODE = Path(__file__).resolve().parents[2] / "shared/data/electrode.tiff"
SOLVES = {
    "Diffusion": partial(scalebridge.permeability, pore=0, axes=[0]),
    "Stokes": partial(scalebridge.stokes, pore=0, axes=[0], voxel="1um"),
    "Stiffness": partial(scalebridge.stiffness, phases={0: "void", 85: (10, 0.3), 170: (100, 0.3)}),
}
shared_seconds = []


def clocked(share, threads_of):
    @wraps(share)
    def run(first, *arguments, **options):
        started, result = time.perf_counter(), share(first, *arguments, **options)
        shared_seconds.append((time.perf_counter() - started) * (threads_of(first, *arguments) > 1))
        return result

    return run


def row(name, image, turns):
    solve = partial(SOLVES[name], image, resolution="off")
    alone = []

    def together():
        shared_seconds.clear()
        started = time.perf_counter()
        solve(threads=2)
        alone.append(time.perf_counter() - started - sum(shared_seconds))

    def apart():
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(lambda _: solve(threads=1), range(2)))

    one, two, pair = in_turns(partial(solve, threads=1), together, apart, turns=turns)
    serial = min(alone) / one
    return [f"{name}, {len(image)}³", one, one / two, 2 * one / pair, f"{serial:.1%}", 1 / (serial + (1 - serial) / 16)]


def main(names):
    print(machine())
    if not ELECTRODE.exists():
        print(f"Skipping: {ELECTRODE} is absent.")
        return
    Crew.share = clocked(Crew.share, lambda crew, count, *_: min(crew.size, count))
    cg.run_team = cycle.run_team = clocked(cg.run_team, lambda size, *_: size)
    whole = tifffile.imread(ELECTRODE)
    crop = whole[78:178, 78:178, 78:178].copy()
    cases = [
        ("Diffusion", crop, 30),
        ("Diffusion", whole, 5),
        ("Stokes", crop, 10),
        ("Stokes", whole, 2),
        ("Stiffness", crop, 3),
    ]
    header = [
        "Electrode",
        "One thread, s",
        "Gain from two",
        "The machine's own",
        "Serial share",
        "Bound on the gain from 16",
    ]
    table(header, (row(*case) for case in cases if case[0].lower() in names))


if __name__ == "__main__":
    main(sys.argv[1:] or ["diffusion", "stokes", "stiffness"])
