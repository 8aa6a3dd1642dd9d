"""Conjugate gradients for several loads at once, preconditioned by a few of the same steps on a coarser level."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from scalebridge.solvers.kernels.crew import ALONE, Crew
from scalebridge.solvers.kernels.lanes import WIDTH, aligned_zeros
from scalebridge.solvers.voxel.elasticity import sweeps
from scalebridge.solvers.voxel.elasticity.coarsening import CellGrid, Transfer, coarsened
from scalebridge.solvers.voxel.elasticity.factorised import corrections
from scalebridge.solvers.voxel.elasticity.mesh import HexMesh
from scalebridge.solvers.voxel.elasticity.sweeps import BLOCK, LoadVectors

# Loose and hinged grains make the matrices singular, and rounding would send them off along their free motions. So a
# coarse matrix gets a shift, well below its smoothest mode, and a step on the finest counts on some least curvature.
_SHIFT, _LEAST_SHIFT, _LEAST_CURVATURE = 3e-3, 1e-6, 1e-7
_MOST_SLABS = 32
_SMALLEST_SHARED, _FEWEST_HELD_TO_SHARE = 8000, 30_000
_FEWEST_CELLS = 2
_REPEATED_LEVELS = 3


@dataclass(frozen=True)
class MeshHierarchy:
    meshes: list[HexMesh]
    transfers: list[Transfer]
    shifts: list[float]

    @classmethod
    def of(cls, mesh: HexMesh, grid: CellGrid) -> MeshHierarchy:
        meshes, transfers, shifts = [mesh], [], [0.0]
        while max(map(len, grid.widths)) > _FEWEST_CELLS:
            mesh, grid, transfer = coarsened(mesh, grid)
            meshes.append(mesh)
            transfers.append(transfer)
            shifts.append(max(_SHIFT / max(map(len, grid.widths)) ** 2, _LEAST_SHIFT))
        return cls(meshes, transfers, shifts)

    def bytes_needed(self, width: int) -> int:
        """With the vectors of a `MeshLevel`."""
        own = sum(array.nbytes for part in (*self.meshes, *self.transfers) for array in part)
        return own + sum(len(mesh.scales) for mesh in self.meshes) * len(LoadVectors._fields) * 3 * 4 * width


class MeshLevel:
    """One mesh with its vectors, and the levels below it."""

    def __init__(self, hierarchy: MeshHierarchy, width: int, crew: Crew, inner_steps: int, depth: int = 0) -> None:
        self.mesh = mesh = hierarchy.meshes[depth]
        nodes = len(mesh.scales)
        self.lanes, self._blocks, self._shift = (0,) * width, -(-nodes // BLOCK), hierarchy.shifts[depth]
        self.vectors = LoadVectors(*(aligned_zeros(self._blocks * BLOCK, 3, width=width) for _ in LoadVectors._fields))
        self._crew = crew if nodes >= _SMALLEST_SHARED else ALONE
        self._sums, self._phases = np.zeros((self._blocks, 2, WIDTH)), _phases(len(mesh.first_elements) - 1)
        self._held, self._free = np.flatnonzero(mesh.walls), np.ones((8, 3, width), np.float32)
        self._coarse, self._inner_steps = None, inner_steps
        if depth < len(hierarchy.transfers):
            self._coarse, self._transfer = (
                MeshLevel(hierarchy, width, crew, inner_steps, depth + 1),
                hierarchy.transfers[depth],
            )
            # A second step must not cost more than the level above, and far down it gains nothing.
            if depth >= _REPEATED_LEVELS or (3 * len(self._coarse.mesh.scales) > nodes and depth % 2):
                self._inner_steps = 1

    def prescribe(self, free: np.ndarray) -> None:
        """(8, 3, lanes): 0 for the components that a node with these walls has prescribed."""
        self._free = free
        if self._coarse:
            self._coarse.prescribe(free)

    def balance(self, loading: np.ndarray, imposed: np.ndarray) -> np.ndarray:
        """Set the residual from the solution. Returns the sums of the uniform modes' forces, like `imposed`."""
        stresses = np.zeros((len(self.mesh.first_elements) - 1, *imposed.shape))
        self.clear(self.vectors.residual)
        for slabs in self._phases:
            self._crew.share(
                len(slabs),
                sweeps.out_of_balance,
                self.mesh,
                self.lanes,
                self.vectors,
                loading,
                imposed,
                stresses,
                slabs,
            )
        self._hold(self.vectors.residual)
        return stresses.sum(axis=0)

    def steps(self, noise: np.ndarray | float = 0.0) -> Iterator[np.ndarray]:
        """Improve the solution, given its residual. Each step yields by how much xᵀAx − 2bᵀx has fallen.

        A lane rests once its residual's square is below `noise`, which may be set between steps.
        """
        vectors = self.vectors
        self._crew.share(self._blocks, sweeps.overwrite, vectors.residual, vectors.work, 1.0, self._sums)
        earlier = np.zeros(len(self.lanes))
        while True:
            square = self._sum(0)
            slope = self._new_direction(square, earlier) * (square > noise)
            self._crew.share(self._blocks, sweeps.overwrite, vectors.direction, vectors.work, 0.0, self._sums)
            curvature = self._shift * self._sum(0) + self._multiply(vectors.direction, vectors.work, 1.0)
            length, earlier = _ratio(slope, np.maximum(curvature, _LEAST_CURVATURE * self._sum(0))), slope
            self._crew.share(self._blocks, sweeps.advance, vectors, self._spread(length), self._shift, self._sums)
            yield length * (2 * slope - length * curvature)

    def solve_directly(self) -> np.ndarray:
        """Correct the solution, given its residual. Returns by how much xᵀAx − 2bᵀx falls."""
        vectors, nodes = self.vectors, len(self.mesh.scales)
        change = corrections(self.mesh, self._free, vectors.residual)
        vectors.solution[:nodes] += change
        return (change * vectors.residual[:nodes]).sum(axis=(0, 1))

    def _new_direction(self, square: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        """Jacobi's step, the coarse correction and Jacobi's step again, added to what is kept of the last direction.

        Returns its product with the residual. That is known before the direction itself, which saves a vector.
        """
        vectors, coarse = self.vectors, self._coarse
        if coarse is None:
            vectors.direction[:] = (
                vectors.residual + self._spread(_ratio(square, earlier))[: len(square)] * vectors.direction
            )
            return square
        slope = 2 * square - self._multiply(vectors.residual, vectors.work, -1.0)
        between = self.mesh, coarse.mesh, self._transfer, self.lanes
        coarse.clear(coarse.vectors.residual)
        for slabs in coarse._phases:
            self._crew.share(len(slabs), sweeps.restrict, *between, vectors.work, coarse.vectors.residual, slabs)
        slope += coarse._solve(self._inner_steps)
        kept = self._spread(_ratio(slope, earlier))
        self._crew.share(self._blocks, sweeps.prolong, *between, coarse.vectors.solution, vectors, kept)
        self._multiply(vectors.work, vectors.direction, -1.0)
        return slope

    def _solve(self, count: int) -> np.ndarray:
        """Roughly, for the residual as the right-hand side b. Returns bᵀx."""
        self._hold(self.vectors.residual)
        self.clear(self.vectors.solution)
        steps = self.steps()
        return sum(next(steps) for _ in range(count if self._coarse else 3)) - self._sum(1)

    def _multiply(self, values: np.ndarray, forces: np.ndarray, sign: float) -> np.ndarray:
        energies = np.zeros((len(self.mesh.first_elements) - 1, len(self.lanes)))
        for slabs in self._phases:
            self._crew.share(len(slabs), sweeps.multiply, self.mesh, self.lanes, values, forces, sign, energies, slabs)
        self._hold(forces)
        return energies.sum(axis=0)

    def _hold(self, values: np.ndarray) -> None:
        if count := len(self._held):
            crew = self._crew if count >= _FEWEST_HELD_TO_SHARE else ALONE
            crew.share(count, sweeps.hold, self.mesh.walls, self._held, self.lanes, self._free, values)

    def clear(self, values: np.ndarray) -> None:
        self._crew.share(len(values), lambda start, stop: values[start:stop].fill(0))

    def _sum(self, which: int) -> np.ndarray:
        return self._sums[:, which].reshape(-1, len(self.lanes)).sum(axis=0)

    def _spread(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([values.astype(np.float32)] * (WIDTH // len(values)))


def _phases(layers: int) -> list[np.ndarray]:
    """Two lists of ranges of layers, of which none touches another of its list, whatever the number of threads."""
    if layers < 16:
        return [np.array([[0, layers]])]
    ends = np.linspace(0, layers, min(layers // 6, _MOST_SLABS) // 2 * 2 + 1).astype(int)
    return [np.column_stack([ends[:-1], ends[1:] - 1]), np.column_stack([ends[1:] - 1, ends[1:]])]


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """0 for a lane with nothing left to do."""
    return np.divide(above, below, out=np.zeros(len(above)), where=(below > 1e-30) & (above > 0))
