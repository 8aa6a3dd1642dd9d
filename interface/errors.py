"""The two errors that users catch. The layers below have their own, which are translated here."""

from collections.abc import Iterator
from contextlib import contextmanager

_EXTRAS = {"torch": "torch", "safetensors": "torch", "obstore": "cloud"}


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy, and nothing has been lost."""


class RunFailed(RuntimeError):
    """Work stopped for a known reason, such as a full disk or an unconverged solve."""


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and (extra := _EXTRAS.get(str(error.name))):
            raise InputError(
                f"this needs {error.name}, which is not installed: run {_install_command(extra)}"
            ) from error
        if isinstance(error, ModuleNotFoundError) and error.name in ("petsc4py", "mpi4py"):
            remedy = "run `make petsc` in the checkout, and use .conda/bin/scalebridge"
            raise InputError(f"this needs {error.name}, which comes from conda-forge: {remedy}") from error
        from scalebridge.configs.base import StudyError
        from scalebridge.ensemble.errors import RefusedError, RunError
        from scalebridge.readers.errors import ReadError
        from scalebridge.solvers.errors import NotConvergedError, ProblemError
        from scalebridge.surrogates.errors import DivergedError, FilterError, ModelError

        if isinstance(error, StudyError | ReadError | RefusedError | ProblemError | ModelError):
            raise InputError(str(error)) from error
        if isinstance(error, RunError):
            raise RunFailed(f"{error}\nFinished chunks are kept: the same command resumes.") from error
        if isinstance(error, NotConvergedError | FilterError | DivergedError | OSError | MemoryError):
            raise RunFailed(str(error) or "out of memory") from error
        raise


def _install_command(extra: str) -> str:
    """Names the extra's own packages: ours is on no index, so its name would fetch nothing, or somebody else's."""
    import shlex
    import sys
    from importlib import metadata

    requirements = [each.partition(";") for each in metadata.requires("scalebridge") or []]
    needed = [package for package, _, condition in requirements if f'extra == "{extra}"' in condition]
    return shlex.join([sys.executable, "-m", "pip", "install", *needed])
