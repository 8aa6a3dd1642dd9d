"""Our linear solver for grids: flexible conjugate gradients around the multigrid cycle.

The solution and its residual are formed in double precision and everything else, at moderate contrast, in single.
Sums run over fixed parts of the grid in a fixed order, so the result does not depend on the number of threads.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from scalebridge.solvers.kernels.compiled import inlined, inner_kernel
from scalebridge.solvers.kernels.lanes import WIDTH
from scalebridge.solvers.kernels.team import STOP, barrier, read, run_team, share
from scalebridge.solvers.linear.interface import Solution, System, not_converged
from scalebridge.solvers.linear.multigrid import stencils
from scalebridge.solvers.linear.multigrid.cycle import Cycle, GridOperator, Multigrid, mirror, run_cycle
from scalebridge.solvers.linear.multigrid.stencils import Sums

_MOST_ITERATIONS = 500
# The estimate extrapolates the convergence so far, which tends to slow down: most of all at high contrast, where
# the errors within the better phase go first, and fast.
_SAFETY = 30.0
_SAFETY_AT_HIGH_CONTRAST = 300.0
_HIGH_CONTRAST = 10


class FixedFaces(NamedTuple):
    cells: np.ndarray
    """(m, 2): ghost cells of fixed value, and their neighbours inside."""
    conductances: np.ndarray


class GridSystem(System, Protocol):
    @property
    def start(self) -> np.ndarray:
        """Flat and padded, with the fixed values in the cells that are not active. It is improved in place."""
        ...

    @property
    def fixed(self) -> FixedFaces: ...

    def operator(self) -> GridOperator: ...

    def reset(self) -> None:
        """Make `start` a fresh guess again."""


class _Krylov(NamedTuple):
    x: np.ndarray
    r: np.ndarray
    z: np.ndarray
    p: np.ndarray
    sums: Sums
    drops: np.ndarray
    """By how much each iteration has lowered the dissipation. Entry 0 tells all threads to stop."""


class _Outcome(NamedTuple):
    dissipation: float
    error: float
    iterations: int


@dataclass(frozen=True)
class GridSolver:
    tolerance: float
    threads: int = 1

    def solve(self, system: GridSystem) -> Solution:
        operator, iterations = system.operator(), 0
        safety = _SAFETY if operator.contrast < _HIGH_CONTRAST else _SAFETY_AT_HIGH_CONTRAST
        # Single precision now and then breaks down near its largest contrast; double then starts again.
        for double in (False, True):
            multigrid = Multigrid(operator, self.threads, double)
            parts = len(multigrid.cycle.parts) - 1
            r, z, p = np.zeros((3, len(system.start)), multigrid.precision)
            krylov = _Krylov(system.start, r, z, p, Sums(*np.zeros((4, parts, WIDTH))), np.zeros(_MOST_ITERATIONS + 1))
            arguments = multigrid.cycle, system.fixed, krylov, self.tolerance, safety
            outcome = run_team(multigrid.threads, _iterate, *arguments, interruptible=parts > 1)
            iterations += outcome.iterations
            if outcome.error <= self.tolerance:
                return Solution.single(system.start, outcome.dissipation / 2, outcome.error, iterations)
            if multigrid.precision == np.float64:
                break
            system.reset()
        raise not_converged(outcome.error, self.tolerance)


@inlined
def _total(partial: np.ndarray) -> float:
    total = 0.0
    for part in range(len(partial)):
        for lane in range(WIDTH):
            total += partial[part, lane]
    return total


@inlined
def _estimate(drops: np.ndarray, done: int) -> float:
    """Each iteration lowers the dissipation by a known amount; sum the rest as a geometric series."""
    if done < 4:
        return np.inf
    ratio = max(drops[done] / drops[done - 1], drops[done - 1] / drops[done - 2])
    if ratio >= 1:
        ratio = (drops[done] / drops[done - 3]) ** (1 / 3)
    return drops[done] * ratio / (1 - ratio) if ratio < 1 else np.inf


@inner_kernel
def _iterate(
    team: np.ndarray, rank: int, cycle: Cycle, fixed: FixedFaces, krylov: _Krylov, tolerance: float, safety: float
) -> _Outcome:
    x, r, z, p, sums, drops = krylov
    stencil, parts = cycle.stencil, cycle.parts
    first_part, last_part = share(team, rank, len(parts) - 1)
    low, high = parts[first_part], parts[last_part]
    curvature, previous, done = 0.0, np.inf, 0
    while True:
        for part in range(first_part, last_part):
            stencils.residual(stencil, parts[part], parts[part + 1], x, r, z, cycle.colours[0], sums.dissipation[part])
        if rank == 0:
            # Only one thread looks, so that all decide alike.
            drops[0] = read(team, STOP)
        mirror(team, rank, cycle.ghosts, z)
        dissipation = _total(sums.dissipation) / 2
        for face in range(len(fixed.cells)):
            dissipation += fixed.conductances[face] * (x[fixed.cells[face, 0]] - x[fixed.cells[face, 1]]) ** 2 / 2
        # A step this small is rounding error: the start was exact.
        exact = done > 0 and drops[done] <= 1e-15 * dissipation
        error = 1e-15 if exact else safety * _estimate(drops, done) / dissipation
        if not dissipation <= previous * (1 + tolerance):
            return _Outcome(dissipation, np.inf, done)
        if error <= tolerance or done == len(drops) - 1 or drops[0]:
            return _Outcome(dissipation, error, done)
        previous = dissipation

        run_cycle(team, rank, cycle, 1, r, z)
        for part in range(first_part, last_part):
            stencils.products(stencil, parts[part], parts[part + 1], r, z, p, sums, part)
        barrier(team)
        coupling, along = -_total(sums.coupling), _total(sums.along)
        beta = -coupling / curvature if curvature > 0 else 0.0
        curvature = beta * coupling - _total(sums.curvature)
        alpha = along / curvature if curvature > 0 else 0.0
        done += 1
        # The first and last threads also take the ghost planes.
        if rank == 0:
            drops[done] = alpha * along
            for cell in range(low % WIDTH):
                p[cell] = z[cell] + p.dtype.type(beta) * p[cell]
                x[cell] += alpha * p[cell]
        start = low % WIDTH if rank == 0 else low
        stencils.advance(start, len(x) - WIDTH if last_part == len(parts) - 1 else high, alpha, beta, z, p, x)
        barrier(team)
