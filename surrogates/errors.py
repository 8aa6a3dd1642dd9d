"""What surrogates raise."""


class ModelError(ValueError):
    """A saved model cannot be used; the message names the cause and the remedy."""


class DivergedError(RuntimeError):
    """Training produced numbers that are not finite."""


class FilterError(RuntimeError):
    """No form of the update converged."""
