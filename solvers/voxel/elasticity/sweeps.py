"""The passes over one level. Each takes a range of slabs or blocks, which threads can share without any change."""

from typing import NamedTuple

import numpy as np

from scalebridge.solvers.kernels.compiled import inner_kernel
from scalebridge.solvers.kernels.lanes import WIDTH, fma, load, splat, store
from scalebridge.solvers.voxel.elasticity.coarsening import Transfer
from scalebridge.solvers.voxel.elasticity.instructions import add_forces, add_loaded_forces, add_node, mask_node
from scalebridge.solvers.voxel.elasticity.mesh import HexMesh

BLOCK = 256
"""Nodes; or vectors of WIDTH numbers."""


class LoadVectors(NamedTuple):
    """Each (nodes, 3, lanes), padded to whole blocks."""

    solution: np.ndarray
    residual: np.ndarray
    direction: np.ndarray
    work: np.ndarray


@inner_kernel
def multiply(
    mesh: HexMesh, lanes: tuple, values: np.ndarray, forces: np.ndarray, sign: float, energies: np.ndarray,
    slabs: np.ndarray, start: int, stop: int,
) -> None:  # fmt: skip
    """forces += sign × A values; each layer's share of valuesᵀ A values goes to `energies`."""
    for slab in range(start, stop):
        for layer in range(slabs[slab, 0], slabs[slab, 1]):
            for element in range(mesh.first_elements[layer], mesh.first_elements[layer + 1]):
                material = mesh.materials[element]
                add_forces(
                    lanes, forces, values, mesh.scales, mesh.corners, element, mesh.matrices, material,
                    np.float32(sign), energies, layer,
                )  # fmt: skip


@inner_kernel
def out_of_balance(
    mesh: HexMesh, lanes: tuple, vectors: LoadVectors, loading: np.ndarray, imposed: np.ndarray, stresses: np.ndarray,
    slabs: np.ndarray, start: int, stop: int,
) -> None:  # fmt: skip
    """Take the elements' forces off the residual. `loading` has their rows of `imposed` and `stresses`."""
    for slab in range(start, stop):
        for layer in range(slabs[slab, 0], slabs[slab, 1]):
            own = stresses[layer]
            for element in range(mesh.first_elements[layer], mesh.first_elements[layer + 1]):
                add_loaded_forces(
                    lanes, vectors.residual, vectors.solution, mesh.scales, mesh.corners, element, mesh.matrices,
                    mesh.materials[element], np.float32(-1), own, loading[element], imposed,
                )  # fmt: skip


@inner_kernel
def hold(
    walls: np.ndarray, nodes: np.ndarray, lanes: tuple, free: np.ndarray, values: np.ndarray, start: int, stop: int
) -> None:
    """Zero what is prescribed: `free` is (8, 3, lanes), by a node's walls."""
    for node in nodes[start:stop]:
        mask_node(lanes, values, node, free, np.int64(walls[node]))


@inner_kernel
def restrict(
    fine: HexMesh, coarse: HexMesh, transfer: Transfer, lanes: tuple, source: np.ndarray, target: np.ndarray,
    slabs: np.ndarray, start: int, stop: int,
) -> None:  # fmt: skip
    for slab in range(start, stop):
        for node in range(transfer.first_nodes[slabs[slab, 0]], transfer.first_nodes[slabs[slab, 1]]):
            place, owner, inverse = transfer.places[node], transfer.owners[node], np.float32(1) / fine.scales[node]
            for each in range(transfer.counts[place]):
                parent = coarse.corners[owner, transfer.corners[place, each]]
                weight = transfer.weights[place, each] * coarse.scales[parent] * inverse
                add_node(lanes, target, parent, source, node, weight)


@inner_kernel
def prolong(
    fine: HexMesh, coarse: HexMesh, transfer: Transfer, lanes: tuple, source: np.ndarray, vectors: LoadVectors,
    kept: np.ndarray, start: int, stop: int,
) -> None:  # fmt: skip
    """work = residual + P source, and direction = kept × direction + work + residual."""
    rows, work = BLOCK * 3 * len(lanes) // WIDTH, vectors.work
    for block in range(start, stop):
        for row in range(block * rows, (block + 1) * rows):
            store(work, row, load(vectors.residual, row))
        for node in range(block * BLOCK, min((block + 1) * BLOCK, len(transfer.owners))):
            place, owner, inverse = transfer.places[node], transfer.owners[node], np.float32(1) / fine.scales[node]
            for each in range(transfer.counts[place]):
                parent = coarse.corners[owner, transfer.corners[place, each]]
                weight = transfer.weights[place, each] * coarse.scales[parent] * inverse
                add_node(lanes, work, node, source, parent, weight)
        for row in range(block * rows, (block + 1) * rows):
            smoothed = load(work, row) + load(vectors.residual, row)
            store(vectors.direction, row, fma(load(kept, 0), load(vectors.direction, row), smoothed))


@inner_kernel
def advance(vectors: LoadVectors, step: np.ndarray, shift: float, sums: np.ndarray, start: int, stop: int) -> None:
    """Step along the direction, whose product with A is in `work`, and leave the new residual there as well.

    `sums` (blocks, 2, WIDTH) gets the residual's products with itself and with the solution.
    """
    rows, length = vectors.work.size // len(sums) // WIDTH, load(step, 0)
    for block in range(start, stop):
        square = mixed = splat(np.float32(0))
        for row in range(block * rows, (block + 1) * rows):
            direction = load(vectors.direction, row)
            solution = fma(length, direction, load(vectors.solution, row))
            residual = load(vectors.residual, row) - length * fma(np.float32(shift), direction, load(vectors.work, row))
            store(vectors.solution, row, solution)
            store(vectors.residual, row, residual)
            store(vectors.work, row, residual)
            square, mixed = fma(residual, residual, square), fma(residual, solution, mixed)
        store(sums, 2 * block, square)
        store(sums, 2 * block + 1, mixed)


@inner_kernel
def overwrite(source: np.ndarray, target: np.ndarray, factor: float, sums: np.ndarray, start: int, stop: int) -> None:
    """target = factor × source; `sums` gets the source's square."""
    rows = source.size // len(sums) // WIDTH
    for block in range(start, stop):
        square = splat(np.float32(0))
        for row in range(block * rows, (block + 1) * rows):
            value = load(source, row)
            store(target, row, value * np.float32(factor))
            square = fma(value, value, square)
        store(sums, 2 * block, square)
