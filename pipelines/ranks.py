"""One specimen or image across MPI ranks.

Rank 0 builds the mesh, or finds the connected pores, and deals the bars or faces out. The matrix and its multigrid
hierarchy, which take most of the memory, exist only in pieces.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import numpy as np

from scalebridge.configs.base import StudyError
from scalebridge.configs.concrete import ConcreteStudy
from scalebridge.ensemble.resources import require_memory
from scalebridge.pipelines.permeability import Permeability, checked_axes, described
from scalebridge.pipelines.problems.concrete import closed_form_moduli
from scalebridge.pipelines.problems.lattice import strain_tensors
from scalebridge.pipelines.problems.specimens import specimens_of
from scalebridge.pipelines.scans import ImageSource, PoreChoice, as_medium, read_values
from scalebridge.solvers.lattice.mesh import compatibility_matrix
from scalebridge.solvers.porous.medium import Boundary, Flow
from scalebridge.solvers.porous.voxel.assembled import difference_matrix, faces_between, number_unknowns
from scalebridge.solvers.porous.voxel.grid import Grid
from scalebridge.solvers.porous.voxel.system import System, edges_inside, pose
from scalebridge.solvers.ranks import WORLD, Share, dealt, on_first_rank, part, relax, summed

_MESH_BYTES_PER_BAR, _SOLVE_BYTES_PER_BAR = 700, 1500
_GRID_BYTES_PER_VOXEL, _SOLVE_BYTES_PER_VOXEL = 40, 1200


@dataclass(frozen=True)
class SpecimenEnergy:
    bars: int
    unknowns: int
    energy: dict[str, float]
    """For each load case, in N·mm."""
    moduli: dict[str, float] | None
    iterations: int
    entries_by_rank: list[int]


def specimen_on_ranks(study: ConcreteStudy, realisation: int) -> SpecimenEnergy:
    """The given realisation of the study's last inclusion count."""
    strains, specimens = strain_tensors(study.loads.values(), study.strain), specimens_of(study)

    def prepare() -> np.ndarray:
        if realisation < 0:
            raise StudyError("the realisation must not be negative")
        needed = study.lattice.bars * (_MESH_BYTES_PER_BAR + _SOLVE_BYTES_PER_BAR / WORLD.size)
        require_memory(needed, "the first rank", "use more ranks or fewer bars")
        return specimens.moduli(len(specimens.labels) - 1, realisation) * specimens.lattice.unit_stiffness

    stiffness: Any = on_first_rank(prepare)

    def share_of(rank: int) -> Share:
        lattice = specimens.lattice
        bars, positions = part(len(lattice.bars), rank), lattice.nodes[part(lattice.free, rank)]
        imposed = np.einsum("bi,lij,bj->lb", lattice.directions[bars], strains, lattice.spans[bars])
        matrix = compatibility_matrix(lattice.bars[bars], lattice.directions[bars], lattice.free)
        return Share(matrix, stiffness[bars], imposed, positions.size, positions)

    share = dealt(share_of)
    relaxed = relax(share, study.petsc)
    energy = summed(relaxed.stretches**2 @ share.weights / 2)
    moduli = closed_form_moduli(energy[None], strains, study.edge**3)
    return SpecimenEnergy(
        summed(len(share.weights)),
        summed(share.unknowns),
        dict(zip(study.loads, energy.tolist(), strict=True)),
        None if moduli is None else dict(zip("KG", moduli[0].tolist(), strict=True)),
        relaxed.iterations,
        relaxed.entries_by_rank,
    )


def permeability_on_ranks(
    image: ImageSource, choice: PoreChoice, boundary: Boundary, axes: Sequence[int] | None, options: Mapping[str, Any]
) -> Permeability:
    """Only rank 0 reads `image`; every rank gets the result."""

    def prepare() -> tuple:
        values = read_values(
            image, lambda shape: prod(shape) * (_GRID_BYTES_PER_VOXEL + _SOLVE_BYTES_PER_VOXEL // WORLD.size)
        )
        medium, pore = as_medium(values, choice)
        grid = Grid(medium, boundary)
        return medium, pore, grid, edges_inside(grid), checked_axes(axes, grid.ndim)

    prepared: Any = on_first_rank(prepare) or [None] * 5
    medium, pore, grid, inner, solved = prepared
    solved, dimensions = WORLD.bcast((solved, grid and grid.ndim))
    k, (error, connected) = np.full((dimensions,) * 2, np.nan), np.full((2, dimensions), np.nan)
    gradients, iterations = {}, 0
    for axis in solved:
        system: Any = on_first_rank(partial(pose, grid, inner, axis))
        unknown: Any = on_first_rank(partial(number_unknowns, system))
        share = dealt(partial(_slab, system, unknown))
        relaxed = relax(share, options)
        iterations += relaxed.iterations
        facts = system and (system.permeability(1.0), grid.cell_counts @ system.flowing / prod(grid.shape))
        factor, connected[axis] = WORLD.bcast(facts)
        gradients[axis] = relaxed.stretches[0] * np.sqrt(factor * share.weights)
        # Periodic problems share their faces, so their fields can be multiplied.
        for other in gradients if boundary == "periodic" else [axis]:
            k[axis, other] = k[other, axis] = summed(gradients[axis] @ gradients[other])
    return WORLD.bcast(
        on_first_rank(lambda: described(medium, pore, boundary, Flow(k, error, connected, iterations, {})))
    )


def _slab(system: System, unknown: np.ndarray, rank: int) -> Share:
    cells, count = part(system.grid.size, rank), int(unknown.max()) + 1
    ends, conductance = faces_between(system, cells.start, cells.stop)
    owned = part(count, rank)
    return Share(
        difference_matrix(unknown[ends], count), conductance, np.diff(system.pressure[ends]).T, owned.stop - owned.start
    )
