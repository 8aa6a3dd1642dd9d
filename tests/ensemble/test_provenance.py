import os
import shutil
import subprocess
import sys
from importlib import resources

from scalebridge.ensemble.provenance import build


def test_the_build_tells_apart_all_that_workers_run_and_nothing_else(tmp_path):
    package = tmp_path / "scalebridge"
    shutil.copytree(str(resources.files("scalebridge")), package, ignore=shutil.ignore_patterns("__pycache__"))
    code = """
import pathlib, sys
from scalebridge.ensemble.provenance import build
for name in sys.argv[1:]:
    path = pathlib.Path("scalebridge", name)
    path.parent.mkdir(exist_ok=True)
    with path.open("ab") as file:
        file.write(b"\\n")
    print(build.__wrapped__())
"""
    idle = ["solvers/._errors.py", "solvers/.ipynb_checkpoints/errors.py", "solvers/__pycache__/kernel.nbi"]
    run = ["readers/errors.py", "surrogates/errors.py", "formats.py", "solvers/errors.py"]
    run += [f"surrogates/networks/shipped/model.{suffix}" for suffix in ("json", "safetensors")]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    builds = subprocess.check_output([sys.executable, "-c", code, *idle, *run], cwd=tmp_path, env=environment).split()
    assert builds[: len(idle)] == [build().encode()] * len(idle)
    assert len(set(builds)) == 1 + len(run)
