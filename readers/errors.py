"""What readers raise."""

from scalebridge.errors import InputError


class ReadError(InputError):
    """A user's file cannot be read or is ambiguous."""
