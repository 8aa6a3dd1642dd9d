"""What geometry raises."""

from scalebridge.errors import InputError


class GeometryError(InputError):
    """An image or a packing cannot be made as asked."""
