"""Linear back ends of the lattice: prepared once for a mesh, then used for many realisations."""

from collections.abc import Mapping

from scalebridge.solvers.lattice.backends.base import Backend, Equilibrium
from scalebridge.solvers.lattice.mesh import Lattice

__all__ = ["Backend", "Equilibrium", "make_backend"]


def make_backend(
    name: str, lattice: Lattice, tolerance: float = 1e-6, petsc_options: Mapping[str, object] | None = None
) -> Backend:
    """The back end `auto`, `petsc` or `scipy`, with energies guaranteed to the relative `tolerance`."""
    if name == "auto":
        from scalebridge.solvers.lattice.backends.tuned import TunedBackend

        return TunedBackend(lattice, tolerance)
    if name == "petsc":
        from scalebridge.solvers.lattice.backends.petsc import PetscBackend

        return PetscBackend(lattice, tolerance, petsc_options or {})
    if name == "scipy":
        from scalebridge.solvers.lattice.backends.reference import ScipyBackend

        return ScipyBackend(lattice, tolerance)
    raise ValueError(f"unknown lattice back end {name!r}")
