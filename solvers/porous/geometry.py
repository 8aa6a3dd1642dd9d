"""The discs that this package's methods take, under the name that the manual gives them."""

from scalebridge.geometry.shapes import Obstacles

__all__ = ["Obstacles"]
