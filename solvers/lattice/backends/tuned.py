"""The tuned back end: sixteen realisations at once, iterated in single precision and judged in double."""

from collections.abc import Sequence

import numpy as np

from scalebridge.solvers.lanes import WIDTH, aligned_zeros
from scalebridge.solvers.lattice.backends import kernels
from scalebridge.solvers.lattice.backends.base import MOST_REFINEMENTS, Backend, Equilibrium
from scalebridge.solvers.lattice.mesh import Lattice

_MOST_ITERATIONS = 2_000
# Single precision cannot shrink a squared residual much further in one go.
_DEEPEST_REDUCTION = 1e-11
# The iteration watches another norm than the error bound does; aiming this much lower spares a second round.
_MARGIN = 0.45


class TunedBackend(Backend):
    def __init__(self, lattice: Lattice, tolerance: float) -> None:
        super().__init__(lattice, tolerance)
        low, high = lattice.bars.T
        bar = np.arange(len(low))
        inner = high < lattice.free
        self._once = _links(lattice, low, high, bar, len(lattice.nodes), np.float64)
        self._before = _links(lattice, high[inner], low[inner], bar[inner], lattice.free, np.float32)
        self._after = _links(lattice, low[inner], high[inner], bar[inner], lattice.free, np.float32)
        self._around = _links(lattice, np.r_[low, high], np.r_[high, low], np.r_[bar, bar], lattice.free, np.float32)

        self._moduli = np.empty((WIDTH, len(bar)))
        self._exact = aligned_zeros(len(bar), dtype=np.float64)
        self._rounded = aligned_zeros(len(bar))
        self._factor = aligned_zeros(lattice.free, 6)
        self._residual = aligned_zeros(len(lattice.nodes), 3, dtype=np.float64)
        self._work = aligned_zeros(5, lattice.free, 3)
        self._fluctuations = aligned_zeros(0, len(lattice.nodes), 3, dtype=np.float64)
        self.iterations = 0
        """Iterations so far, each over all sixteen lanes."""

    def solve(self, moduli: Sequence[np.ndarray], strains: np.ndarray) -> Equilibrium:
        affine = self._affine_elongations(strains)
        if len(self._fluctuations) != len(strains):
            self._fluctuations = aligned_zeros(len(strains), len(self.lattice.nodes), 3, dtype=np.float64)
        batches = [self._solve_batch(moduli[first : first + WIDTH], affine) for first in range(0, len(moduli), WIDTH)]
        return Equilibrium(np.concatenate(batches)[: len(moduli)])

    def corrections(self, moduli: np.ndarray, residuals: np.ndarray, reduction: float) -> np.ndarray:
        solutions = np.empty_like(residuals)
        for first in range(0, len(moduli), WIDTH):
            batch = residuals[first : first + WIDTH]
            self._prepare(list(moduli[first : first + WIDTH]))
            self._residual.fill(0)
            self._residual.reshape(-1, WIDTH)[: batch.shape[1], : len(batch)] = batch.T
            size = np.pad((self.weights * batch**2).sum(axis=1), (0, WIDTH - len(batch)))
            fluctuation = aligned_zeros(len(self.lattice.nodes), 3, dtype=np.float64)
            self._relax(size == 0, size, np.full(WIDTH, reduction**2), fluctuation)
            solutions[first : first + WIDTH] = fluctuation.reshape(-1, WIDTH)[: batch.shape[1], : len(batch)].T
        return solutions

    def _prepare(self, moduli: Sequence[np.ndarray]) -> None:
        for lane in range(WIDTH):
            self._moduli[lane] = moduli[lane % len(moduli)]
        kernels.interleave(self._moduli, self.lattice.unit_stiffness, self._exact, self._rounded)
        kernels.factorise(self._around, self._rounded, self._factor)

    def _relax(self, finished: np.ndarray, size: np.ndarray, reduction: np.ndarray, fluctuation: np.ndarray) -> None:
        self.iterations += kernels.relax(
            self._before,
            self._after,
            self._rounded,
            self._factor,
            self._residual,
            np.where(finished, 1, size) ** -0.5,
            np.where(finished, 2.0, np.maximum(reduction, _DEEPEST_REDUCTION)),
            _MOST_ITERATIONS,
            self._work,
            aligned_zeros(5),
            fluctuation,
        )

    def _solve_batch(self, moduli: Sequence[np.ndarray], affine: np.ndarray) -> np.ndarray:
        self._prepare(moduli)
        softest = self._moduli.min(axis=1)
        loads = len(affine)
        cross = aligned_zeros(loads, loads, dtype=np.float64)
        for load in range(loads):
            cross[load, load] = 0.5 * self._equilibrate(affine[load], softest, self._fluctuations[load])
        work = aligned_zeros(loads, dtype=np.float64)
        kernels.cross_energy(self._once, self._exact, affine, self._fluctuations, work, cross)
        return (cross + cross.swapaxes(0, 1)).transpose(2, 0, 1)

    def _equilibrate(self, affine: np.ndarray, softest: np.ndarray, fluctuation: np.ndarray) -> np.ndarray:
        fluctuation.fill(0)
        totals = aligned_zeros(2, dtype=np.float64)
        weights = self.weights.reshape(-1, 3)
        for _ in range(MOST_REFINEMENTS):
            self._residual.fill(0)
            kernels.evaluate(self._once, self._exact, affine, fluctuation, weights, self._residual, totals)
            energy, bound = totals[0], totals[1] / softest
            error = bound / energy
            finished = error <= self.tolerance
            if finished.all():
                return energy
            self._relax(finished, bound, _MARGIN * self.tolerance / np.where(finished, 1, error), fluctuation)
        raise self._not_converged(error.max())


def _links(
    lattice: Lattice, owner: np.ndarray, other: np.ndarray, bar: np.ndarray, nodes: int, precision: type
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each of the first `nodes` nodes, where its list starts; for each link, (other node, bar) and direction."""
    order = np.lexsort((other, owner))
    starts = np.searchsorted(owner[order], np.arange(nodes + 1))
    links = np.column_stack([other, bar])[order]
    return starts.astype(np.uint32), links.astype(np.uint32), lattice.directions[bar[order]].astype(precision)
