"""This checkout against a released commit, in turns, through the names that both manuals show: released.py [COMMIT]."""

import inspect
import json
import os
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

from harness import PROGRAM, best_time, machine, table

ROOT = Path(__file__).resolve().parent.parent
ELECTRODE = ROOT.parent / "shared/data/electrode.tiff"
RELEASED = "cfda458"
ROUNDS = 3
COMMANDS = {
    "upscale concrete": "upscale concrete --out {}",
    "upscale porous": "upscale porous --out {}",
    "calibrate, 15 specimens": f"calibrate {ROOT}/examples/cylinders.csv --by mix --out {{}}",
    "permeability, 96³": f"permeability {ROOT}/examples/fibres.tif",
    "--help": "--help",
}


def in_process():
    """Whichever Scalebridge is first on the path."""
    import numpy as np
    import tifffile

    import scalebridge
    from scalebridge.solvers.porous.geometry import Obstacles

    def solving(study, **settings):
        with tempfile.TemporaryDirectory() as out:
            run = scalebridge.upscale(study, out, settings | {"workers": 0}, progress=False).run
        return 1e3 * run.solve_seconds / run.solved

    images = {"96³ fibres": tifffile.imread(ROOT / "examples/fibres.tif") > 0}
    images["1000² discs"] = Obstacles.random(np.random.default_rng(0), 9, (0.06, 0.14), (1, 1)).pores((1000, 1000))
    if ELECTRODE.exists():
        images["256³ electrode"] = tifffile.imread(ELECTRODE) == 0
    alone = {"resolution": "off"} if "resolution" in inspect.signature(scalebridge.permeability).parameters else {}
    figures = {
        f"{name}, one axis, s": best_time(lambda pores=pores: scalebridge.permeability(pores, axes=[0], **alone), 5)[0]
        for name, pores in images.items()
    }
    tracemalloc.start()
    scalebridge.permeability(images["96³ fibres"], boundary="periodic")
    figures["96³ periodic, peak bytes a voxel"] = tracemalloc.get_traced_memory()[1] / 96**3
    tracemalloc.stop()
    figures["Lattice, ms a realisation"] = solving("concrete", inclusions=25, realisations=512)
    figures["Plastic lattice, ms a realisation"] = solving("concrete-plastic", realisations=16)
    figures["64² cell, ms a realisation"] = solving("porous", realisations=2000, boundary="sealed", fields=False)
    print(json.dumps(figures))


def measured(environment):
    def run(*command):
        return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout

    figures = json.loads(run(sys.executable, __file__, "--in-process"))
    for name, command in COMMANDS.items():
        with tempfile.TemporaryDirectory() as out:
            figures[f"`{name}`, s"] = best_time(lambda: run(*PROGRAM, *command.format(out).split()), 1)[0]  # noqa: B023
    return figures


def main(commit):
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        archive = subprocess.run(["git", "-C", ROOT, "archive", commit], check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
        package = Path(scratch, "interface").rename(Path(scratch, "scalebridge"))
        for folder in [each.parent for each in Path(scratch).glob("*/__init__.py") if each.parent != package]:
            folder.rename(package / folder.name)
        # The first round also compiles, and the fastest counts.
        rounds = [(measured(os.environ | {"PYTHONPATH": scratch}), measured(os.environ)) for _ in range(ROUNDS)]
    best = [{name: min(each[name] for each in own) for name in own[0]} for own in zip(*rounds, strict=True)]
    table(
        ["", commit, "This checkout", "Ratio"],
        [[name, then, best[1][name], best[1][name] / then] for name, then in best[0].items()],
    )


if __name__ == "__main__":
    in_process() if sys.argv[1:] == ["--in-process"] else main(sys.argv[1] if sys.argv[1:] else RELEASED)
