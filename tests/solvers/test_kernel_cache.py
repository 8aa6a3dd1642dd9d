import itertools
import os
import subprocess
import sys
from importlib import resources
from pathlib import Path

from scalebridge.solvers.kernels import compiled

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


DAMAGE = {
    "emptied": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "with a block of zeros": lambda data: data[: len(data) // 8].ljust(len(data) // 2, b"\0") + data[len(data) // 2 :],
}


def test_a_damaged_cache_repairs_itself(tmp_path, monkeypatch):
    def doubled(value):
        return 2 * value

    def hits(*values):
        """Of a new dispatcher, which knows only what is on disk."""
        fresh = compiled.kernel(doubled)
        assert [fresh(value) for value in values] == [2 * value for value in values]
        return sum(fresh.stats.cache_hits.values())

    monkeypatch.setattr(compiled, "_cache_folder", lambda: tmp_path)
    assert (hits(3, 0.25), hits(3, 0.25)) == (0, 2)
    for pattern, damage in itertools.product(["*.nbi", "*.nbc", "*.nb?"], DAMAGE.values()):
        for path in tmp_path.rglob(pattern):
            path.write_bytes(damage(path.read_bytes()))
        assert (hits(0.25, 3), hits(3, 0.25)) == (0, 2)

    first, second = tmp_path.rglob("*.nbc")
    first.write_bytes(second.read_bytes())
    assert (hits(3, 0.25), hits(3, 0.25)) == (1, 2)
