"""The studies: each joins solvers, the ensemble and the filter along the same road."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
