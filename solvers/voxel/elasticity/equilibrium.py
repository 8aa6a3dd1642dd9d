"""Iterating the six unit strains to equilibrium, until the stiffness itself is known well enough."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scalebridge.solvers.errors import NotConvergedError
from scalebridge.solvers.kernels.compiled import kernel
from scalebridge.solvers.voxel.elasticity.factorised import is_factorisable
from scalebridge.solvers.voxel.elasticity.multigrid import MeshLevel

_MOST_STEPS = 2000
_STEPS_BEFORE_FACTORISING, _MOST_REFINEMENTS = 200, 6
_FEWEST_STEPS = 3
_SAFETY = 3.0
_ROUNDING = 1e-13
# Sums in single precision lose what is this much smaller than where they began.
_DEEPEST_FALL = 1e-3
# A soft direction is solved to ten times the tolerance of its own stiffness, down to this share of the largest.
_SOFTEST = 1e-3


class Target(NamedTuple):
    tolerance: float
    negligible: float
    """A strain energy that counts as none."""
    caution: float
    """A factor on the estimated error."""

    def allowed(self, energies: np.ndarray, largest: float) -> np.ndarray:
        largest = max(largest, energies.max())
        return np.maximum(self.tolerance * np.clip(10 * energies, _SOFTEST * largest, largest), self.negligible)


class Relaxed(NamedTuple):
    stresses: np.ndarray
    """The forces of the uniform modes, like `imposed`."""
    work: np.ndarray
    """Of each lane's residual (columns) along each lane's solution."""
    errors: np.ndarray
    """Of twice each lane's energy, which is too high by that."""
    steps: int


def equilibrate(level: MeshLevel, loading: np.ndarray, imposed: np.ndarray, target: Target, largest: float) -> Relaxed:
    """Solve the level's lanes from rest. `largest` is twice the highest energy of the loads before them."""
    vectors, falls = level.vectors, list[np.ndarray]()
    level.clear(vectors.solution)
    patience = _STEPS_BEFORE_FACTORISING if is_factorisable(level.mesh) else np.inf
    errors = expected = np.full(len(level.lanes), np.inf)
    while True:
        stresses = level.balance(loading, imposed)
        work = products(vectors.solution, vectors.residual) if falls else np.zeros((len(errors),) * 2)
        start = (imposed * stresses).sum(axis=(0, 1)) - work.diagonal()
        errors = np.minimum(errors * target.caution + np.abs(start - expected), np.abs(start))
        if (errors <= target.allowed(start, largest)).all():
            return Relaxed(stresses, work, errors, len(falls))
        if len(falls) >= patience:
            # What the last correction gained bounds what is left.
            if len(falls) > patience + _MOST_REFINEMENTS:
                raise _not_converged(target, len(falls))
            falls.append(level.solve_directly())
            expected, errors = start - falls[-1], np.abs(falls[-1]) / target.caution
            continue
        expected = start
        noise = _ROUNDING * np.abs(start)
        for fall in level.steps(noise):
            falls.append(fall)
            expected, errors = expected - fall, _remaining(falls)
            allowed = target.allowed(expected, largest)
            # Steps beyond the end would chase rounding errors along the free motions of loose grains.
            noise[np.minimum(errors * target.caution, expected) < 1e-2 * allowed] = np.inf
            if len(falls) > _MOST_STEPS or not np.isfinite(expected).all():
                raise _not_converged(target, len(falls))
            if len(falls) >= patience:
                vectors.solution.fill(0)
                errors = np.full_like(errors, np.inf)
                break
            if (np.minimum(errors * target.caution, expected) <= 0.9 * allowed).all() or (
                expected < _DEEPEST_FALL * start
            )[start > allowed].any():
                break


def _not_converged(target: Target, steps: int) -> NotConvergedError:
    return NotConvergedError(
        f"the solve did not reach the tolerance of {target.tolerance:g} in {steps} steps: raise it (not for fields), "
        "or ease what slows the solve, such as a ν near 0.5, a high contrast or very uneven voxels"
    )


def _remaining(falls: Sequence[np.ndarray]) -> np.ndarray:
    """By how much the energy will yet fall: the tail of a geometric series through its last two stretches."""
    if len(falls) < _FEWEST_STEPS:
        return np.where(falls[-1] > 0, np.inf, 0)
    length = max(len(falls) // 4, 1)
    last, before = np.sum(falls[-length:], axis=0), np.sum(falls[-2 * length : -length], axis=0)
    ratio = np.minimum(last / np.maximum(before, 1e-300), 0.9)
    return np.maximum(_SAFETY * last * ratio / (1 - ratio), falls[-1])


@kernel
def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of each lane of one vector with each of another."""
    sums = np.zeros((first.shape[2], second.shape[2]))
    for node in range(len(first)):
        for one in range(first.shape[2]):
            x, y, z = first[node, 0, one], first[node, 1, one], first[node, 2, one]
            for other in range(second.shape[2]):
                sums[one, other] += x * second[node, 0, other] + y * second[node, 1, other] + z * second[node, 2, other]
    return sums
