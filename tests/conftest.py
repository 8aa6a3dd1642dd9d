import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, require_isolation

# Subprocesses and Ray's workers find the test helpers, and the programs of the environment under test.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), str(ROOT / ".tools/bin"), os.environ["PATH"]])
os.environ.pop("RAY_ADDRESS", None)
# No test sees the developer's AWS account, or asks a metadata service for a role.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)
# Two test processes share the machine, and spinning BLAS threads would only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# As the program does.
gc.set_threshold(100_000, 50)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Run a test marked `hosts` again, alone, in namespaces of its own."""
    if not pyfuncitem.get_closest_marker("hosts") or os.environ.get("SCALEBRIDGE_HOSTS"):
        return None
    require_isolation()
    command = [ROOT / "tests/isolated", sys.executable, "-m", "pytest", "-q", "--tb=short", "-m", "", pyfuncitem.nodeid]
    options = ["-p", "no:cacheprovider", "--basetemp", pyfuncitem.funcargs["tmp_path"] / "t"]
    environment = os.environ | {"SCALEBRIDGE_HOSTS": "1"}
    inner = subprocess.run(command + options, cwd=ROOT, env=environment, capture_output=True, text=True)
    if inner.returncode:
        pytest.fail(inner.stdout + inner.stderr, pytrace=False)
    if "1 passed" not in inner.stdout:
        pytest.skip(inner.stdout.strip().splitlines()[-2])
    return True


@pytest.fixture
def without_figures(monkeypatch):
    """Drawing is most of a small study's time. For tests of numbers, where others draw the same kind of study."""
    from scalebridge.reporting import page, upscaling

    def text_alone(draft, template, plots, **content):
        page.write_report(draft, template, [], **content)

    monkeypatch.setattr(upscaling, "write_report", text_alone)
