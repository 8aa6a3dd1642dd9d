"""What ensembles raise."""

from scalebridge.errors import InputError, RunFailed


class RefusedError(InputError):
    """The run cannot start as asked, and nothing was changed."""


class RunError(RunFailed):
    """The run stopped. Finished chunks are safe, and the same command resumes."""
