"""Plain, slow versions of this package's kernels, which say what those must give."""

import numpy as np
from scipy import ndimage

from scalebridge.geometry.connectivity import around_period, between_ends, clusters


def pieces(selected: np.ndarray, block: int) -> np.ndarray:
    """A number of its own for each connected piece of each block; 0 where nothing is selected."""
    numbers = np.zeros(selected.shape, int)
    for corner in np.ndindex(*(-(-length // block) for length in selected.shape)):
        region = tuple(slice(block * place, block * (place + 1)) for place in corner)
        numbers[region] = (ndimage.label(selected[region])[0] + numbers.max()) * selected[region]
    return numbers


def spanning(selected: np.ndarray, axis: int, periodic: tuple[int, ...] = ()) -> np.ndarray:
    """The selected voxels that are connected, through faces, to both ends of the axis.

    The `periodic` axes wrap around. If `axis` is one of them, a cluster must close a loop around its period.
    """
    labels, count = ndimage.label(selected)

    def seam(along: int) -> np.ndarray:
        pairs = np.column_stack([labels.take(end, along).ravel() for end in (0, -1)])
        return pairs[pairs.all(axis=1)]

    sides = [seam(side) for side in periodic if side != axis]
    cluster = clusters(np.concatenate([np.empty((0, 2), np.int32), *sides]), count + 1)
    if axis in periodic:
        reach = around_period(cluster, *seam(axis).T.copy())
    else:
        reach = between_ends(cluster, labels.take(0, axis).ravel(), labels.take(-1, axis).ravel())
    return reach.spanning[labels] & selected


def adsorb(darts: np.ndarray, radii: np.ndarray, edge: float, patience: int) -> np.ndarray:
    """Each sphere at the first of the remaining darts (n, 3), between 0 and 1, at which it touches no other.

    After more misses in a row than its `patience`, it starts again.
    """
    centres, misses = np.empty((0, 3)), 0
    for dart in darts:
        radius = radii[len(centres)]
        centre = radius + (edge - 2 * radius) * dart
        if (np.linalg.norm(centres - centre, axis=1) >= radius + radii[: len(centres)]).all():
            centres, misses = np.vstack([centres, centre]), 0
        elif (misses := misses + 1) > patience:
            centres, misses = centres[:0], 0
        if len(centres) == len(radii):
            break
    return centres
