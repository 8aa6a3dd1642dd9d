"""What surrogates raise."""


class FilterError(RuntimeError):
    """No form of the update converged."""
