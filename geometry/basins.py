"""The pores of an image as the basins of a field that is highest in their middles. Basins meet at throats."""

import numpy as np

from scalebridge.solvers.kernels.compiled import inner_kernel

COLOURS = 255


@inner_kernel
def colour_basins(height: np.ndarray, strides: tuple[int, ...], colour: np.ndarray) -> None:
    """Give each cell of positive height the colour, from 1, of the summit that it reaches by the steepest way.

    The arrays are flat and padded, and `colour` starts as zeros. One basin in COLOURS shares any other's colour.
    """
    summits = 0
    for start in range(len(height)):
        if colour[start] or not height[start] > 0:
            continue
        cell = _above(height, strides, start)
        top = start
        while cell != top and not colour[cell]:
            top, cell = cell, _above(height, strides, cell)
        if not colour[cell]:
            colour[cell], summits = summits % COLOURS + 1, summits + 1
        own, colour[start] = colour[cell], colour[cell]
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
