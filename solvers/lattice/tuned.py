"""Our linear solver for lattices: eight realisations under two loads at once, in single precision, judged in double."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from scalebridge.solvers.kernels.lanes import HALF, WIDTH, aligned_zeros
from scalebridge.solvers.lattice import sweeps
from scalebridge.solvers.lattice.mesh import Lattice
from scalebridge.solvers.linear.interface import Solution, not_converged

if TYPE_CHECKING:
    from scalebridge.solvers.lattice.truss import LoadedTrusses

BATCH = HALF
_MOST_REFINEMENTS = 12
_MOST_ITERATIONS = 2_000
# Single precision cannot shrink a squared residual much further in one go.
_DEEPEST_REDUCTION = 1e-11
# The iteration watches another norm than the error bound does; aiming this much lower spares a second round.
_MARGIN = 0.25


class SweepSolver:
    def __init__(self, lattice: Lattice, certificate: np.ndarray, tolerance: float) -> None:
        self._lattice, self._certificate, self._tolerance = lattice, certificate, tolerance
        low, high = lattice.bars.T
        bar = np.arange(len(low))
        inner = high < lattice.free
        self._once = _side(lattice, low, high, bar, len(lattice.nodes), np.float64)
        self._before = _side(lattice, high[inner], low[inner], bar[inner], lattice.free, np.float32)
        self._after = _side(lattice, low[inner], high[inner], bar[inner], lattice.free, np.float32)
        self._around = _side(lattice, np.r_[low, high], np.r_[high, low], np.r_[bar, bar], lattice.free, np.float32)

        self._exact = aligned_zeros(len(bar), dtype=np.float64, width=HALF)
        self._rounded = aligned_zeros(len(bar), width=HALF)
        self._softest = aligned_zeros(dtype=np.float64)
        self._factor = aligned_zeros(lattice.free, 6, width=HALF)
        self._residual, self._fluctuation = aligned_zeros(2, len(lattice.nodes), 3, dtype=np.float64)
        self._vectors = sweeps.Vectors(*aligned_zeros(4, lattice.free, 3))
        self._pairs: dict[bytes, list[tuple[np.ndarray, np.ndarray]]] = {}
        self.iterations = 0
        """So far, each over all sixteen lanes."""

    def solve(self, system: "LoadedTrusses") -> Solution:
        count, loads, size, before = len(system.moduli), len(system.strains), 3 * self._lattice.free, self.iterations
        pairs = self._load_pairs(system)
        padded = -(-count // HALF) * HALF, 2 * len(pairs)
        energy, error = np.empty((2, *padded))
        fluctuations = np.empty((*padded, size * system.keeps_values))
        for first in range(0, count, HALF):
            self._prepare(system.moduli[first : first + HALF])
            for number, pair in enumerate(pairs):
                block = slice(first, first + HALF), slice(2 * number, 2 * number + 2)
                energy[block], error[block] = (each.reshape(2, HALF).T for each in self._equilibrate(*pair))
                if system.keeps_values:
                    fluctuations[block] = self._fluctuation.reshape(-1, 2, HALF)[:size].T
        wanted = slice(count), slice(loads)
        return Solution(system.values(fluctuations[wanted]), energy[wanted], error[wanted], self.iterations - before)

    def corrections(self, system: "LoadedTrusses", residuals: np.ndarray, reduction: float) -> np.ndarray:
        solutions = np.empty_like(residuals)
        for first in range(0, len(residuals), HALF):
            batch = residuals[first : first + HALF]
            self._prepare(system.moduli[first : first + HALF])
            self._residual.fill(0)
            self._fluctuation.fill(0)
            self._residual.reshape(-1, WIDTH)[: batch.shape[1], : len(batch)] = batch.T
            size = np.pad((self._certificate * batch**2).sum(axis=1), (0, WIDTH - len(batch)))
            self._relax(size == 0, size, np.full(WIDTH, reduction**2))
            solutions[first : first + HALF] = self._fluctuation.reshape(-1, WIDTH)[: batch.shape[1], : len(batch)].T
        return solutions

    def _load_pairs(self, system: "LoadedTrusses") -> list[tuple[np.ndarray, np.ndarray]]:
        """Affine elongations (m, 2) in both precisions. An odd load out is paired with itself."""
        if (key := system.strains.tobytes()) not in self._pairs:
            affine = system.truss.affine_elongations(system.strains)
            pairs = [affine[[load, min(load + 1, len(affine) - 1)]].T.copy() for load in range(0, len(affine), 2)]
            self._pairs = {key: [(pair, pair.astype(np.float32)) for pair in pairs]}
        return self._pairs[key]

    def _prepare(self, moduli: Sequence[np.ndarray]) -> None:
        lanes = tuple(np.require(moduli[lane % len(moduli)], float, ["C", "W"]) for lane in range(HALF))
        sweeps.interleave(lanes, self._lattice.unit_stiffness, self._exact, self._rounded, self._softest)
        sweeps.factorise(self._around, self._rounded, self._factor)

    def _equilibrate(self, affine: np.ndarray, rounded_affine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each lane's energy, and the bound on its error."""
        totals, weights = sweeps.Totals(*aligned_zeros(2, dtype=np.float64)), self._certificate.reshape(-1, 3)
        energy, squared = totals
        self._fluctuation.fill(0)
        sweeps.evaluate_affine(self._around, self._rounded, rounded_affine, weights, self._residual, totals)
        error = squared / self._softest / energy
        for _ in range(_MOST_REFINEMENTS):
            finished = error <= self._tolerance
            self._relax(finished, squared / self._softest, _MARGIN * self._tolerance / np.where(finished, 1, error))
            self._residual.fill(0)
            sweeps.evaluate(self._once, self._exact, affine, self._fluctuation, weights, self._residual, totals)
            error = squared / self._softest / energy
            if (error <= self._tolerance).all():
                return energy, error
        raise not_converged(error.max(), self._tolerance)

    def _relax(self, finished: np.ndarray, size: np.ndarray, reduction: np.ndarray) -> None:
        self.iterations += sweeps.relax(
            self._before,
            self._after,
            self._rounded,
            self._factor,
            self._residual,
            np.where(finished, 1, size) ** -0.5,
            np.where(finished, 2.0, np.maximum(reduction, _DEEPEST_REDUCTION)),
            _MOST_ITERATIONS,
            self._vectors,
            sweeps.Scalars(*aligned_zeros(5)),
            self._fluctuation,
        )


def _side(
    lattice: Lattice, owner: np.ndarray, other: np.ndarray, bar: np.ndarray, nodes: int, precision: type
) -> sweeps.Side:
    order = np.lexsort((other, owner))
    starts = np.searchsorted(owner[order], np.arange(nodes + 1))
    links = np.column_stack([other, bar])[order]
    away = lattice.directions[bar[order]] * np.sign(other - owner)[order, None]
    return sweeps.Side(starts.astype(np.uint32), links.astype(np.uint32), away.astype(precision))
