"""An order for several passes over a grid, in which it is read from memory only once.

Each stage needs the one before it on a layer and on the two beside it, the first and the last layer being neighbours.
So the stages can follow each other through a slab of layers like a wave, while those are in the cache. What that leaves
out around the seams between slabs comes after. The result is that of one whole stage after the other.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np


class Wave(NamedTuple):
    tasks: np.ndarray
    """(m, 2): a stage and a layer."""
    starts: np.ndarray
    """(phases, threads + 1): each thread's tasks. All threads finish a phase before any begins the next."""


@lru_cache(maxsize=128)
def wave(layers: int, stages: int, threads: int) -> Wave:
    slabs = list(pairwise(layers * thread // threads for thread in range(threads + 1)))
    if layers >= 2 * stages * threads:
        phases = [[_inside(*slab, stages) for slab in slabs], [_seam(low, layers, stages) for low, _ in slabs]]
    else:
        phases = [[[(stage, layer) for layer in range(*slab)] for slab in slabs] for stage in range(stages)]
    tasks = np.array([task for phase in phases for own in phase for task in own], np.int32)
    bounds = np.cumsum([0] + [len(own) for phase in phases for own in phase])
    if threads == 1:
        return Wave(tasks, np.array([[0, len(tasks)]]))
    return Wave(tasks, np.array([bounds[phase * threads : (phase + 1) * threads + 1] for phase in range(len(phases))]))


def _inside(low: int, high: int, stages: int) -> list[tuple[int, int]]:
    return [(stage, front - stage) for front in range(low, high) for stage in range(stages) if front - low >= 2 * stage]


def _seam(before: int, layers: int, stages: int) -> list[tuple[int, int]]:
    return [(stage, layer % layers) for stage in range(stages) for layer in range(before - stage, before + stage)]
