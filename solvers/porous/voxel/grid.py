"""A medium laid out for the kernels: flat arrays with one layer of ghost cells around the image.

Rows and planes have odd length, so a cell's red or black colour is the parity of its flat index.
"""

from functools import lru_cache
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
# The outer face is half a voxel away, a ghost cell's centre a whole one. A periodic face joins two real cells.
_END_FACTORS = {"closed": 0, "sealed": 2, "brownian": 1, "periodic": -1}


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
        self.values, renumbered, self._between, similar = _phase_tables(tuple(medium.permeabilities))
        self.phase = np.zeros(self.size, np.uint8)
        self.view(self.phase)[self.inside] = medium.phases if renumbered is None else renumbered[medium.phases]

        self.binary = len(self.values) <= 2
        self.faces = np.zeros((self.ndim, self.size), self._between.dtype)
        """faces[a, i] joins cell i to the one before it along axis a."""
        for faces, stride in zip(self.faces, self.strides, strict=True):
            if self.binary:
                np.bitwise_and(self.phase[stride:], self.phase[:-stride], out=faces[stride:])
            else:
                _look_up(self._between, self.phase[stride:], self.phase[:-stride], faces[stride:])

        # Blocks are shorter along axes with long voxel edges, which couple weakly.
        self.block = tuple(max(round(_BLOCK / edge), 1) for edge in self.edges)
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

    def set_ends(self, axis: int, condition: str) -> tuple[np.ndarray, np.ndarray]:
        """Give both ends of an axis their faces; return the cells there that have one.

        `condition` is `closed`, `periodic`, or the boundary whose fixed pressure applies.
        """
        layer, stride = _first_layer(self.shape, self.strides, axis), self.strides[axis]
        factor = _END_FACTORS[condition]
        return _set_ends(
            self.faces[axis], self.phase, layer, stride, self.shape[axis], self._between, self.values, factor
        )


@lru_cache(maxsize=16)
def _phase_tables(permeabilities: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray | None, np.ndarray, np.ndarray]:
    """Distinct relative permeabilities from 0 up; each phase's place among them, unless that is its own number;
    the conductance of a face between two of them; and whether two may share an aggregate.
    """
    relative = np.array(permeabilities) / (max(permeabilities) or 1.0)
    values = np.union1d([0.0], relative)
    renumbered = None if np.array_equal(relative, values) else np.searchsorted(values, relative).astype(np.uint8)
    total = np.add.outer(values, values)
    between = 2 * np.outer(values, values) / np.where(total > 0, total, 1)
    similar = (values[:, None] <= _SIMILAR * values) & (values <= _SIMILAR * values[:, None])
    # With one permeable phase a face's conductance is 0, 1 or, on the boundary, 2: a byte is enough.
    return values, renumbered, between.astype(np.uint8 if len(values) <= 2 else np.float32), similar


@lru_cache(maxsize=6)
def _first_layer(shape: tuple[int, ...], strides: tuple[int, ...], axis: int) -> np.ndarray:
    """Flat indices of the cells at the low end of an axis."""
    lines = [np.arange(1, length + 1) * stride for length, stride in zip(shape, strides, strict=True)]
    del lines[axis]
    return (lines[0] if len(lines) == 1 else np.add.outer(*lines).ravel()) + strides[axis]


@kernel
def _set_ends(
    faces: np.ndarray,
    phase: np.ndarray,
    layer: np.ndarray,
    stride: int,
    length: int,
    between: np.ndarray,
    values: np.ndarray,
    factor: int,
) -> tuple[np.ndarray, np.ndarray]:
    lows, highs = np.empty_like(layer), np.empty_like(layer)
    open_low = open_high = 0
    for low in layer:
        high = low + (length - 1) * stride
        if factor < 0:
            faces[low] = faces[high + stride] = between[phase[low], phase[high]]
        else:
            faces[low], faces[high + stride] = factor * values[phase[low]], factor * values[phase[high]]
        lows[open_low], highs[open_high] = low, high
        open_low += faces[low] > 0
        open_high += faces[high + stride] > 0
    return lows[:open_low], highs[:open_high]


@kernel
def _look_up(table: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(out)):
        out[index] = table[rows[index], columns[index]]
