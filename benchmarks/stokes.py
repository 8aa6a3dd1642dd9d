"""The Stokes solver against lbmpy: one thread, periodic, one axis to 0.1 %, our set-up included and lbmpy's not."""

import json
import os
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import tifffile
from harness import best_time, machine, table
from scipy import ndimage

import scalebridge
from scalebridge.pipelines.kinds import compose, load_study

HERE = Path(__file__).resolve().parent
ELECTRODE = HERE.parent.parent / "shared/data/electrode.tiff"
PEERS = os.environ.get("PEERS", HERE.parent / ".peers/bin/python")


def ours(pores, **options):
    return scalebridge.stokes(
        pores, **{"voxel": "1m", "boundary": "periodic", "axes": [0], "threads": 1, "resolution": "off"} | options
    )


def against_lbmpy(name, pores, relaxation_times):
    """lbmpy first finds its best settings. Then the two are timed in turns, and each counts with its fastest."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/pores.npy", pores)
        command = [PEERS, HERE / "lattice_boltzmann.py", f"{folder}/pores.npy", *map(str, relaxation_times)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
            (steps, tau, limit), own, theirs = json.loads(peer.stdout.readline()), [], []
            for _ in range(5):
                seconds, result = best_time(lambda: ours(pores), 1)
                print(file=peer.stdin, flush=True)
                own.append(seconds)
                theirs.append(steps * float(peer.stdout.readline()))
    k, error = float(result.k[0, 0]), abs(result.k[0, 0] / ours(pores, tolerance=1e-6).k[0, 0] - 1)
    return [name, k, min(own), float(error), limit, tau, steps, min(theirs), min(theirs) / min(own)]


def growth(name, pores):
    seconds = [best_time(lambda t=threads: ours(pores, boundary="sealed", threads=t))[0] for threads in (1, None)]
    peaks = []
    for boundary in ("sealed", "periodic"):
        tracemalloc.start()
        ours(pores, boundary=boundary, axes=None, tolerance=0.1, threads=None)
        peaks.append(tracemalloc.get_traced_memory()[1] / pores.size)
        tracemalloc.stop()
    return [name, 1e9 * seconds[0] / pores.size, seconds[0] / seconds[1], *peaks]


def main(parts):
    print(machine())
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(100,) * 3), 3, mode="wrap")
    fibres = compose(load_study("porous", {"fibres.radii": 0.03, "size": 100, "porosity": 0.9})).microstructure
    # Each with the best relaxation times that a wider search found.
    images = {
        "rock, 15 % pore": (field < np.quantile(field, 0.15), (0.56,)),
        "fibres, 90 % pore": (fibres.draw(0, 0).voxels().labels > 0, (4.6, 4.9)),
    }
    ours(images["rock, 15 % pore"][0])
    sizes = {}
    if ELECTRODE.exists():
        whole = tifffile.imread(ELECTRODE) == 0
        crop, corner = whole[78:178, 78:178, 78:178].copy(), whole[:100, 156:, :100].copy()
        images = {"electrode": (crop, (0.75,)), "another crop": (corner, (0.75,))} | images
        sizes = {"100³": crop, "256³": whole}
    else:
        print(f"Skipping the electrode: {ELECTRODE} is absent.")
    if "lbmpy" in parts:
        header = ["100³", "k, voxels²", "Ours, s", "Error", "lbmpy's k", "τ", "Steps", "lbmpy, s", "lbmpy over ours"]
        table(header, (against_lbmpy(name, *image) for name, image in images.items()))
    if "growth" in parts:
        header = ["Electrode", "ns a voxel", "Gain from all cores", "Peak bytes a voxel", "For the periodic tensor"]
        table(header, (growth(*each) for each in sizes.items()))


if __name__ == "__main__":
    main(sys.argv[1:] or ["lbmpy", "growth"])
