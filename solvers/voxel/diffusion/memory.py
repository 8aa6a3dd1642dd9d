"""The peak memory of a solve: so much for each cell, and so much for each piece and contact of the multigrid's graph.

A smooth image has a piece for every sixty voxels, and noise of several phases nearly one for each.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log2, prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.padding import Padding
from scalebridge.names import Boundary
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.linear.multigrid.cg import FRAGILE_CONTRAST, GridSolver
from scalebridge.solvers.voxel.diffusion import compact
from scalebridge.solvers.voxel.diffusion.grid import Grid, contrast_of

# Bytes, fitted from above to the peaks of real, noisy, thin and uneven images.
_CELL, _PHASES_FACE, _DOUBLE_AND_FOREST, _EARLIER_AXIS, _FIELD_ENTRY, _END_FACE = 31, 3, 25, 9, 8, 60
_PIECE, _CONTACT, _ASSEMBLED_CELL, _FILL = 200, 72, 1200, 40
# A compact flow builds its graph before it takes its vectors.
_COMPACT_CELL, _COMPACT_PHASES_FACE, _KEPT_OF_THE_GRAPH, _ROOM_WHILE_BUILDING = 19, 4, 0.6, 6
# The graph is counted tile by tile. A tile holds whole blocks of any size.
_TILE_STEP, _VOXELS_IN_A_TILE = 12, 2 * 10**5


@dataclass(frozen=True)
class Footprint:
    """In bytes, of the first rank, for images of one shape."""

    shape: tuple[int, ...]
    edges: Sequence[float]
    permeabilities: tuple[float, ...]
    boundary: Boundary
    solver: SolverChoice
    fields: int
    """For how many axes they are kept."""
    cut: bool = False
    """The images are `CutImage`s."""
    may_be_compact: bool = True

    @property
    def is_compact(self) -> bool:
        plain = self.may_be_compact and not (self.fields or self.cut)
        return plain and compact.suits(prod(self.shape), self.boundary, self._contrast, self.solver)

    @property
    def _contrast(self) -> float:
        return contrast_of(self.permeabilities) * (max(self.edges) / min(self.edges)) ** 2

    @property
    def least(self) -> int:
        """Whatever the image holds: all but the graph."""
        dimensions, voxels, contrast = len(self.shape), prod(self.shape), self._contrast
        cell, face = (_COMPACT_CELL, _COMPACT_PHASES_FACE) if self.is_compact else (_CELL, _PHASES_FACE)
        cell += face * dimensions * (contrast_of(self.permeabilities) > 1)
        cell += _EARLIER_AXIS * (dimensions - 1) * (self.boundary == "periodic")
        if self.solver.backend != "auto":
            cell += _ASSEMBLED_CELL // self.solver.ranks
        if self.solver.backend == "scipy" and dimensions == 2:
            cell += int(_FILL * log2(voxels))
        if contrast >= FRAGILE_CONTRAST or GridSolver(self.solver.tolerance).proves(contrast):
            cell += _DOUBLE_AND_FOREST
        ends = sum(voxels // length for length in self.shape)
        return (
            Padding(self.shape).size * cell + _END_FACE * ends + voxels * self.fields * (dimensions + 1) * _FIELD_ENTRY
        )

    @property
    def most(self) -> int:
        """If each voxel were a piece of its own."""
        return self.least + prod(self.shape) * (_PIECE + _CONTACT * len(self.shape))

    def of(self, image: VoxelImage) -> int:
        """For this image or, if it is larger, its most finely divided window. Counting takes little memory."""
        # A window may lie anywhere, and the blocks cut a feature most often when they are not aligned with it.
        edge, shifts = _tile_edge(image.shape), np.greater(image.shape, self.shape).astype(int)
        cuts = [
            [*range(shift, max(length - edge, shift) + 1, edge), length]
            for length, shift in zip(image.shape, shifts, strict=True)
        ]
        tiles = np.zeros((*(len(each) - 1 for each in cuts), 2))
        for place in np.ndindex(tiles.shape[:-1]):
            region = tuple(slice(*each[index : index + 2]) for each, index in zip(cuts, place, strict=True))
            tiles[place] = self._graph_bytes(image, region), image.labels[region].size
        for axis, length in enumerate(self.shape):
            tiles = sliding_window_view(tiles, int(np.clip(length // edge, 1, tiles.shape[axis])), axis).sum(axis=-1)
        graph = prod(self.shape) * (tiles[..., 0] / tiles[..., 1]).max()
        if self.is_compact:
            graph = max(_KEPT_OF_THE_GRAPH * graph, graph - _ROOM_WHILE_BUILDING * prod(self.shape))
        return self.least + int(graph)

    def _graph_bytes(self, image: VoxelImage, region: tuple[slice, ...]) -> int:
        if image.mask is not None and not image.mask[region].any():
            return 0
        grid = Grid(image.part(region), self.permeabilities, self.boundary)
        return _PIECE * len(grid.pieces.sizes) + _CONTACT * sum(len(each.weights) for each in grid.inner_edges)


def _tile_edge(shape: tuple[int, ...]) -> int:
    edge = _TILE_STEP
    while edge < max(shape) and prod(min(length, edge) for length in shape) < _VOXELS_IN_A_TILE:
        edge += _TILE_STEP
    return edge
