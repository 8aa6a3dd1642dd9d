"""Random images that are hard for a Stokes solver, each in its own way."""

import numpy as np
from scipy import ndimage

BOUNDARIES = ("sealed", "walled", "periodic")


def noise(rng, shape):
    return rng.random(shape) < rng.uniform(0.35 if len(shape) == 3 else 0.6, 0.95)


def rock(rng, shape):
    """Down to where it hardly percolates."""
    field = ndimage.gaussian_filter(rng.normal(size=shape), rng.uniform(0.7, 1 + max(shape) / 20), mode="wrap")
    return field < np.quantile(field, rng.uniform(*(0.12, 0.5) if len(shape) == 3 else (0.48, 0.7)))


def specks(rng, shape):
    """Nearly all pore."""
    pores = np.ones(shape, bool)
    pores.flat[rng.integers(pores.size, size=rng.integers(1, 6))] = False
    return pores


def sieves(rng, shape):
    """Chambers, joined by throats of one voxel."""
    pores = np.ones(shape, bool)
    for _ in range(rng.integers(1, 5)):
        axis = rng.integers(len(shape))
        wall = np.moveaxis(pores, axis, 0)[rng.integers(shape[axis])]
        wall[...] = rng.random(wall.shape) < rng.uniform(1, 5) / wall.size
    return pores


def baffles(rng, shape):
    """One long winding channel."""
    pores, pitch, gap = np.ones(shape, bool), rng.integers(2, 8), rng.integers(1, 4)
    pores[pitch - 1 :: 2 * pitch, gap:] = pores[2 * pitch - 1 :: 2 * pitch, :-gap] = False
    pores.flat[rng.integers(pores.size)] = False
    return pores


def cracked(rng, shape):
    """Tight rock with vugs and a fracture."""
    pores = rock(rng, shape)
    for _ in range(3):
        corner = rng.integers(shape)
        pores[tuple(map(slice, corner, corner + rng.integers(1, np.add(shape, 4) // 2), strict=True))] = True
    pores[..., rng.integers(shape[-1])] |= rng.random() < 0.5
    pores.flat[0] = False
    return pores


FAMILIES = (noise, rock, specks, sieves, baffles, cracked)


def random_case(seed, longest):
    """Pores, boundary and voxel edges. `longest` has the largest edge of a 2-D and of a 3-D image."""
    rng = np.random.default_rng(seed)
    dimensions = rng.integers(2, 4)
    shape = tuple(rng.integers(2, longest[dimensions - 2] + 1, dimensions).tolist())
    aspect = rng.choice([1, 1, 1, 3, 10, 100, 1000])
    pores = FAMILIES[seed % len(FAMILIES)](rng, shape)
    pores.flat[0] &= not pores.all()
    return pores, BOUNDARIES[rng.integers(3)], tuple((aspect ** rng.random(dimensions)).tolist())
