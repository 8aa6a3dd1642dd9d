"""A direct solve, for small or flat meshes on which the multigrid stalls: rigid grains in a rubber, or ν near 0.5."""

import numpy as np

from scalebridge.solvers.voxel.elasticity.element import CORNERS, ENTRIES
from scalebridge.solvers.voxel.elasticity.mesh import HexMesh

# Their factors take up to about a gigabyte.
_MOST_NODES, _MOST_NODES_IF_FLAT = 10_000, 150_000
# Hinged grains make the matrix singular.
_SHIFT = 1e-11
_MODES = np.kron(np.where(CORNERS[:, None], 2 * CORNERS - 1, 1).prod(axis=2), np.eye(3))


def is_factorisable(mesh: HexMesh) -> bool:
    is_flat = mesh.corners[0, 0] == mesh.corners[0, 1]
    return len(mesh.scales) <= (_MOST_NODES_IF_FLAT if is_flat else _MOST_NODES)


def corrections(mesh: HexMesh, free: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """(nodes, 3, lanes) that balance the scaled `residual`. `free` is (8, 3, lanes), by a node's walls."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    nodes, count = len(mesh.scales), len(mesh.corners)
    unknowns = (3 * mesh.corners[:, :, None] + np.arange(3)).ravel()
    gathered = sparse.csr_array((mesh.scales[unknowns // 3].astype(float), (np.arange(24 * count), unknowns)))
    modes = sparse.kron(sparse.eye_array(count), _MODES, "csr") @ gathered
    rows, columns = ((24 * np.arange(count)[:, None] + each).ravel() for each in ENTRIES.T)
    upper = sparse.csr_array((mesh.matrices[mesh.materials].ravel().astype(float), (rows, columns)), (24 * count,) * 2)
    matrix = modes.T @ (upper + sparse.triu(upper, 1).T) @ modes + _SHIFT * sparse.eye_array(3 * nodes)
    found, forces = np.zeros((3 * nodes, free.shape[2])), residual[:nodes].reshape(3 * nodes, -1).astype(float)
    patterns, which = np.unique(free[mesh.walls].reshape(3 * nodes, -1) > 0, axis=1, return_inverse=True)
    for number, moving in enumerate(patterns.T):
        chosen = np.ix_(moving, (which.ravel() == number) & forces.any(axis=0))
        if forces[chosen].size:
            factors = splu(matrix[moving][:, moving].tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
            found[chosen] = factors.solve(forces[chosen])
    return found.reshape(nodes, 3, -1)
