"""Unknowns in which a library can solve any contrast.

In a matrix for the cells' pressures, the weak faces that set an island's level vanish beside the strong ones within it.
So an island's first cell carries its level, and the others their differences from that: in the level's row the strong
faces cancel exactly. Islands that lie in a larger, weaker one are treated in turn as its cells.
"""

from typing import TYPE_CHECKING

import numpy as np

from scalebridge.geometry.connectivity import clusters
from scalebridge.geometry.pieces import Contacts
from scalebridge.solvers.linear.multigrid.forest import FixedFaces
from scalebridge.solvers.voxel.diffusion.grid import Grid

if TYPE_CHECKING:
    from scipy import sparse

_STEP = 2e-3
# PETSc takes a diagonal below 2e-14 for zero. A power of two keeps the cancellation exact.
_UNIT = 2.0**25


def island_basis(
    grid: Grid, edges: Contacts, fixed: FixedFaces, cells: np.ndarray, unknown: np.ndarray
) -> "sparse.csr_array":
    """(unknowns, unknowns). `cells` are the active ones, and `unknown` has each cell's number, or −1."""
    from scipy import sparse

    count, piece, strong = int(unknown.max()) + 1, grid.pieces.number, _STEP
    basis = identity = sparse.eye_array(count, format="csr")
    while strong > grid.weakest:
        island = clusters(edges.pairs[edges.weights >= strong], len(grid.pieces.sizes))
        held = np.isin(island, island[piece[fixed.cells[fixed.conductances >= strong, 1]]])
        places = np.flatnonzero((grid.values >= strong)[grid.phase[cells]] & ~held[piece[cells]])
        members = cells[places]
        _, first, own = np.unique(island[piece[members]], return_index=True, return_inverse=True)
        rows, columns = unknown[members], unknown[members[first]][own]
        kept = (rows != columns) & (columns >= 0)
        basis = basis @ (identity + sparse.csr_array((np.ones(kept.sum()), (rows[kept], columns[kept])), basis.shape))
        cells, strong = np.delete(cells, np.delete(places, first)), strong * _STEP
    return basis * _UNIT
