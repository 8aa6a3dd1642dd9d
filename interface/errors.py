"""The two errors that users catch. The layers below have their own, which are translated here."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy, and nothing has been lost."""


class RunFailed(RuntimeError):
    """Work stopped for a known reason, such as a full disk or an unconverged solve."""


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        from scalebridge.configs.base import StudyError
        from scalebridge.ensemble.errors import RefusedError, RunError
        from scalebridge.readers.errors import ReadError
        from scalebridge.solvers.errors import NotConvergedError, ProblemError
        from scalebridge.surrogates.errors import FilterError

        if isinstance(error, StudyError | ReadError | RefusedError | ProblemError):
            raise InputError(str(error)) from error
        if isinstance(error, RunError):
            raise RunFailed(f"{error}\nFinished chunks are kept: the same command resumes.") from error
        if isinstance(error, NotConvergedError | FilterError | OSError | MemoryError):
            raise RunFailed(str(error) or "out of memory") from error
        raise
