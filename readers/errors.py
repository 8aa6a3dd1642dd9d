"""What readers raise."""


class ReadError(ValueError):
    """A user's file cannot be read or is ambiguous; the message names the cause and the remedy."""
