import os
import subprocess
import sys
from importlib import resources
from pathlib import Path

CODE = """
import sys
import numpy as np
from scalebridge.geometry.connectivity import clusters
print(clusters(np.array([[0, 2]], sys.argv[1]), 3).tolist(), sum(clusters.stats.cache_hits.values()))
"""


def start(kind, **environment):
    variables = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | environment
    return subprocess.Popen([sys.executable, "-c", CODE, kind], stdout=subprocess.PIPE, text=True, env=variables)


def test_processes_that_start_together_fill_one_cache_outside_the_package(tmp_path):
    kinds, package = ["int32", "int64", "int16"], Path(str(resources.files("scalebridge.geometry")))
    before = set(package.rglob("*.nb?"))
    for hits in (0, 1):
        processes = [start(kind, XDG_CACHE_HOME=str(tmp_path), HOME=str(tmp_path)) for kind in kinds]
        assert [each.communicate()[0] for each in processes] == [f"[0, 1, 0] {hits}\n"] * 3
    assert set(package.rglob("*.nb?")) == before


def test_kernels_run_where_no_cache_can_be_written():
    nowhere = start("int32", XDG_CACHE_HOME="/dev/null/cache", NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator")
    assert nowhere.communicate()[0] == "[0, 1, 0] 0\n"
