"""Errors from outside Scalebridge, as one of our two."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata

from scalebridge.ensemble.errors import RunError, memory_errors
from scalebridge.errors import InputError, RunFailed
from scalebridge.interrupts import safe_interrupts

_EXTRAS = dict.fromkeys(("torch", "safetensors"), "torch") | dict.fromkeys(("obstore", "boto3", "tenacity"), "cloud")


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        with safe_interrupts(), memory_errors():
            yield
    except ModuleNotFoundError as error:
        if extra := _EXTRAS.get(str(error.name)):
            raise InputError(
                f"this needs {error.name}, which is not installed: run {_install_command(extra)}"
            ) from error
        if error.name in ("petsc4py", "mpi4py"):
            remedy = "run `make petsc` in the checkout, and use .conda/bin/scalebridge"
            raise InputError(f"this needs {error.name}, which comes from conda-forge: {remedy}") from error
        raise
    except RunError as error:
        raise RunFailed(f"{error}\nFinished chunks are kept: the same command resumes.") from error
    except (OSError, MemoryError) as error:
        raise RunFailed(str(error) or "out of memory") from error


def _install_command(extra: str) -> str:
    """Names the extra's own packages: ours is on no index, so its name would fetch nothing, or somebody else's."""
    requirements = [each.partition(";") for each in metadata.requires("scalebridge") or []]
    needed = [package for package, _, condition in requirements if f'extra == "{extra}"' in condition]
    return shlex.join([sys.executable, "-m", "pip", "install", *needed])
