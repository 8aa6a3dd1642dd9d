"""Stokes flow along one axis, by conjugate gradients on the pressure with inexact velocities.

The pressure solves S p = b with S = Gᵀ A⁻¹ G. Within a pore S is near the identity, and over many pores near Darcy's
operator, so the sum of those two inverses preconditions it. A step takes one multigrid cycle for that, one on each
component for its answer to the step, and one on each for what the earlier answers have missed.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scalebridge.names import StokesBoundary
from scalebridge.solvers.kernels.crew import Crew
from scalebridge.solvers.kernels.lanes import WIDTH
from scalebridge.solvers.linear.multigrid.cg import improve
from scalebridge.solvers.linear.multigrid.cycle import Multigrid
from scalebridge.solvers.voxel.diffusion.system import AxisFlow
from scalebridge.solvers.voxel.stokes import passes
from scalebridge.solvers.voxel.stokes.darcy import darcy_network
from scalebridge.solvers.voxel.stokes.faces import cell_layout, viscous_components
from scalebridge.solvers.voxel.stokes.passes import Cells
from scalebridge.solvers.voxel.stokes.stopping import Progress
from scalebridge.solvers.voxel.stokes.viscosity import ViscousCycle

# Darcy's cycle falls short of its inverse, and its conductances are too high for all but the smoothest pressures.
_DARCY_WEIGHT = np.float32(2.5)
_DARCY_SWEEPS = (1, 1)
_FIRST_GUESS = 0.01


class State(NamedTuple):
    """Flat and padded, under a pressure drop of 1 and with unit viscosity."""

    u: tuple[np.ndarray, ...]
    p: np.ndarray


class AxisStokes:
    def __init__(self, pores: AxisFlow, boundary: StokesBoundary, crew: Crew) -> None:
        """`pores` is diffusion through the same image: it knows what carries flow, and holds the pressures."""
        self._layout, self._crew = cell_layout(pores.grid, boundary), crew
        self._components = viscous_components(pores.grid, pores.active, boundary)
        self._r = np.zeros(len(self._components[0].drag), np.float32)
        self._cycles = [ViscousCycle(each.layout, each.drag, self._r, crew) for each in self._components]
        self.network = darcy_network(pores, self._layout, self._components, self._cycles, crew)
        """In place of `pores`, which may then be dropped before the iteration takes its memory."""
        self._grid = self.network.grid
        self._darcy = Multigrid(self.network.operator(), crew.size, relaxations=_DARCY_SWEEPS)
        improve(self.network, self._darcy, _FIRST_GUESS)

    @cached_property
    def state(self) -> State:
        return State(tuple(np.zeros((self._grid.ndim, len(self._r)), np.float32)), self.network.start)

    @cached_property
    def _cells(self) -> Cells:
        # The velocity's scratch is idle while the pressure needs its own.
        size, scratch = self._grid.size, (self._r, self._cycles[0].z)
        inflow, correction = (each[:size].astype(self._darcy.precision, copy=False) for each in scratch)
        earlier, direction = np.zeros((2, size), np.float32)
        return Cells(self._layout, self.network.active, inflow, earlier, correction, direction)

    def steps(self) -> Iterator[Progress]:
        """Without end. Each tells of the state as it then stands."""
        along = 0.0
        while True:
            dissipation, gain = self._relax()
            tortuosity = self._balance()
            norm, before, kept = self._precondition()
            yield Progress(dissipation, gain, norm, tortuosity)
            beta = max((norm - before) / along, 0.0) if along > 0 else 0.0
            along = norm + beta * kept
            self._crew.share(self._grid.shape[0], passes.turn, self._cells, np.float32(beta))
            self._advance(along)

    def mutual_dissipation(self, other: State) -> float:
        """With a flow through the same grid. Its error is the product of the two flows' errors."""
        return sum(self._residual(axis, other) for axis in range(self._grid.ndim))

    def _residual(self, axis: int, other: State) -> float:
        component, (u, p) = self._components[axis], self.state
        sums = np.zeros((component.layout.shape[0], WIDTH))
        self._crew.share(len(sums), passes.momentum, component, u[axis], p, other.u[axis], other.p, self._r, sums)
        return float(sums.sum())

    def _relax(self) -> tuple[float, float]:
        """Bring the velocity nearer to the pressure's own. Gives the dissipation, and what that has added to it."""
        before = gain = 0.0
        for axis, cycle in enumerate(self._cycles):
            before += self._residual(axis, self.state)
            factor, own_gain = cycle.run()
            self._add(self.state.u[axis], factor, cycle.z)
            gain += own_gain
        return before + gain, gain

    def _balance(self) -> float:
        """Find each cell's net inflow. Gives the mean speed at their centres, over the mean velocity along the axis."""
        grid, u, sums = self._grid, self.state.u, np.zeros((self._grid.shape[0], 4, WIDTH))
        per_edge = grid.three(tuple(each.per_edge for each in self._components), np.float32(0))
        self._crew.share(len(sums), passes.inflow, self._cells, grid.three(u, u[0]), per_edge, sums)
        speed, *velocity = sums.sum(axis=(0, 2)).tolist()
        along = velocity[grid.of_three(self.network.axis)]
        return speed / along if along > 0 else np.inf

    def _precondition(self) -> list[float]:
        cells, sums = self._cells, np.zeros((self._grid.shape[0], 3, WIDTH))
        self._darcy.apply(cells.inflow, cells.correction)
        self._crew.share(len(sums), passes.precondition, cells, _DARCY_WEIGHT, sums)
        return sums.sum(axis=(0, 2)).tolist()

    def _advance(self, along: float) -> None:
        """The best step along the direction, whose product with the inflow is `along`."""
        direction, answers = self._cells.direction, []
        for component, cycle in zip(self._components, self._cycles, strict=True):
            self._crew.share(component.layout.shape[0], passes.gradient, component, direction, self._r)
            answers.append(cycle.run())
        curvature = sum(gain for _, gain in answers)
        alpha = along / curvature if curvature > 0 else 0.0
        self._add(self.state.p, alpha, direction)
        for u, (factor, _), cycle in zip(self.state.u, answers, self._cycles, strict=True):
            self._add(u, -alpha * factor, cycle.z)

    def _add(self, values: np.ndarray, factor: float, change: np.ndarray) -> None:
        self._crew.share(len(values), passes.add_multiple, values, values.dtype.type(factor), change)
