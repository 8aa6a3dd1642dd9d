"""Diffusion through large scans, as a user runs it: size.py [EDGE ...]. A solve that would not fit is refused."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from harness import PROGRAM, machine, table

ELECTRODE = Path(__file__).resolve().parents[2] / "shared/data/electrode.tiff"


def main(edges):
    print(machine())
    if not ELECTRODE.exists():
        print(f"Skipping: {ELECTRODE} is absent.")
        return
    electrode = tifffile.imread(ELECTRODE)
    mirrored = np.r_[:256, 255:-1:-1]

    def rows():
        # The peak is of the largest child so far.
        for edge in sorted(edges):
            with tempfile.TemporaryDirectory() as scratch:
                places = mirrored[np.arange(edge) % len(mirrored)]
                planes = (electrode[plane][np.ix_(places, places)] for plane in places)
                tifffile.imwrite(path := f"{scratch}/scan.tif", planes, shape=(edge,) * 3, dtype="uint8", bigtiff=True)
                started = time.perf_counter()
                subprocess.run([*PROGRAM, "permeability", path, "--pore", "0"], check=True, stdout=sys.stderr)
                seconds, peak = (
                    time.perf_counter() - started,
                    1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss,
                )
            yield [f"{edge}³", seconds, peak / 1e9, peak / edge**3]

    table(
        ["Electrode, mirrored", "Three axes and their resolution, s", "Peak of the process, GB", "Bytes a voxel"],
        rows(),
    )


if __name__ == "__main__":
    main([int(each) for each in sys.argv[1:]] or [256, 512])
