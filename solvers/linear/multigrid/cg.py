"""Our linear solver for grids: flexible conjugate gradients around the multigrid cycle.

The solution and its residual are formed in double precision and everything else, at moderate contrast, in single.
Sums run over fixed parts of the grid in a fixed order, so the result does not depend on the number of threads.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from scalebridge.solvers.kernels.compiled import inlined, inner_kernel
from scalebridge.solvers.kernels.lanes import SHORT, WIDTH
from scalebridge.solvers.kernels.team import barrier, run_team, share
from scalebridge.solvers.linear.interface import Solution, System, not_converged, relative_excess
from scalebridge.solvers.linear.multigrid import stencils
from scalebridge.solvers.linear.multigrid.cycle import (
    LARGEST_CONTRAST_IN_SINGLE,
    Cycle,
    GridOperator,
    Multigrid,
    mirror,
    run_cycle,
)
from scalebridge.solvers.linear.multigrid.forest import FixedFaces, drained, strongest_forest
from scalebridge.solvers.linear.multigrid.stencils import Sums

_MOST_ITERATIONS = 500
_ROUNDING = 1e-15
# Rounding adds a sixth to a face's squared difference. An iteration leaves some more, and a cell has three faces.
_NOISE_OF_A_WHOLE_NUMBER = 2.0
# Steps below that noise round to nothing. Along a winding channel they stall with twenty times as much still to go.
_SAFETY_AT_THE_NOISE = 1000.0
# The estimate extrapolates the convergence so far, which tends to slow down: most of all at high contrast, where
# the errors within the better phase go first, and fast.
_SAFETY = 30.0
_SAFETY_AT_HIGH_CONTRAST = 300.0
FRAGILE_CONTRAST = 10
"""From here on that holds, and single precision may break down."""
# Beyond this those errors can hide all others, and no factor is safe: the estimate only says when to try the bound.
LARGEST_CONTRAST_ESTIMATED = LARGEST_CONTRAST_IN_SINGLE
# Late iterations can stall for a step, which the estimate takes for the end.
_TIGHTEST_ESTIMATED = 1e-8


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
    """By how much each iteration has lowered the dissipation."""


class _Goal(NamedTuple):
    tolerance: float
    safety: float
    exact_ghosts: bool
    noise: float = 0.0
    """The dissipation that the rounding of the values may add."""


class Outcome(NamedTuple):
    dissipation: float
    error: float
    iterations: int
    curvature: float
    """Along the last direction."""


_FRESH = Outcome(np.inf, np.inf, 0, 0.0)


@dataclass(frozen=True)
class GridSolver:
    tolerance: float
    threads: int = 1

    def solve(self, system: GridSystem) -> Solution:
        operator = system.operator()
        solve = self._bounded if self.proves(operator.contrast) else self._estimated
        outcome = solve(system, operator)
        if not outcome.error <= self.tolerance:
            raise not_converged(outcome.error, self.tolerance)
        return Solution.single(system.start, outcome.dissipation / 2, max(outcome.error, _ROUNDING), outcome.iterations)

    def proves(self, contrast: float) -> bool:
        """Whether it stops on a bound, and not on an estimate."""
        return contrast > LARGEST_CONTRAST_ESTIMATED or self.tolerance < _TIGHTEST_ESTIMATED

    def estimate(self, start: np.ndarray, fixed: FixedFaces, operator: GridOperator) -> Outcome:
        """One try in single precision, which may miss the tolerance. `start` may hold int32, which saves memory."""
        noise = _NOISE_OF_A_WHOLE_NUMBER * np.count_nonzero(operator.stencil.active) if start.dtype == np.int32 else 0.0
        safety = _SAFETY if operator.contrast < FRAGILE_CONTRAST else _SAFETY_AT_HIGH_CONTRAST
        return _Iteration(start, fixed, Multigrid(operator, self.threads)).run(
            _Goal(self.tolerance, safety, False, noise)
        )

    def _estimated(self, system: GridSystem, operator: GridOperator) -> Outcome:
        single = self.estimate(system.start, system.fixed, operator)
        if single.error <= self.tolerance:
            return single
        # Single precision now and then breaks down near its largest contrast.
        system.reset()
        double = self._bounded(system, operator)
        return double._replace(iterations=single.iterations + double.iterations)

    def _bounded(self, system: GridSystem, operator: GridOperator) -> Outcome:
        multigrid = Multigrid(operator, self.threads, double=True)
        forest = strongest_forest(operator.stencil, operator.ghosts, system.fixed)
        iteration, outcome, aim = _Iteration(system.start, system.fixed, multigrid), _FRESH, self.tolerance
        while True:
            outcome = iteration.run(_Goal(aim, _SAFETY_AT_HIGH_CONTRAST, True), outcome)
            excess = drained(forest, iteration.krylov.r)
            bound = relative_excess(excess, outcome.dissipation)
            if not bound > self.tolerance or outcome.iterations == _MOST_ITERATIONS:
                return outcome._replace(error=bound)
            aim = min(outcome.error * self.tolerance * outcome.dissipation / excess, self.tolerance)


def improve(system: GridSystem, multigrid: Multigrid, tolerance: float) -> None:
    """Bring `system.start` near the solution, as a guess for another solver: nothing is checked."""
    _Iteration(system.start, system.fixed, multigrid).run(_Goal(tolerance, 1.0, False))


class _Iteration:
    def __init__(self, start: np.ndarray, fixed: FixedFaces, multigrid: Multigrid) -> None:
        self._multigrid, self._fixed, self._parts = multigrid, fixed, len(multigrid.cycle.parts) - 1
        z, p = np.zeros((2, len(start)), multigrid.precision)
        r = np.zeros(len(start), SHORT if start.dtype == np.int32 else multigrid.precision)
        sums = Sums(*np.zeros((4, self._parts, WIDTH)))
        self.krylov = _Krylov(start, r, z, p, sums, np.zeros(_MOST_ITERATIONS + 1))

    def run(self, goal: _Goal, last: Outcome = _FRESH) -> Outcome:
        """Go on from the `last` outcome. This leaves the residual in `krylov.r`."""
        arguments = self._multigrid.cycle, self._fixed, self.krylov, goal, last
        outcome: Outcome = run_team(self._multigrid.threads, _iterate, *arguments, interruptible=self._parts > 1)
        return outcome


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


@inlined
def _match_ghosts(ghosts: np.ndarray, x: np.ndarray) -> None:
    """Make each differ from its cell by exactly its whole number of periods.

    A seam's two sides would disagree on its flux in the last bit: a source, which an island in a poor matrix amplifies.
    """
    for pair in range(len(ghosts)):
        ghost, cell = ghosts[pair, 0], ghosts[pair, 1]
        periods = np.rint(x[ghost] - x[cell])
        x[cell] = (x[cell] + periods) - periods
    for pair in range(len(ghosts)):
        ghost, cell = ghosts[pair, 0], ghosts[pair, 1]
        x[ghost] = x[cell] + np.rint(x[ghost] - x[cell])


@inner_kernel
def _iterate(
    team: np.ndarray, rank: int, cycle: Cycle, fixed: FixedFaces, krylov: _Krylov, goal: _Goal, last: Outcome
) -> Outcome:
    x, r, z, p, sums, drops = krylov
    stencil, parts = cycle.stencil, cycle.parts
    first_part, last_part = share(team, rank, len(parts) - 1)
    low, high = parts[first_part], parts[last_part]
    curvature, previous, done = last.curvature, np.inf, last.iterations
    while True:
        if goal.exact_ghosts:
            if rank == 0:
                _match_ghosts(cycle.ghosts, x)
            barrier(team)
        for part in range(first_part, last_part):
            stencils.residual(stencil, parts[part], parts[part + 1], x, r, z, cycle.colours[0], sums.dissipation[part])
        mirror(team, rank, cycle.ghosts, z)
        dissipation = _total(sums.dissipation) / 2
        for face in range(len(fixed.cells)):
            drop = np.float64(x[fixed.cells[face, 0]]) - x[fixed.cells[face, 1]]
            dissipation += fixed.conductances[face] * drop**2 / 2
        # A step this small is rounding error: the start was exact.
        exact = done > 0 and drops[done] <= _ROUNDING * dissipation + goal.noise
        error = 0.0 if exact else goal.safety * _estimate(drops, done) / dissipation
        error += _SAFETY_AT_THE_NOISE * goal.noise / dissipation if goal.noise else 0.0
        if not dissipation <= previous * (1 + goal.tolerance):
            return Outcome(dissipation, np.inf, done, 0.0)
        if ((error <= goal.tolerance or exact) and done > last.iterations) or done == len(drops) - 1:
            return Outcome(dissipation, error, done, curvature)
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
        if rank == 0:
            drops[done] = alpha * along
        # The first and last threads also take the ghost planes, which must round exactly as the cells that they mirror.
        start = 0 if rank == 0 else low - low % WIDTH
        stop = len(x) - WIDTH if last_part == len(parts) - 1 else high - high % WIDTH
        stencils.advance(start, stop, alpha, beta, z, p, x)
        barrier(team)
