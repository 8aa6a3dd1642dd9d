"""What solvers raise."""

from scalebridge.errors import InputError, RunFailed


class ProblemError(InputError):
    """The problem cannot be solved as posed."""


class NotConvergedError(RunFailed):
    """An iteration stopped short of its tolerance."""
