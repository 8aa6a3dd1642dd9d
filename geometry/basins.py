"""The pores of an image as the basins of a field that is highest in their middles. Basins meet at throats."""

import numpy as np

from scalebridge.solvers.kernels.compiled import inner_kernel

COLOURS = 255
# So that the summits of a regular pattern differ in colour too.
_SCRAMBLE = 2_654_435_761


@inner_kernel
def colour_basins(height: np.ndarray, strides: tuple[int, ...], colour: np.ndarray, first: int, stop: int) -> None:
    """Give each cell of positive height the colour, from 1, of the summit that it reaches by the steepest way.

    The arrays are flat and padded, and `colour` starts as zeros. One basin in COLOURS shares any other's colour. That
    follows from the summit's place alone, so threads whose ways cross write the same.
    """
    for start in range(first, stop):
        if colour[start] or not height[start] > 0:
            continue
        top, cell = start, _above(height, strides, start)
        while cell != top and not colour[cell]:
            top, cell = cell, _above(height, strides, cell)
        own = colour[start] = colour[cell] or (cell * _SCRAMBLE >> 16) % COLOURS + 1
        if top != start:
            cell = _above(height, strides, start)
            while not colour[cell]:
                colour[cell] = own
                cell = _above(height, strides, cell)


@inner_kernel
def _above(height: np.ndarray, strides: tuple[int, ...], cell: int) -> int:
    """The highest of a cell and its neighbours; of equals, the first."""
    best, highest = cell, height[np.uint64(cell)]
    for stride in strides:
        before, after = height[np.uint64(cell - stride)], height[np.uint64(cell + stride)]
        if after > highest:
            best, highest = cell + stride, after
        if before > highest or (before == highest and cell - stride < best):
            best, highest = cell - stride, before
    return best
