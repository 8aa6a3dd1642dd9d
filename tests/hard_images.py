"""Small random images of the kinds that mislead a solver's estimate of its error."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

KINDS = ("islands", "noise", "threshold", "layers", "phases", "solid")


class Case(NamedTuple):
    labels: np.ndarray
    values: tuple
    spacing: tuple | None
    boundary: str


def hard_image(seed, contrast, aspect=1.0, scale=1.0):
    """Label 0 is the poor phase, which is solid at an infinite contrast. The longest voxel edge is `aspect`."""
    rng = np.random.default_rng(seed)
    kind, dimensions = KINDS[seed % len(KINDS)], rng.choice([2, 2, 3])
    shape = np.round(scale * (rng.integers(6, 21, 2) if dimensions == 2 else rng.integers(3, 8, 3))).astype(int)
    if rng.random() < 0.2:
        shape[rng.integers(dimensions)] = rng.integers(1, 4)
        shape[shape.argmax()] *= 3
    noise, values = rng.standard_normal(shape), (1 / contrast, 1.0)
    smooth = gaussian_filter(noise, rng.uniform(0.5, 2), mode="wrap")
    if kind == "islands":
        labels = smooth > np.quantile(smooth, rng.uniform(0.5, 0.97))
    elif kind == "noise":
        labels = rng.random(shape) < rng.random()
    elif kind == "threshold":
        labels = rng.random(shape) < (0.593 if dimensions == 2 else 0.312)
    elif kind == "layers":
        across = np.tensordot(rng.integers(-1, 2, dimensions), np.indices(shape), 1)
        labels = (across % rng.integers(2, 12) != 0) ^ (rng.random(shape) < rng.choice([0, 0.02]))
    else:
        poor = 1 / contrast if np.isfinite(contrast) else 0.0
        values = (poor, *poor ** rng.random(rng.integers(5)), *[0.0] * (kind == "solid"), 1.0)
        field = (noise, smooth)[rng.integers(2)]
        labels = np.digitize(field, np.quantile(field, np.sort(rng.random(len(values) - 1))))
    edges = rng.permutation([1.0, aspect, rng.choice([1.0, aspect, aspect ** rng.random()])][:dimensions])
    boundary = ("sealed", "brownian", "periodic")[rng.integers(3)]
    return Case(labels.astype(np.uint8), values, None if aspect == 1 else tuple(edges.tolist()), boundary)
