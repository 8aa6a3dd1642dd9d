"""The viscous operator on one component of the velocity, and what all its kernels are built from.

A u = drag × u − Σ weight × (second difference of u along an axis). A value lies on the face before its cell. The drag
is infinite on closed faces, whose values stay 0, and holds what a wall at half a voxel adds beside open ones.
"""

from typing import Any, NamedTuple

import numpy as np

from scalebridge.geometry.padding import Padding
from scalebridge.solvers.kernels.compiled import inlined, inner_kernel
from scalebridge.solvers.kernels.lanes import fma, load_at

NO_SOURCE = 0


class Layout(NamedTuple):
    """Kernels see a 2-D image as a volume with one cell, no ghosts and no weight along its middle axis."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    weights: tuple[Any, ...]
    sources: tuple[int, ...]
    """For each axis the layers, counted from 1, that its low and its high ghosts repeat. With NO_SOURCE they stay 0."""
    end_share: Any
    """Of a whole cell's volume, in the first and the last plane: ½ if those lie on the ends of the image."""

    @classmethod
    def of(cls, padding: Padding, weights: Any, sources: Any, on_ends: bool = False) -> Layout:
        """`sources` has a pair for each axis. Faces `on_ends` take one plane more than the cells."""
        shape = (padding.shape[0] + on_ends, *padding.shape[1:])
        # A layer whose ghosts both repeat it has no second difference, and its weight would only stall the sweeps.
        weights = [np.float32(each * (pair != (1, 1))) for each, pair in zip(weights, sources, strict=True)]
        return cls(
            padding.three(shape, 1),
            padding.three(padding.strides, 0),
            padding.three(tuple(weights), np.float32(0)),
            sum(padding.three(tuple(sources), (NO_SOURCE, NO_SOURCE)), ()),
            np.float32(0.5 if on_ends else 1),
        )


@inlined
def row_start(layout: Layout, plane: int, row: int) -> int:
    return (plane + 1) * layout.strides[0] + (row + 1) * layout.strides[1] + 1


@inlined
def share_of(layout: Layout, plane: int) -> Any:
    return layout.end_share if plane == 0 or plane == layout.shape[0] - 1 else np.float32(1)


@inlined
def resistance(layout: Layout, drag: Any, u: np.ndarray, face: int) -> Any:
    """A u on sixteen faces; not a number on closed ones. Differences first, or wide pores would lose it to rounding."""
    own, strides, weights = load_at(u, face), layout.strides, layout.weights
    total = fma((own - load_at(u, face - 1)) + (own - load_at(u, face + 1)), weights[2], drag * own)
    total = fma((own - load_at(u, face - strides[1])) + (own - load_at(u, face + strides[1])), weights[1], total)
    return fma((own - load_at(u, face - strides[0])) + (own - load_at(u, face + strides[0])), weights[0], total)


@inlined
def _copy(values: np.ndarray, source: int, target: int, count: int) -> None:
    origin, copy = values[source : source + count], values[target : target + count]
    for cell in range(count):
        copy[cell] = origin[cell]


@inner_kernel
def fill_ghosts(layout: Layout, plane: int, values: np.ndarray) -> None:
    """Those that repeat a cell of this plane."""
    shape, strides, _, sources, _ = layout
    first = (plane + 1) * strides[0]
    if sources[4] != NO_SOURCE:
        for row in range(shape[1]):
            ghost = np.uint64(row_start(layout, plane, row) - 1)
            values[ghost] = values[ghost + np.uint64(sources[4])]
            values[ghost + np.uint64(shape[2] + 1)] = values[ghost + np.uint64(sources[5])]
    for side in range(2):
        if sources[2 + side] != NO_SOURCE:
            _copy(
                values, first + sources[2 + side] * strides[1], first + side * (shape[1] + 1) * strides[1], strides[1]
            )
    for side in range(2):
        if sources[side] == plane + 1:
            _copy(values, first, side * (shape[0] + 1) * strides[0], strides[0])
