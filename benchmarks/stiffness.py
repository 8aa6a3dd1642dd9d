"""The elastic solver against FANS: one thread, periodic, six loads, set-up included."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import tifffile
from harness import machine, table
from scipy import ndimage

import scalebridge
from scalebridge.solvers.materials.elasticity import VOIGT_TO_MANDEL
from scalebridge.solvers.materials.isotropic import Isotropic

HERE = Path(__file__).resolve().parent
ELECTRODE = HERE.parent.parent / "shared/data/electrode.tiff"
FANS = os.environ.get("FANS", HERE.parent / ".peers-conda/bin/FANS")
# FANS orders 11, 22, 33, 12, 13, 23, and its first axis is our last.
FROM_FANS = [2, 1, 0, 3, 4, 5]
RESIDUALS = (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5)


def fans(labels, moduli, residual, loads=range(6)):
    """Its seconds on the processor, and these columns of the stiffness."""
    phases = [Isotropic.of(modulus, 0.3) for modulus in moduli]
    with tempfile.TemporaryDirectory() as folder:
        with h5py.File(f"{folder}/in.h5", "w") as file:
            file["ms"] = labels
        settings = {
            "microstructure": {"filepath": f"{folder}/in.h5", "datasetname": "/ms", "L": labels.shape[::-1]},
            "problem_type": "mechanical",
            "matmodel": "LinearElasticIsotropic",
            "material_properties": {"bulk_modulus": [p.K for p in phases], "shear_modulus": [p.G for p in phases]},
            "method": "cg",
            "error_parameters": {"measure": "L2", "type": "relative", "tolerance": residual},
            "n_it": 5000,
            "macroscale_loading": [[np.eye(6)[FROM_FANS[load]].tolist()] for load in loads],
            "results": ["stress_average"],
        }
        Path(folder, "in.json").write_text(json.dumps(settings))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([FANS, "in.json", "out.h5"], cwd=folder, capture_output=True, check=True)
        seconds, found = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, {}
        with h5py.File(f"{folder}/out.h5") as file:
            file.visititems(lambda name, item: found.update({name: item[()]}) if "stress_average" in name else None)
    columns = np.array([np.ravel(found[name])[FROM_FANS] for name in sorted(found)]).T
    return seconds, columns / VOIGT_TO_MANDEL[:, list(loads)]


def ours(labels, moduli, **options):
    phases = {label: (modulus, 0.3) for label, modulus in enumerate(moduli)}
    return scalebridge.stiffness(
        labels, phases, **{"boundary": "periodic", "threads": 1, "resolution": "off"} | options
    )


def against_fans(name, labels, moduli):
    """FANS gets the loosest residual at which its first load is as right as our tolerance demands."""
    exact, times = ours(labels, moduli, tolerance=1e-6).stiffness, []

    def error(columns):
        return np.abs(columns - exact[:, : columns.shape[1]]).max() / exact.max()

    for _ in range(2):
        started = time.process_time()
        result = ours(labels, moduli)
        times.append(time.process_time() - started)
    residual = next(each for each in RESIDUALS if error(fans(labels, moduli, each, [0])[1]) <= 1e-4)
    seconds, columns = fans(labels, moduli, residual)
    return [name, min(times), error(result.stiffness), seconds, error(columns), residual, seconds / min(times)]


def growth(images):
    rows = []
    for name, (labels, moduli) in images.items():
        ours(*next(iter(images.values())), tolerance=0.1)
        seconds = []
        for threads in (1, None):
            started = time.perf_counter()
            result = ours(labels, moduli, boundary="mixed", threads=threads)
            seconds.append(time.perf_counter() - started)
        tracemalloc.start()
        ours(labels, moduli, tolerance=0.1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append(
            [name, result.iterations, 1e6 * seconds[0] / labels.size, peak / labels.size, seconds[0] / seconds[1]]
        )
    table(["Mixed boundary", "Iterations", "µs a voxel", "Peak bytes a voxel", "Gain from all cores"], rows)


def main(parts):
    print(machine())
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(100,) * 3), 3, mode="wrap")
    rock = (field > np.quantile(field, 0.2)).astype(np.uint8)
    images = {"rock with 20 % pores": (rock, [0, 1])}
    images["fibre mat, 96³"] = (tifffile.imread(HERE.parent / "examples/fibres.tif") == 0).astype(np.uint8), [0, 1]
    sizes = dict(images)
    ours(rock, [0, 1], tolerance=0.1)
    if ELECTRODE.exists():
        whole = tifffile.imread(ELECTRODE) // 85
        crop, corner = whole[78:178, 78:178, 78:178].copy(), whole[:100, 156:, :100].copy()
        images |= {
            "electrode, voids": (crop, [0, 10, 100]),
            "another crop, voids": (corner, [0, 10, 100]),
            "electrode, no voids, 1:10:100": (crop, [1, 10, 100]),
            "electrode, no voids, 1:2:3": (crop, [1, 2, 3]),
        }
        sizes = {"electrode 100³": (crop, [0, 10, 100]), "the same, no voids": (crop, [1, 2, 3])}
        sizes["electrode 256³"] = whole, [0, 10, 100]
    else:
        print(f"Skipping the electrode: {ELECTRODE} is absent.")
    if "fans" in parts:
        header = ["100³", "Ours, s", "Error", "FANS, s", "Error", "Its residual", "FANS over ours"]
        table(header, (against_fans(name, *image) for name, image in images.items()))
    if "growth" in parts:
        growth(sizes)


if __name__ == "__main__":
    main(sys.argv[1:] or ["fans", "growth"])
