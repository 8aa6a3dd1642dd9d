"""What an experiment is, and the Zarr store that its realisations fill."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
