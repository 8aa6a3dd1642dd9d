"""What the import table in pyproject.toml cannot say."""

import subprocess
import sys
from importlib.util import find_spec

import pytest
from support import ROOT


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("scalebridge.cli.main", "numpy pydantic ray torch"),
        ("scalebridge.pipelines.upscale", "ray torch petsc4py mpi4py TransportMaps chaospy matplotlib"),
        (
            "scalebridge.pipelines.calibrate, scalebridge.pipelines.inputs, scalebridge.reporting.upscaling",
            "numba zarr pandas",
        ),
    ],
)
def test_heavy_libraries_load_only_when_used(module, absent):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not set(absent.split()) & set(loaded)


def test_no_neighbour_of_the_upscale_script_hides_a_library():
    """Running it puts its folder first on the path."""
    assert [path.stem for path in (ROOT / "pipelines").glob("[!_]*") if find_spec(path.stem)] == []
