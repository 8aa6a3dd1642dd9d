"""Scalebridge: from random microstructures to calibrated distributions of their effective properties."""

import lazy_loader

# What the stub beside this file lists is imported on first use, so that `scalebridge --help` is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
