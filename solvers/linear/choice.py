"""From the user's choice of back end to a linear solver."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, get_args

from scalebridge.names import Backend
from scalebridge.solvers.errors import ProblemError
from scalebridge.solvers.linear.interface import LinearSolver

if TYPE_CHECKING:
    from scalebridge.solvers.linear.library import LibrarySolver
    from scalebridge.solvers.linear.ranks import RankSolver


@dataclass(frozen=True)
class SolverChoice:
    backend: str = "auto"
    tolerance: float = 1e-6
    """Relative error of the energy. A field's is about its square root."""
    threads: int = 1
    petsc_options: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.backend not in get_args(Backend):
            raise ProblemError(f"the solver must be one of {', '.join(get_args(Backend))}, not {self.backend!r}")
        if self.backend == "petsc":
            from scalebridge.solvers.linear.petsc import check_options

            check_options(self.petsc_options)
        elif self.petsc_options and self.backend != "mpi":
            raise ProblemError("the `petsc` options would be ignored: set solver=petsc, or remove them")

    def prepare[Ours: LinearSolver[Any]](
        self, ours: Callable[[], Ours], petsc_preconditioner: str = "gamg"
    ) -> "Ours | LibrarySolver | RankSolver":
        """`ours` makes the solver with our kernels for this kind of system. The others take any system."""
        if self.backend == "auto":
            return ours()
        if self.backend == "mpi":
            from scalebridge.solvers.linear.ranks import RankSolver

            return RankSolver(self.petsc_options, self.tolerance)
        from scalebridge.solvers.linear.library import LibrarySolver, ScipyInverse

        if self.backend == "scipy":
            return LibrarySolver(ScipyInverse, self.tolerance)
        from scalebridge.solvers.linear.petsc import PetscInverse

        inverse = partial(PetscInverse, options=self.petsc_options, preconditioner=petsc_preconditioner)
        return LibrarySolver(inverse, self.tolerance)

    @property
    def is_threadsafe(self) -> bool:
        return self.backend in ("auto", "scipy")

    @property
    def ranks(self) -> int:
        if self.backend != "mpi":
            return 1
        from scalebridge.solvers.linear.ranks import WORLD

        return WORLD.size

    def run[Result](self, work: Callable[[], Result]) -> Result:
        """Under MPI the first rank does the work, the others help with its solves, and all get the result."""
        if self.backend != "mpi":
            return work()
        from scalebridge.solvers.linear.ranks import led_by_first_rank

        return led_by_first_rank(work)
