"""Stores a little of everything with the installed release, for later releases to be tested against.

    python tests/releases/pin.py CHECKOUT tests/releases/VERSION.tar.xz

CHECKOUT is that release's own, and gives the manual and its examples. An archive is never written again.
"""

import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import scalebridge

LATTICE = {"lattice.bars": 1500, "realisations": 12}
ROD = "examples/rod/study.yaml"
RUNS = {
    "concrete": ("upscale", "concrete", LATTICE | {"inclusions": [5, 10], "realisations": 140}),
    "anisotropic": ("upscale", "concrete-anisotropic", LATTICE),
    "plastic": ("upscale", "concrete-plastic", LATTICE),
    "scanned-lattice": ("upscale", "concrete", LATTICE | {"image": "examples/fibres.tif"}),
    "custom": ("upscale", ROD, {"realisations": 140}),
    "porous": ("upscale", "porous", {"size": 16, "obstacles.count": 16, "realisations": 40}),
    "windows": ("upscale", "porous", {"image": "examples/fibres.tif", "realisations": 12}),
    "generated": ("generate", "porous-paper", {"size": [16, 16], "realisations": 12}),
    "fe2": ("fe2", "fe2-graded", {"macro.elements": [2, 1], "resolution": 12}),
}
COMPARISON = {
    "data": {"size": 16, "realisations": 12, "workers": 0},
    "training": {"model": "direct-k", "epochs": 1},
    "variants": {"small": {}},
}


def store(checkout):
    for name in ("docs", "examples"):
        shutil.copytree(checkout / name, name, ignore=shutil.ignore_patterns("figures"))
    shutil.copy(checkout / "README.md", ".")
    for name, (command, study, overrides) in RUNS.items():
        getattr(scalebridge, command)(study, f"stored/{name}", overrides | {"workers": 0})
    scalebridge.calibrate("examples/cylinders.csv", "stored/table", by="mix", noise=0.01)
    scalebridge.permeability("examples/discs.png", boundary="periodic", out="stored/fields")
    scalebridge.compare(COMPARISON, "stored/comparison")

    fitted = [path.parent for path in Path("stored").glob("*/posterior.json")]
    prediction = scalebridge.predict("examples/discs.png", model="stored/comparison/models/small")
    record = {
        "runs": RUNS,
        "comparison": COMPARISON,
        "draws": {folder.name: scalebridge.load(folder).sample(20, seed=3).to_dict("list") for folder in fitted},
        "prediction": prediction.summary(),
    }
    Path("record.json").write_text(json.dumps(record))


def without_pictures(member):
    """They are most of the bytes, and are drawn again from the rest."""
    drawn = member.name.endswith(("report.html", "figures", "posterior.csv", "__pycache__"))
    return None if drawn else member.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    checkout, archive = (Path(argument).resolve() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive, "x:xz") as tar:
        os.chdir(scratch)
        store(checkout)
        tar.add(".", filter=without_pictures)
