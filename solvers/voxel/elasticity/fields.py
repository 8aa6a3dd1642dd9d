"""Strain in each voxel."""

import numpy as np

from scalebridge.solvers.kernels.compiled import kernel
from scalebridge.solvers.materials.elasticity import ENTRY_AT
from scalebridge.solvers.voxel.elasticity.mesh import HexMesh


@kernel
def strain_field(
    mesh: HexMesh, solution: np.ndarray, lane: int, load: int, loads: np.ndarray, edges: np.ndarray, strain: np.ndarray
) -> None:
    """Add to `strain` (*shape, 6) each element's mean, with engineering shears, under the unit strain `load`."""
    rows, element = strain.reshape(-1, 6), 0
    for voxel, own in enumerate(loads.ravel()):
        if not own:
            continue
        rows[voxel, load] = own >> load & 1
        for corner in range(8):
            node = mesh.corners[element, corner]
            for axis in range(3):
                slope = mesh.scales[node] * (2 * (corner >> (2 - axis) & 1) - 1) / (4 * edges[axis])
                for component in range(3):
                    rows[voxel, ENTRY_AT[axis, component]] += slope * solution[node, component, lane]
        element += 1
