import os
import sys
from pathlib import Path

# Subprocesses and Ray's workers find the test helpers, and the programs of the environment under test.
os.environ["PYTHONPATH"] = str(Path(__file__).parent)
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
os.environ.pop("RAY_ADDRESS", None)
# Two test processes share the machine, and spinning BLAS threads would only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
