"""All that a lab hands on about its scans: `survey` looks at one, `solves` are its tasks, and `batch` runs them all."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
