"""What a user waits for: processes.py [headline] [interfaces [WORD…]]. It starts a cluster, under tests/isolated.

With words, only the features whose command has one of them are timed.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from harness import PROGRAM, best_time, machine, table, watch
from scipy.ndimage import gaussian_filter

ROOT = Path(__file__).resolve().parent.parent
CORES = len(os.sched_getaffinity(0))
TABLE = f"calibrate {ROOT}/examples/cylinders.csv --by mix"
# For each feature a small and a large input. No kernel was tuned on these.
FEATURES = [
    ("upscale concrete --set lattice.bars=", "8000 --set realisations=200", "150000 --set inclusions=20"),
    ("upscale concrete-anisotropic --set lattice.bars=", "8000 --set realisations=200", "58749"),
    ("upscale concrete-plastic --set lattice.bars=", "2000 --set realisations=40", "12000"),
    ("upscale concrete-mix --set size=", "24 --set realisations=40", "56 --set realisations=60"),
    ("upscale porous --set size=", "48 --set realisations=200", "[40,40,40] --set fields=false"),
    ("upscale porous --set physics=stokes --set size=", "48 --set realisations=100", "128"),
    ("fe2 fe2-graded --set resolution=", "16", "96"),
    ("characterise --voxel 2um --solid 9GPa,0.3 ", "{inputs}/40.tif", "{inputs}/100.tif"),
    ("permeability ", "{inputs}/40.tif", "{inputs}/200.tif"),
    ("stokes --voxel 2um ", "{inputs}/40.tif", "{inputs}/200.tif"),
    ("stiffness --solid 9GPa,0.3 ", "{inputs}/40.tif", "{inputs}/100.tif"),
    ("calibrate ", "{inputs}/6.csv", "{inputs}/5000.csv"),
]
LIBRARIES = "chaospy, matplotlib.figure, pydantic, typer"
PARTS = ["headline", "interfaces"]
WITH_WORKERS = ("upscale", "fe2", "characterise")


def write_inputs(folder):
    rng = np.random.default_rng(1)
    for edge in (40, 100, 200):
        field = gaussian_filter(rng.standard_normal((edge,) * 3), 2.5)
        tifffile.imwrite(f"{folder}/{edge}.tif", 255 * (field < np.quantile(field, 0.35)).astype(np.uint8))
    for count in (6, 5000):
        rows = np.column_stack([30 * rng.weibull(12, count), rng.normal(0.2, 0.01, count)])
        np.savetxt(f"{folder}/{count}.csv", rows, "%.5g", ",", header="E [GPa],nu", comments="")


def into(scratch, command):
    """Its arguments. A single image gets no report, and anything else a new folder."""
    writes = command.startswith((*WITH_WORKERS, "calibrate"))
    return [*command.format(inputs=scratch).split(), *(["--out", tempfile.mkdtemp(dir=scratch)] if writes else [])]


def solving(arguments):
    return json.loads(Path(arguments[-1], "summary.json").read_text())["run"]["solve_seconds"]


def headline(scratch):
    """Solves that share the cores with other work take longer, and so flatter the ratio. Hence a second one."""
    for study in ("concrete", "porous"):
        runs, alone = [], []
        for _ in range(3):
            arguments, serial = into(scratch, f"upscale {study}"), into(scratch, f"upscale {study} --set workers=0")
            runs.append((*watch(*arguments), solving(arguments)))
            watch(*serial)
            alone.append(solving(serial))
        seconds, driver, worker, solves = min(runs)
        again = min(watch(*arguments)[0] for _ in range(3))
        yield [
            study,
            seconds,
            solves,
            CORES * seconds / solves,
            CORES * seconds / min(alone),
            again,
            driver,
            worker or "–",
        ]


def in_this_interpreter(arguments):
    """A later call in a notebook: the same function, with its libraries loaded."""
    from scalebridge.cli.main import app

    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        return best_time(lambda: app(arguments, standalone_mode=False), 1)[0]


def interfaces(scratch, words):
    sys.path.insert(0, str(ROOT / "tests"))
    from hosts import Cluster
    from platformdirs import user_cache_dir

    rows = {start + end: [] for start, *ends in FEATURES for end in ends if not words or words & set(start.split())}
    small = {start + end for start, end, _ in FEATURES}
    for command, row in rows.items():
        cold = (
            watch(*into(scratch, command), NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=scratch))[0]
            if command in small
            else "–"
        )
        if command in small:
            in_this_interpreter(into(scratch, command))
        row += [cold, watch(*into(scratch, command))[0], in_this_interpreter(into(scratch, command))]
        workers = f" --workers {CORES}" if command.startswith("characterise") else f" --set workers={CORES}"
        row.append(watch(*into(scratch, command + workers))[0] if command.startswith(WITH_WORKERS) else "–")
    # The cluster moves the home folder.
    os.environ.setdefault("NUMBA_CACHE_DIR", user_cache_dir("scalebridge"))
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    cluster = Cluster(Path(scratch))
    for number in range(CORES):
        cluster.add_node(f"node{number}")
    for command, row in rows.items():
        joined = f"{command} --address {cluster.address}"
        row.append(watch(*into(scratch, joined))[0] if command.startswith(WITH_WORKERS) else "–")
        yield [f"`{command.replace('{inputs}/', '').replace('--set ', '')}`", *row]


def main(parts):
    print(machine())
    subprocess.run([*PROGRAM, "precompile"], check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(scratch)
        if "headline" in parts:
            header = [
                "`upscale`",
                "Seconds",
                "Solving, s",
                "Ratio",
                "To undisturbed solves",
                "Repeated, s",
                "Driver, MB",
                "Worker, MB",
            ]
            table(header, headline(scratch))
            short = {
                "calibrate cylinders.csv --by mix": TABLE,
                "permeability fibres.tif": f"permeability {ROOT}/examples/fibres.tif",
                "--help": "--help",
            }
            table(
                ["Command", "Seconds"],
                ([name, min(watch(*into(scratch, own))[0] for _ in range(5))] for name, own in short.items()),
            )
            imports = partial(subprocess.run, [sys.executable, "-c", f"import {LIBRARIES}"], check=True)
            print(f"Importing {LIBRARIES} alone takes {best_time(imports, 5)[0]:.2f} s.")
        if "interfaces" in parts and not os.environ.get("SCALEBRIDGE_ISOLATED"):
            print("Skipping the interfaces: their cluster needs the namespaces of tests/isolated.")
        elif "interfaces" in parts:
            table(
                ["Seconds", "Cold", "Command", "Python", "Workers set", "Cluster"],
                interfaces(scratch, set(parts) - set(PARTS)),
            )


if __name__ == "__main__":
    main(sys.argv[1:] or PARTS)
