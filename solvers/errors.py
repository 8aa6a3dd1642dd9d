"""What solvers raise."""


class ProblemError(ValueError):
    """The problem cannot be solved as posed; the message names the cause and the remedy."""


class NotConvergedError(RuntimeError):
    """An iteration stopped short of its tolerance."""
