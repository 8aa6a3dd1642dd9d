"""One specimen of a concrete study, across MPI ranks."""

from dataclasses import dataclass

from scalebridge.configs.base import StudyError
from scalebridge.configs.concrete import ConcreteStudy
from scalebridge.ensemble.resources import require_memory
from scalebridge.pipelines.microstructures.spheres import spheres_or_windows
from scalebridge.pipelines.physics.truss import ElasticTruss
from scalebridge.solvers.lattice.truss import Truss
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.linear.ranks import RankSolver
from scalebridge.solvers.materials.elasticity import moduli_of_energies

_MESH_BYTES_PER_BAR, _SOLVE_BYTES_PER_BAR = 700, 1500


@dataclass(frozen=True)
class SpecimenEnergy:
    bars: int
    unknowns: int
    energy: dict[str, float]
    """For each load case, in N·mm."""
    moduli: dict[str, float] | None
    iterations: int
    entries_by_rank: list[int]


def specimen(study: ConcreteStudy, realisation: int) -> SpecimenEnergy:
    """The given realisation of the study's last inclusion count."""
    if study.solver == "scipy":
        raise StudyError("`specimen` always solves with PETSc: remove `solver`")
    solver = SolverChoice("mpi", study.tolerance, petsc_options=study.petsc)
    return solver.run(lambda: _solved(study, realisation, solver))


def _solved(study: ConcreteStudy, realisation: int, solver: SolverChoice) -> SpecimenEnergy:
    if realisation < 0:
        raise StudyError("the realisation must not be negative")
    needed = study.lattice.bars * (_MESH_BYTES_PER_BAR + _SOLVE_BYTES_PER_BAR / solver.ranks)
    require_memory(needed, "the first rank", "use more ranks or fewer bars")
    microstructure = spheres_or_windows(study)
    physics = ElasticTruss(study, microstructure)
    physics.require_every_modulus()
    truss = Truss(physics.lattice, solver)
    bars = physics.moduli(microstructure.draw(len(microstructure.labels) - 1, realisation))
    result = truss.equilibrium([bars], physics.strains)
    moduli = moduli_of_energies(result.energy, physics.strains, study.edge**3)
    assert isinstance(truss.solver, RankSolver)
    return SpecimenEnergy(
        len(bars),
        3 * physics.lattice.free,
        dict(zip(study.loads, result.energy[0].tolist(), strict=True)),
        None if moduli is None else dict(zip("KG", moduli[0].tolist(), strict=True)),
        result.iterations,
        truss.solver.entries_by_rank,
    )
