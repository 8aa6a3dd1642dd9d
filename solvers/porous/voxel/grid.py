"""A medium laid out for the kernels: flat arrays with one layer of ghost cells around the image.

Rows and planes have odd length, so a cell's red or black colour is the parity of its flat index.
"""

from math import prod
from typing import Any

import numpy as np

from scalebridge.solvers.compiled import kernel
from scalebridge.solvers.lanes import WIDTH
from scalebridge.solvers.porous.medium import Boundary, Medium
from scalebridge.solvers.porous.voxel.aggregation import aggregate_cells

# Neighbours whose permeabilities differ by more than this never share an aggregate.
_SIMILAR = 4.0
_BLOCK = 4


def padded_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (shape[0] + 2, *((length + 2) | 1 for length in shape[1:]))


class Grid:
    """Permeabilities are in units of the largest, lengths in units of the shortest voxel edge."""

    def __init__(self, medium: Medium, boundary: Boundary) -> None:
        self.boundary = boundary
        self.shape = medium.phases.shape
        self.ndim = len(self.shape)
        self.padded = padded_shape(self.shape)
        self.strides = tuple(prod(self.padded[axis + 1 :]) for axis in range(self.ndim))
        self.size = prod(self.padded) + 2 * WIDTH
        self.inside = tuple(slice(1, length + 1) for length in self.shape)
        self.unit_length = min(medium.edges)
        self.edges = tuple(edge / self.unit_length for edge in medium.edges)
        self.weights = tuple(edge**-2 for edge in self.edges)
        self.unit_permeability = max(medium.permeabilities) or 1.0

        # Ghost cells are phase 0, which is solid.
        relative = [value / self.unit_permeability for value in medium.permeabilities]
        self.values = np.array(sorted({0.0, *relative}))
        self.phase = np.zeros(self.size, np.uint8)
        renumbered = np.searchsorted(self.values, relative).astype(np.uint8)
        unchanged = relative == self.values.tolist()
        self.view(self.phase)[self.inside] = medium.phases if unchanged else renumbered[medium.phases]

        self.binary = len(self.values) <= 2
        # With one permeable phase a face's conductance is 0, 1 or, on the boundary, 2: a byte is enough.
        self.faces = np.zeros((self.ndim, self.size), np.uint8 if self.binary else np.float32)
        """faces[a, i] joins cell i to the one before it along axis a."""
        total = np.add.outer(self.values, self.values)
        self._between = (2 * np.outer(self.values, self.values) / np.where(total > 0, total, 1)).astype(
            self.faces.dtype
        )
        for faces, stride in zip(self.faces, self.strides, strict=True):
            if self.binary:
                np.bitwise_and(self.phase[stride:], self.phase[:-stride], out=faces[stride:])
            else:
                _look_up(self._between, self.phase[stride:], self.phase[:-stride], faces[stride:])

        # Blocks are shorter along axes with long voxel edges, which couple weakly.
        self.block = tuple(max(round(_BLOCK / edge), 1) for edge in self.edges)
        similar = (self.values[:, None] <= _SIMILAR * self.values) & (self.values <= _SIMILAR * self.values[:, None])
        self.aggregate = np.full(self.size, -1, np.int32)
        """Each permeable cell's node in the first coarse graph."""
        self.blocks, self.cell_counts = aggregate_cells(
            self.phase,
            similar,
            self.three(self.shape, 1),
            self.three(self.strides, 0),
            self.three(self.block, 1),
            self.aggregate,
        )

    def three(self, values: tuple[Any, ...], filler: Any) -> tuple[Any, ...]:
        """Kernels see a 2-D image as a volume with one cell, and no ghosts, along its middle axis."""
        return values if self.ndim == 3 else (values[0], filler, values[1])

    def view(self, flat: np.ndarray) -> np.ndarray:
        return flat[: -2 * WIDTH].reshape(self.padded)

    def first_layer(self, axis: int) -> np.ndarray:
        """Flat indices of the cells at the low end of an axis."""
        lines = [np.arange(1, length + 1) * stride for length, stride in zip(self.shape, self.strides, strict=True)]
        del lines[axis]
        return (lines[0] if self.ndim == 2 else np.add.outer(*lines).ravel()) + self.strides[axis]

    def set_ends(self, axis: int, condition: str) -> tuple[np.ndarray, np.ndarray]:
        """Give both ends of an axis their faces; return the cells there that have one.

        `condition` is `closed`, `periodic`, or the boundary whose fixed pressure applies.
        """
        stride, faces = self.strides[axis], self.faces[axis]
        low = self.first_layer(axis)
        high = low + (self.shape[axis] - 1) * stride
        if condition == "periodic":
            faces[low] = faces[high + stride] = self._between[self.phase[low], self.phase[high]]
        else:
            # The outer face is half a voxel away, a ghost cell's centre a whole one.
            table = self.values * {"closed": 0, "sealed": 2, "brownian": 1}[condition]
            faces[low], faces[high + stride] = table[self.phase[low]], table[self.phase[high]]
        return low[faces[low] > 0], high[faces[high + stride] > 0]


@kernel
def _look_up(table: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(out)):
        out[index] = table[rows[index], columns[index]]
