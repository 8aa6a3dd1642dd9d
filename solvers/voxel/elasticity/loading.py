"""What each boundary condition prescribes, and which parts of a solid each load strains at all."""

from collections import defaultdict
from itertools import product

import numpy as np
import scipy

from scalebridge.names import ElasticBoundary
from scalebridge.solvers.voxel.elasticity.element import BITS, STRAINS

ALL_LOADS = 63
"""Bit n is the nth unit strain."""
_AXES = [np.argwhere(strain)[0].tolist() for strain in STRAINS]


def free_components(boundary: ElasticBoundary) -> np.ndarray:
    """(8, 3, 6): 1 where a node with these walls may move in this component, under this load.

    The mixed conditions are those that hold on the planes of symmetry of the image, mirrored along every axis.
    """
    free = np.ones((8, 3, 6), np.float32)
    for walls, wall, component, (load, (first, second)) in product(range(8), range(3), range(3), enumerate(_AXES)):
        is_sheared = first != second and wall in (first, second)
        if walls & BITS[wall] and (boundary == "displacement" or (component == wall) != is_sheared):
            free[walls, component, load] = 0
    return free


def straining_loads(solid: np.ndarray, boundary: ElasticBoundary, wraps: np.ndarray) -> np.ndarray:
    """For each voxel, the bits of the loads that its piece cannot follow as a rigid body. Corners connect."""
    if solid.all():
        return np.full(solid.shape, ALL_LOADS, np.uint8)
    pieces, count = scipy.ndimage.label(solid, np.ones((3, 3, 3)))
    if boundary == "periodic":
        loads = _of_wrapping(pieces, count)
    else:
        touches = np.zeros((3, 2, count + 1), bool)
        for axis, end in product(range(3), range(2)):
            touches[axis, end, pieces.take(-end, axis)] = True
        spans, is_held = touches[:, 0] & touches[:, 1], touches[~wraps].any(axis=(0, 1))
        spans[~wraps] |= is_held & (boundary == "displacement")
        loads = 2 ** np.arange(6) @ np.array([spans[first] & spans[second] for first, second in _AXES])
    loads[0] = 0
    return loads.astype(np.uint8)[pieces]


def _of_wrapping(pieces: np.ndarray, count: int) -> np.ndarray:
    neighbours = defaultdict(list)
    for first, second, *periods in _links_across_walls(pieces).tolist():
        neighbours[first].append((second, np.array(periods)))
        neighbours[second].append((first, -np.array(periods)))
    loads, places = np.zeros(count + 1, int), dict[int, np.ndarray]()
    for start in neighbours:
        if start in places:
            continue
        places[start], members, loops = np.zeros(3, int), [start], set()
        for piece in members:
            for other, periods in neighbours[piece]:
                if other not in places:
                    places[other] = places[piece] + periods
                    members.append(other)
                loops.add(tuple(places[piece] + periods - places[other]))
        # A rotation undoes any strain that changes neither the lengths of the piece's periods nor their angles.
        repeats = np.array(list(loops))
        loads[members] = (repeats @ STRAINS @ repeats.T).any(axis=(1, 2)) @ 2 ** np.arange(6)
    return loads


def _links_across_walls(pieces: np.ndarray) -> np.ndarray:
    """(n, 5): two pieces that touch, and by how many periods along each axis the second is moved for that."""
    links, shape = [], np.array(pieces.shape)
    for axis in range(3):
        wall = np.insert(np.argwhere(pieces.take(-1, axis)), axis, shape[axis] - 1, axis=1)
        own = pieces[tuple(wall.T)]
        for step in product(*([1] if other == axis else [-1, 0, 1] for other in range(3))):
            periods, place = np.divmod(wall + step, shape)
            found = np.column_stack([own, pieces[tuple(place.T)], periods])
            found = found[found[:, 1] > 0]
            links.append(found[np.diff(found, axis=0, prepend=-1).any(axis=1)])
    return np.unique(np.concatenate(links), axis=0)
