"""What ensembles raise."""

from collections.abc import Iterator
from contextlib import contextmanager

from scalebridge.errors import InputError, RunFailed


class RefusedError(InputError):
    """The run cannot start as asked, and nothing was changed."""


class RunError(RunFailed):
    """The run stopped. Finished chunks are safe, and the same command resumes."""


@contextmanager
def memory_errors() -> Iterator[None]:
    """Raise torch's lack of memory as Python's, so that it is not taken for a fault of what was being solved."""
    try:
        yield
    except RuntimeError as error:
        # It has a class for a GPU's memory, and only a message for the CPU's.
        if type(error).__name__ == "OutOfMemoryError" or "DefaultCPUAllocator" in str(error):
            raise MemoryError(f"torch ran out of memory: {error}") from error
        raise
