"""One network of springs or conductances, solved across MPI ranks. Each rank holds a share of the rows only."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from mpi4py import MPI
from petsc4py import PETSc
from scipy import sparse

from scalebridge.solvers.petsc import configured_ksp, multigrid_unless, solve_or_raise

Result = TypeVar("Result")
WORLD = MPI.COMM_WORLD
_REDUCTION = 1e-10


@dataclass(frozen=True)
class Share:
    """One rank's links, whose stretch is `stretch_of_unknowns @ x + imposed`."""

    stretch_of_unknowns: sparse.csr_array
    """(links, all unknowns)."""
    weights: np.ndarray
    imposed: np.ndarray
    """(loads, links)."""
    unknowns: int
    """How many of the unknowns this rank owns."""
    positions: np.ndarray | None = None
    """Of the owned nodes, if the unknowns are their displacements; multigrid needs the rigid-body modes."""


@dataclass(frozen=True)
class Relaxed:
    stretches: np.ndarray
    """(loads, this rank's links)."""
    iterations: int
    entries_by_rank: list[int]
    """How many of the matrix's entries each rank holds."""


def on_first_rank(work: Callable[[], Result]) -> Result | None:
    """Its error is raised on every rank, or the others would wait for ever."""
    result = failure = None
    if WORLD.rank == 0:
        try:
            result = work()
        except Exception as error:
            failure = error
    if failure := WORLD.bcast(failure):
        raise failure
    return result


def dealt(share_of: Callable[[int], Share]) -> Share:
    """Rank 0 makes and sends the shares one at a time, so that it never holds them all."""
    own = None
    for rank in reversed(range(WORLD.size)):
        own = on_first_rank(lambda rank=rank: share_of(rank)) or own  # type: ignore[misc]
        if rank and WORLD.rank == 0:
            WORLD.send(own, rank)
        elif rank and rank == WORLD.rank:
            own = WORLD.recv(source=0)
    assert own
    return own


def part(count: int, rank: int) -> slice:
    return slice(count * rank // WORLD.size, count * (rank + 1) // WORLD.size)


def relax(share: Share, options: Mapping[str, object]) -> Relaxed:
    """Minimise Σ weight × stretch² for each load."""
    local = share.stretch_of_unknowns
    if not local.shape[1]:
        return Relaxed(share.imposed, 0, [0] * WORLD.size)
    root = np.sqrt(share.weights)
    scaled = (local * root[:, None]).tocsr()
    scaled.sort_indices()
    block = 1 if share.positions is None else 3
    stretch = PETSc.Mat().createAIJ(
        ((local.shape[0], None), (share.unknowns, local.shape[1])),
        bsize=(1, block),
        csr=(scaled.indptr.astype(PETSc.IntType), scaled.indices.astype(PETSc.IntType), scaled.data),
        comm=WORLD,
    )
    matrix = stretch.transposeMatMult(stretch)
    matrix.setOption(PETSc.Mat.Option.SPD, True)
    if share.positions is not None:
        positions = PETSc.Vec().createWithArray(share.positions.ravel(), bsize=3, comm=WORLD)
        matrix.setNearNullSpace(PETSc.NullSpace().createRigidBody(positions))
    ksp = configured_ksp(matrix, multigrid_unless(options), _REDUCTION)

    (solution, links), right_side = stretch.createVecs(), matrix.createVecLeft()
    stretches, iterations = [], 0
    for imposed in share.imposed:
        links.array[:] = -root * imposed
        stretch.multTranspose(links, right_side)
        solve_or_raise(ksp, right_side, solution)
        iterations += ksp.getIterationNumber()
        stretch.mult(solution, links)
        stretches.append(imposed + links.array / root)
    entries = int(matrix.getInfo(PETSc.Mat.InfoType.LOCAL)["nz_used"])
    return Relaxed(np.array(stretches), iterations, WORLD.allgather(entries))


def summed(value: Any) -> Any:
    return WORLD.allreduce(value)
