"""Evenly spread germ values, for fitting and for integrating."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri


def normal_design(count: int, dimensions: int) -> np.ndarray:
    """(count, dimensions) standard normal scrambled Sobol points, the same on every call. `count` is a power of 2."""
    return _design(count, dimensions).copy() if dimensions else np.zeros((count, 0))


@lru_cache(maxsize=8)
def _design(count: int, dimensions: int) -> np.ndarray:
    # Not at the top: it takes half a second, and workers import this module without using it.
    from scipy.stats import qmc

    return ndtri(qmc.Sobol(dimensions, rng=0).random(count) + 2.0**-31)
