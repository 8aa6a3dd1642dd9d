"""What surrogates raise."""

from scalebridge.errors import InputError, RunFailed


class ModelError(InputError):
    """A saved model cannot be used."""


class DivergedError(RunFailed):
    """Training produced numbers that are not finite."""


class FilterError(RunFailed):
    """No form of the update converged."""
