"""Images for tests, and short ways to read one."""

import numpy as np
from scipy import ndimage

from scalebridge.readers.images.opening import open_stored
from scalebridge.readers.images.selection import select
from scalebridge.readers.scans import open_scan
from scalebridge.readers.segmentation import PhaseChoice


def stored_values(path):
    return select(open_stored(path), path).read().values


def specimen_of(source, pore=None, below=None, above=None, phases=None, **options):
    return open_scan(source, options).read(PhaseChoice(pore, below, above, phases))[0]


def pores_of(source, **options):
    return specimen_of(source, **options).labels


def grains(shape, size, seed=0):
    """A smooth random field of unit variance."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), size, mode="wrap")
    return (field - field.mean()) / field.std()


def disc(shape, radius, offset=(0, 0)):
    y, x = np.indices(shape) - (np.array(shape) / 2 - 0.5 + offset)[:, None, None]
    return y**2 + x**2 < radius**2
