"""An image laid out for kernels: flat arrays with one layer of ghost cells around it.

Rows and planes have odd length, so a cell's red or black colour is the parity of its flat index.
"""

from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from scalebridge.solvers.kernels.crew import ALONE, Crew
from scalebridge.solvers.kernels.lanes import WIDTH


class Box(NamedTuple):
    """Kernels see a 2-D image as a volume with one cell, and no ghosts, along its middle axis."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    block: tuple[int, ...]


class Padding:
    def __init__(self, shape: tuple[int, ...], whole_vectors: bool = False) -> None:
        """With `whole_vectors`, vectors that cover a row's cells do not reach into the next row."""
        self.shape, self.ndim, self._whole_vectors = shape, len(shape), whole_vectors
        row = max(shape[-1] + 2, -(-shape[-1] // WIDTH) * WIDTH * whole_vectors)
        self.padded = (shape[0] + 2, *((length + 2) | 1 for length in shape[1:-1]), row | 1)
        self.strides = tuple(prod(self.padded[axis + 1 :]) for axis in range(self.ndim))
        self.size = prod(self.padded) + 2 * WIDTH
        self.inside = tuple(slice(1, length + 1) for length in shape)

    def bare(self) -> Padding:
        """Without whatever a subclass holds."""
        return _bare(self.shape, self._whole_vectors)

    def view(self, flat: np.ndarray) -> np.ndarray:
        return flat[: -2 * WIDTH].reshape(self.padded)

    def flat(self, values: np.ndarray, dtype: type, crew: Crew = ALONE) -> np.ndarray:
        """With zeros in the ghost cells."""
        flat: np.ndarray = np.zeros(self.size, dtype)
        crew.copy(values, self.view(flat)[self.inside])
        return flat

    def faces_along(self, axis: int, side: int) -> tuple[slice, ...]:
        """In a view, the cells before (0) or after (1) each face normal to the axis, the outer ones included."""
        return (*self.inside[:axis], slice(side, self.shape[axis] + 1 + side), *self.inside[axis + 1 :])

    def first_layer(self, axis: int) -> np.ndarray:
        """Flat indices of the cells at the low end of an axis."""
        return _first_layer(self.shape, self.strides, axis)

    def three(self, values: tuple[Any, ...], filler: Any) -> tuple[Any, ...]:
        return values if self.ndim == 3 else (values[0], filler, values[1])

    def box(self, block: tuple[int, ...]) -> Box:
        return Box(self.three(self.shape, 1), self.three(self.strides, 0), self.three(block, 1))

    def of_three(self, axis: int) -> int:
        """Its place among a box's axes."""
        return axis if self.ndim == 3 else 2 * axis


_bare = lru_cache(maxsize=6)(Padding)


@lru_cache(maxsize=6)
def _first_layer(shape: tuple[int, ...], strides: tuple[int, ...], axis: int) -> np.ndarray:
    lines = [np.arange(1, length + 1) * stride for length, stride in zip(shape, strides, strict=True)]
    del lines[axis]
    return (lines[0] if len(lines) == 1 else np.add.outer(*lines).ravel()) + strides[axis]
