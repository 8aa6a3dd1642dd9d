"""Any system across MPI ranks. The first holds the system; its matrix and multigrid exist only in pieces."""

import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from mpi4py import MPI
from petsc4py import PETSc

from scalebridge.errors import InputError, RunFailed
from scalebridge.solvers.linear.interface import Assembly, Share, Solution, System, not_converged
from scalebridge.solvers.linear.petsc import Krylov, csr_arrays

WORLD = MPI.COMM_WORLD
_REDUCTION = 1e-10
_MOST_REFINEMENTS = 20
# The error is estimated through the preconditioner, and one that the user chose may be a poor inverse.
_SAFETY = 1e-4


@dataclass(frozen=True)
class _Start:
    options: Mapping[str, object]
    tolerance: float


@dataclass(frozen=True)
class _Finish:
    result: Any = None
    error: Exception | None = None


class RankSolver:
    """For the work that `led_by_first_rank` runs. It goes to a residual of 1e-10, even at a loose tolerance."""

    def __init__(self, options: Mapping[str, object], tolerance: float) -> None:
        self._start = _Start(options, tolerance)
        self.entries_by_rank: list[int] = []
        """How many of the last matrix's entries each rank held."""

    def solve(self, system: System) -> Solution:
        # One share at a time, so that this rank never holds them all.
        for rank in range(1, WORLD.size):
            WORLD.send(system.assembled(Share(rank, WORLD.size)), rank)
        own = system.assembled(Share(0, WORLD.size))
        _tell_others(self._start)
        solution, self.entries_by_rank = _solve_or_abort(own, self._start)
        assert solution.values is not None
        return solution._replace(values=system.values(solution.values))


def led_by_first_rank[Result](work: Callable[[], Result]) -> Result:
    """Its error is raised on every rank, or the others would wait for ever."""
    if WORLD.rank == 0:
        try:
            finish = _Finish(work())
        except Exception as error:
            finish = _Finish(error=error)
        _tell_others(finish)
    else:
        finish = _serve()
    if finish.error:
        raise finish.error
    return finish.result


def _tell_others(message: _Start | _Finish) -> None:
    for rank in range(1, WORLD.size):
        WORLD.send(message, rank)


def _serve() -> _Finish:
    while not isinstance(message := WORLD.recv(source=0), _Finish):
        if isinstance(message, Assembly):
            share = message
        else:
            # The first rank meets the same error, and says what comes of it.
            with suppress(InputError, RunFailed):
                _solve_or_abort(share, message)
    return message


def _solve_or_abort(share: Assembly, start: _Start) -> tuple[Solution, list[int]]:
    """Our own errors arise on all ranks alike. Any other may be one rank's alone, with the rest waiting for it."""
    try:
        return _solve_together(share, start)
    except InputError, RunFailed:
        raise
    except Exception:
        if WORLD.size > 1:
            traceback.print_exc()
            WORLD.Abort(1)
        raise


def _solve_together(share: Assembly, start: _Start) -> tuple[Solution, list[int]]:
    """For one specimen. Only the first rank gets the unknowns."""
    (weights,), (links, count) = share.weights, share.stretch.shape
    root = np.sqrt(weights)
    if not count:
        energy = WORLD.allreduce(share.imposed**2 @ weights / 2)[None]
        return Solution(np.zeros((*energy.shape, 0)), energy, 0 * energy, 0), [0] * WORLD.size
    block = 1 if share.positions is None else share.positions.shape[1]
    owned = Share(WORLD.rank, WORLD.size).of(count // block)
    sizes = (links, None), (block * (owned.stop - owned.start), count)
    scaled = csr_arrays((share.stretch * root[:, None]).tocsr())
    stretch = PETSc.Mat().createAIJ(sizes, bsize=(1, block), csr=scaled, comm=WORLD)
    matrix = stretch.transposeMatMult(stretch)
    krylov = Krylov(matrix, share, start.options, "gamg")

    (solution, stretched), (residual, correction) = stretch.createVecs(), matrix.createVecs()
    unknowns, energies, errors, iterations = [], [], [], 0
    for imposed in share.imposed:
        solution.zeroEntries()
        stretched.array[:] = root * imposed
        stretch.multTranspose(stretched, residual)
        for _ in range(_MOST_REFINEMENTS):
            iterations += krylov.solve(residual, correction, _REDUCTION)
            solution.axpy(-1, correction)
            stretch.mult(solution, stretched)
            stretched.array[:] += root * imposed
            stretch.multTranspose(stretched, residual)
            krylov.ksp.getPC().apply(residual, correction)
            energy = stretched.dot(stretched) / 2
            if (error := abs(residual.dot(correction)) / (2 * energy)) <= start.tolerance * _SAFETY:
                break
        else:
            raise not_converged(error, start.tolerance)
        energies.append(energy)
        errors.append(error)
        unknowns.append(np.concatenate(WORLD.gather(solution.array) or [[]]))
    entries = WORLD.allgather(int(matrix.getInfo(PETSc.Mat.InfoType.LOCAL)["nz_used"]))
    return Solution(np.array([unknowns]), np.array([energies]), np.array([errors]), iterations), entries
