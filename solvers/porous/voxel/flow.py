"""Flow through a medium along its axes, and the permeability tensor that follows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod

import numpy as np

from scalebridge.solvers.compiled import kernel
from scalebridge.solvers.errors import ProblemError
from scalebridge.solvers.porous.medium import Boundary, Flow, Medium
from scalebridge.solvers.porous.voxel import multigrid
from scalebridge.solvers.porous.voxel.grid import Grid, padded_shape
from scalebridge.solvers.porous.voxel.system import System, edges_inside, pose

# Peak bytes for each cell: enough for real scans. Voxel-sized noise coarsens badly and can take twice as much.
_TUNED_BYTES, _PHASES_BYTES, _ASSEMBLED_BYTES, _FIELD_BYTES = 60, 170, 1200, 80


@dataclass(frozen=True)
class FlowSolver:
    backend: str = "auto"
    """`auto`, `petsc` or `scipy`."""
    tolerance: float = 1e-4
    """Relative error of each diagonal entry of k. The fields' error is about its square root."""
    threads: int = 1
    petsc_options: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.backend not in ("auto", "petsc", "scipy"):
            raise ProblemError(f"the solver must be auto, petsc or scipy, not {self.backend!r}")
        if not 1e-12 <= self.tolerance <= 0.1:
            raise ProblemError(f"the tolerance must lie between 1e-12 and 0.1, not {self.tolerance:g}")

    def bytes_needed(self, shape: tuple[int, ...], plain: bool = True, fields: int = 0) -> int:
        """`plain`: one permeable phase and cubic voxels. `fields`: for how many axes they are kept."""
        solving = _ASSEMBLED_BYTES if self.backend != "auto" else _TUNED_BYTES if plain else _PHASES_BYTES
        return prod(padded_shape(shape)) * (solving + fields * _FIELD_BYTES)

    def solve(
        self,
        medium: Medium,
        boundary: Boundary,
        axes: Sequence[int] | None = None,
        fields: bool = False,
        start: Mapping[int, np.ndarray] | None = None,
    ) -> Flow:
        """`start` may give, for an axis, a guess of `Fields.pressure`."""
        grid = Grid(medium, boundary)
        inner = edges_inside(grid)
        axes = range(grid.ndim) if axes is None else axes
        k, (error, connected) = np.full((grid.ndim,) * 2, np.nan), np.full((2, grid.ndim), np.nan)
        kept, earlier, iterations = {}, dict[int, np.ndarray](), 0
        for axis in axes:
            guess = np.nan_to_num(start[axis]) / (grid.shape[axis] * medium.edges[axis]) if start else None
            system = pose(grid, inner, axis, guess)
            connected[axis] = grid.cell_counts @ system.flowing / prod(grid.shape)
            dissipation, error[axis], steps = self._relax(system) if connected[axis] else (0.0, 0.0, 0)
            k[axis, axis], iterations = system.permeability(dissipation), iterations + steps
            if boundary == "periodic":
                for other, pressure in earlier.items():
                    mixed = _mixed_dissipation(system, pressure) if connected[axis] and connected[other] else 0.0
                    ratio = grid.shape[other] * grid.edges[other] / system.length
                    k[axis, other] = k[other, axis] = system.permeability(mixed) * ratio
                if axis != axes[-1]:
                    earlier[axis] = system.pressure
            if fields:
                kept[axis] = system.fields()
            del system
        # Digits beyond these are rounding error, and an open image should give exactly 1.
        rounded = np.array([[float(f"{entry:.13g}") for entry in row] for row in k.tolist()])
        return Flow(rounded, error, connected, iterations, kept)

    def _relax(self, system: System) -> tuple[float, float, int]:
        if self.backend == "auto":
            return multigrid.relax(system, self.tolerance, self.threads)
        from scalebridge.solvers.porous.voxel.assembled import petsc_inverse, relax_assembled, scipy_inverse

        if self.backend == "petsc":
            return relax_assembled(system, self.tolerance, lambda matrix: petsc_inverse(matrix, self.petsc_options))
        return relax_assembled(system, self.tolerance, lambda matrix: scipy_inverse(matrix, system.grid.ndim))


def _mixed_dissipation(system: System, other: np.ndarray) -> float:
    grid = system.grid
    return sum(
        weight * _sum_over_faces(faces, stride, system.active, system.pressure, other)
        for weight, faces, stride in zip(grid.weights, grid.faces, grid.strides, strict=True)
    )


@kernel
def _sum_over_faces(faces: np.ndarray, stride: int, active: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for cell in range(stride, len(faces)):
        if active[cell]:
            total += faces[cell] * (first[cell] - first[cell - stride]) * (second[cell] - second[cell - stride])
    return total
