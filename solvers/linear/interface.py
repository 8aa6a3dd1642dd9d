"""What a linear solver is given, and what it gives back.

Every system here is a network of links, such as bars or voxel faces, in the state of least energy
W = ½ Σ weight × (stretch x + imposed)². Our kernels use its structure; the libraries take it assembled.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from scalebridge.solvers.errors import NotConvergedError

if TYPE_CHECKING:
    from scipy import sparse


class Share(NamedTuple):
    """One of several equal parts."""

    rank: int
    ranks: int

    def of(self, count: int) -> slice:
        return slice(count * self.rank // self.ranks, count * (self.rank + 1) // self.ranks)


@dataclass(frozen=True, eq=False)
class Assembly:
    """A system, assembled: a batch of specimens on the same links, each under the same loads."""

    stretch: "sparse.csr_array"
    """(links, unknowns)."""
    weights: Sequence[np.ndarray]
    """For each specimen (links,)."""
    imposed: np.ndarray
    """(loads, links)."""
    positions: np.ndarray | None = None
    """(nodes, d), if the unknowns are their displacements: multigrid needs the rigid-body modes."""
    bounds: Sequence[np.ndarray] | None = None
    """For each specimen, b (unknowns,) such that W is at most Σ b × residual² too high. Without, that is estimated."""
    factorisable: bool = False
    """It is flat or small enough for a direct solve."""
    contrasting: bool = False
    """Its weights differ by many orders of magnitude, and a few unknowns may have very many links."""
    excess: Callable[[np.ndarray], float] | None = None
    """In place of `bounds`, for one specimen: from the links' forces, by how much W is at most too high."""


class System(Protocol):
    def assembled(self, share: Share | None = None) -> Assembly:
        """Given a `share`, only its links, and the positions of its nodes."""
        ...

    def values(self, unknowns: np.ndarray) -> np.ndarray | None:
        """`Solution.values`, from the network's unknowns (specimens, loads, unknowns)."""
        ...


class Solution(NamedTuple):
    values: np.ndarray | None
    """As the system lays them out; None if it asked for the energies alone."""
    energy: np.ndarray
    """(specimens, loads), like the next."""
    error: np.ndarray
    """Of the energy, relative."""
    iterations: int

    @classmethod
    def single(cls, values: np.ndarray, energy: float, error: float, iterations: int) -> Solution:
        return cls(values, np.array([[energy]]), np.array([[error]]), iterations)


class LinearSolver[AnySystem](Protocol):
    """Prepared once, for a tolerance and for the links that its systems share."""

    def solve(self, system: AnySystem) -> Solution:
        """Raises NotConvergedError unless every energy is within the tolerance."""
        ...


def relative_excess(excess: float, found: float) -> float:
    """The relative error of an energy that is too high by at most `excess`."""
    return np.inf if excess >= found else excess / (found - excess)


def not_converged(reached: float, tolerance: float) -> NotConvergedError:
    return NotConvergedError(
        f"the solve reached a relative error of {reached:.1e}, not {tolerance:.1e}: "
        "lower the contrast between the phases, raise the tolerance, or change the solver"
    )
