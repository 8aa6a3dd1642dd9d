"""A level's elements and nodes. Voids have neither, so nothing is stored or computed for them."""

from typing import NamedTuple

import numpy as np

from scalebridge.solvers.kernels.compiled import inlined, kernel


class HexMesh(NamedTuple):
    """Elements are in the order of their layers along axis 0, and nodes in the order in which they touch them."""

    corners: np.ndarray
    """(elements, 8) their nodes."""
    materials: np.ndarray
    """(elements,) their rows of `matrices`."""
    matrices: np.ndarray
    """The ENTRIES of each material's element, times its volume."""
    scales: np.ndarray
    """Of each node. The unknowns are the displacements over these, which makes Jacobi's step the identity."""
    walls: np.ndarray
    """For each node, the bits of the axes on whose end faces it lies."""
    first_elements: np.ndarray
    """Of each layer, and one more; like the next."""
    first_nodes: np.ndarray


@kernel
def number_nodes(labels: np.ndarray, loads: np.ndarray, wraps: np.ndarray) -> tuple:
    """Corners, labels, walls, first elements and first nodes of the voxels that have any `loads`."""
    count, (layers, rows, columns) = int(np.count_nonzero(loads)), labels.shape
    corners, materials = np.empty((count, 8), np.int32), np.empty(count, np.int32)
    numbers = np.full((layers + 1, rows + 1, columns + 1), -1, np.int32)
    walls, first = np.empty(min(numbers.size, 8 * count), np.uint8), np.empty((2, layers + 1), np.int64)
    element = nodes = 0
    for i in range(layers):
        first[0, i], first[1, i] = element, nodes
        for j in range(rows):
            for k in range(columns):
                if not loads[i, j, k]:
                    continue
                for corner in range(8):
                    a, wall_0 = _placed(i + (corner >> 2), layers, wraps[0])
                    b, wall_1 = _placed(j + (corner >> 1 & 1), rows, wraps[1])
                    c, wall_2 = _placed(k + (corner & 1), columns, wraps[2])
                    if numbers[a, b, c] < 0:
                        numbers[a, b, c], walls[nodes] = nodes, 4 * wall_0 + 2 * wall_1 + wall_2
                        nodes += 1
                    corners[element, corner] = numbers[a, b, c]
                materials[element] = labels[i, j, k]
                element += 1
    first[0, layers], first[1, layers] = element, nodes
    return corners, materials, walls[:nodes].copy(), first[0].copy(), first[1].copy()


@inlined
def _placed(index: int, length: int, wraps: bool) -> tuple[int, bool]:
    return (0 if wraps and index == length else index), not wraps and index in (0, length)


@kernel
def node_scales(
    corners: np.ndarray, materials: np.ndarray, bounds: np.ndarray, nodes: int, damping: float
) -> np.ndarray:
    """From `bounds` on each material's eigenvalues. Those of the scaled matrix are then at most `damping`."""
    sums = np.zeros(nodes, np.float32)
    for element in range(len(corners)):
        for corner in range(8):
            sums[corners[element, corner]] += bounds[materials[element]]
    for node in range(nodes):
        sums[node] = np.sqrt(damping / sums[node]) if sums[node] else 1.0
    return sums
