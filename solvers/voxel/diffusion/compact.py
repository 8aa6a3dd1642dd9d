"""Flow through a large image in two thirds of the memory: what the iteration needs, in the fewest bytes that serve.

Pressures are whole numbers, of which 2³⁰ make the drop. The residual only steers the preconditioner, and is formed anew
in each iteration, so eight bits of it are enough. The grid is dropped before the iteration takes its memory.
"""

from dataclasses import dataclass, replace

import numpy as np

from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.linear.multigrid.cg import FRAGILE_CONTRAST, GridSolver
from scalebridge.solvers.linear.multigrid.cycle import GridOperator
from scalebridge.solvers.linear.multigrid.forest import FixedFaces
from scalebridge.solvers.voxel.diffusion.grid import Grid
from scalebridge.solvers.voxel.diffusion.results import Along
from scalebridge.solvers.voxel.diffusion.system import AxisFlow, pose

FEWEST_VOXELS = 2**18
_DROP = np.int32(2**30)
_TIGHTEST, _ROUNDING_OF_SUMS = 1e-6, 1e-9


def suits(voxels: int, boundary: str, contrast: float, solver: SolverChoice) -> bool:
    is_easy = contrast < FRAGILE_CONTRAST and solver.tolerance >= _TIGHTEST
    return voxels >= FEWEST_VOXELS and boundary == "sealed" and solver.backend == "auto" and is_easy


@dataclass(frozen=True)
class CompactFlow:
    start: np.ndarray
    fixed: FixedFaces
    operator: GridOperator
    connected: float
    permeability: float
    """For each unit of dissipation."""
    rounding: float
    """Of the faces' conductances."""

    @classmethod
    def of(cls, grid: Grid, axis: int) -> CompactFlow:
        """It keeps nothing of the grid that it does not need."""
        flow = pose(grid, axis, drop=_DROP)
        operator = flow.operator().of_red_cells(grid.crew)
        if grid.faces.dtype == np.uint8:
            operator = replace(operator, stencil=operator.stencil.by_neighbours(_conductances_into(flow)))
        return cls(
            flow.start, flow.fixed, operator, flow.connected, flow.permeability(float(_DROP) ** -2), grid.rounding
        )

    def solve(self, solver: GridSolver) -> Along | None:
        """None if this precision is not enough."""
        if not self.connected:
            return Along(0.0, 0.0, 0.0, 0)
        dissipation, error, iterations, _ = solver.estimate(self.start, self.fixed, self.operator)
        if not error <= solver.tolerance:
            return None
        return Along(
            self.permeability * dissipation, self.connected, max(error, self.rounding, _ROUNDING_OF_SUMS), iterations
        )


def _conductances_into(flow: AxisFlow) -> np.ndarray:
    """With one permeable phase, a face from an active cell conducts by what lies beyond it alone."""
    into, (outside, inside) = flow.grid.crew.copy(flow.active), flow.fixed.cells.T
    into[outside] = flow.grid.faces[flow.axis][np.maximum(outside, inside)]
    return into
