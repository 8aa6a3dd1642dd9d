import ast
import subprocess
import sys
from importlib.util import find_spec

import pytest
from support import ROOT

BASE = {"solvers", "surrogates", "ensemble", "configs", "readers"}
MAY_IMPORT = {name: set() for name in BASE} | {"cluster": {"ensemble", "surrogates"}, "pipelines": BASE | {"cluster"}}


def imports(path):
    tree = ast.parse(path.read_text())
    body = [node for node in tree.body if not (isinstance(node, ast.If) and "__main__" in ast.dump(node.test))]
    for node in (inner for outer in body for inner in ast.walk(outer)):
        if isinstance(node, ast.ImportFrom):
            yield node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("folder", sorted(MAY_IMPORT))
def test_a_layer_imports_only_those_below_it(folder):
    for path in (ROOT / folder).rglob("*.py"):
        names = [[*name.split("."), ""] for name in imports(path)]
        assert {name[1] for name in names if name[0] == "scalebridge"} <= MAY_IMPORT[folder] | {folder}, path
        assert folder == "cluster" or "ray" not in {name[0] for name in names}, path


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("scalebridge.cli.main", "numpy pydantic ray torch"),
        ("scalebridge.pipelines.upscale", "ray torch petsc4py mpi4py TransportMaps chaospy matplotlib"),
    ],
)
def test_heavy_libraries_load_only_when_used(module, absent):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not set(absent.split()) & set(loaded)


def test_no_neighbour_of_the_upscale_script_hides_a_library():
    """Running it puts its folder first on the path."""
    assert [path.stem for path in (ROOT / "pipelines").glob("[!_]*") if find_spec(path.stem)] == []
