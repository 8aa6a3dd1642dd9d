"""A guaranteed bound on the error of a grid's dissipation, at any contrast.

Values with the residual r dissipate too much by rᵀA⁻¹r. By Thomson's principle that is the least that any flow
dissipates which drains r to the fixed faces, so every such flow gives a bound. Ours runs along a spanning forest of the
strongest faces: it crosses a weak face only where no way is stronger, so the bound does not loosen with contrast.
"""

from typing import NamedTuple

import numpy as np

from scalebridge.solvers.kernels.compiled import inlined, inner_kernel
from scalebridge.solvers.linear.multigrid.stencils import Stencil

# Faces are ranked by the leading bits of their conductance. Within a rank growth is breadth first, for short paths.
_RANK_SHIFT, _RANKS = 24, 128
# Above every rank: cells that no face can win, and ghosts that stand for another cell.
_TAKEN, _MIRROR = 254, 255


class FixedFaces(NamedTuple):
    cells: np.ndarray
    """(m, 2): ghost cells of fixed value, and their neighbours inside."""
    conductances: np.ndarray


class Forest(NamedTuple):
    """Each active cell after its parent. The first cell of a cluster without fixed faces has no resistance."""

    cells: np.ndarray
    parents: np.ndarray
    resistances: np.ndarray


class _Queues(NamedTuple):
    """Prim's frontier: for each rank a ring of cells, linked through an extra entry after the grid's."""

    rank: np.ndarray
    """Of each cell's strongest face to the forest so far; 0 without one."""
    side: np.ndarray
    """Of that face: twice its axis, plus 1 if it lies after the cell."""
    after: np.ndarray
    """For a periodic ghost, the cell that it mirrors."""
    before: np.ndarray


def strongest_forest(stencil: Stencil, ghosts: np.ndarray, fixed: FixedFaces) -> Forest:
    size, count = len(stencil.active), np.count_nonzero(stencil.active)
    index = np.uint32 if size + _RANKS < 2**32 else np.int64
    rank = np.where(stencil.active, np.uint8(0), np.uint8(_TAKEN))
    after, before = np.empty((2, size + _RANKS), index)
    after[size:] = before[size:] = np.arange(size, size + _RANKS)
    rank[ghosts[:, 0]], after[ghosts[:, 0]] = _MIRROR, ghosts[:, 1]
    forest = Forest(np.empty(count, index), np.empty(count, index), np.empty(count, np.float32))
    _grow(stencil, fixed, _Queues(rank, np.zeros(size, np.uint8), after, before), forest)
    return forest


@inner_kernel
def drained(forest: Forest, residual: np.ndarray) -> float:
    """The bound: what the residual dissipates on its way to the roots. This overwrites it."""
    cells, parents, resistances = forest
    total = 0.0
    for place in range(len(cells) - 1, -1, -1):
        flow = residual[cells[place]]
        residual[parents[place]] += flow
        total += flow * flow * resistances[place]
    return total


@inlined
def _offer(queues: _Queues, cell: int, side: int, conductance: float) -> int:
    """Queue the cell, if this is its strongest face so far. Gives the rank of the queue, or else 0."""
    ranks, sides, after, before = queues
    rank = int(np.float32(conductance).view(np.int32) >> _RANK_SHIFT)
    if rank <= ranks[cell]:
        return 0
    if ranks[cell]:
        after[before[cell]], before[after[cell]] = after[cell], before[cell]
    ring = len(ranks) + rank
    ranks[cell], sides[cell], after[cell], before[cell] = rank, side, ring, before[ring]
    after[before[ring]] = cell
    before[ring] = cell
    return rank


@inlined
def _across(stencil: Stencil, queues: _Queues, cell: int, side: int) -> tuple[int, float]:
    """The neighbour on that side, and the conductance to it."""
    axis = side >> 1
    other = cell + stencil.strides[axis] * (2 * (side & 1) - 1)
    conductance = stencil.weights[axis] * stencil.faces[cell + (stencil.after if side & 1 else stencil.before)[axis]]
    return int(queues.after[other]) if queues.rank[other] == _MIRROR else other, conductance


@inner_kernel
def _grow(stencil: Stencil, fixed: FixedFaces, queues: _Queues, forest: Forest) -> None:
    ranks, sides, after, before = queues
    size, top, unseen = len(ranks), 0, 0
    for face in range(len(fixed.cells)):
        step, cell = fixed.cells[face, 0] - fixed.cells[face, 1], fixed.cells[face, 1]
        axis = 2 if abs(step) == 1 else 0 if abs(step) == stencil.strides[0] else 1
        top = max(top, _offer(queues, cell, 2 * axis + (step > 0), fixed.conductances[face]))
    for place in range(len(forest.cells)):
        while top and after[size + top] == size + top:
            top -= 1
        if top:
            cell = np.int64(after[size + top])
            after[size + top], before[after[cell]] = after[cell], size + top
            parent, conductance = _across(stencil, queues, cell, sides[cell])
        else:
            while ranks[unseen]:
                unseen += 1
            cell, parent, conductance = unseen, unseen, np.inf
        ranks[cell] = _TAKEN
        forest.cells[place], forest.parents[place], forest.resistances[place] = cell, parent, 1 / conductance
        for side in range(6):
            other, conductance = _across(stencil, queues, cell, side)
            top = max(top, _offer(queues, other, side ^ 1, conductance))
