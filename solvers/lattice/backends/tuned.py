"""The tuned back end: eight realisations under two loads at once, iterated in single precision and judged in double."""

from collections.abc import Sequence

import numpy as np

from scalebridge.solvers.lanes import HALF, WIDTH, aligned_zeros
from scalebridge.solvers.lattice.backends import kernels
from scalebridge.solvers.lattice.backends.base import MOST_REFINEMENTS, Backend, Equilibrium
from scalebridge.solvers.lattice.mesh import Lattice

_MOST_ITERATIONS = 2_000
# Single precision cannot shrink a squared residual much further in one go.
_DEEPEST_REDUCTION = 1e-11
# The iteration watches another norm than the error bound does; aiming this much lower spares a second round.
_MARGIN = 0.25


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

        self._exact = aligned_zeros(len(bar), dtype=np.float64, width=HALF)
        self._rounded = aligned_zeros(len(bar), width=HALF)
        self._softest = aligned_zeros(dtype=np.float64)
        self._factor = aligned_zeros(lattice.free, 6, width=HALF)
        self._residual, self._fluctuation = aligned_zeros(2, len(lattice.nodes), 3, dtype=np.float64)
        self._work = aligned_zeros(4, lattice.free, 3)
        self._pairs: dict[bytes, list[tuple[np.ndarray, np.ndarray]]] = {}
        self.iterations = 0
        """Iterations so far, each over all sixteen lanes."""

    def solve(self, moduli: Sequence[np.ndarray], strains: np.ndarray, cross: bool = False) -> Equilibrium:
        loads, pairs = len(strains), self._load_pairs(strains)
        energy, products = np.empty((len(moduli), loads)), np.empty((len(moduli), loads, loads))
        for first in range(0, len(moduli), HALF):
            batch = moduli[first : first + HALF]
            self._prepare(batch)
            energies, fluctuations = [], []
            for pair in pairs:
                energies.append(self._equilibrate(*pair))
                fluctuations += [self._fluctuation[: self.lattice.free].reshape(-1, WIDTH).copy()] if cross else []
            energy[first : first + HALF] = np.reshape(energies, (-1, HALF))[:loads, : len(batch)].T
            for lane, modulus in enumerate(batch if cross else ()):
                own = np.hstack([each[:, lane::HALF] for each in fluctuations])[:, :loads]
                elongations = self._affine_elongations(strains) + (self.lattice.compatibility @ own).T
                products[first + lane] = 0.5 * (elongations * (modulus * self.lattice.unit_stiffness)) @ elongations.T
        return Equilibrium(energy, products if cross else None)

    def corrections(self, moduli: np.ndarray, residuals: np.ndarray, reduction: float) -> np.ndarray:
        solutions = np.empty_like(residuals)
        for first in range(0, len(moduli), HALF):
            batch = residuals[first : first + HALF]
            self._prepare(list(moduli[first : first + HALF]))
            self._residual.fill(0)
            self._fluctuation.fill(0)
            self._residual.reshape(-1, WIDTH)[: batch.shape[1], : len(batch)] = batch.T
            size = np.pad((self.weights * batch**2).sum(axis=1), (0, WIDTH - len(batch)))
            self._relax(size == 0, size, np.full(WIDTH, reduction**2))
            solutions[first : first + HALF] = self._fluctuation.reshape(-1, WIDTH)[: batch.shape[1], : len(batch)].T
        return solutions

    def _load_pairs(self, strains: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Affine elongations (m, 2) in both precisions. An odd load out is paired with itself."""
        if (key := strains.tobytes()) not in self._pairs:
            affine = self._affine_elongations(strains)
            pairs = [affine[[load, min(load + 1, len(affine) - 1)]].T.copy() for load in range(0, len(affine), 2)]
            self._pairs = {key: [(pair, pair.astype(np.float32)) for pair in pairs]}
        return self._pairs[key]

    def _prepare(self, moduli: Sequence[np.ndarray]) -> None:
        lanes = tuple(np.require(moduli[lane % len(moduli)], float, ["C", "W"]) for lane in range(HALF))
        kernels.interleave(lanes, self.lattice.unit_stiffness, self._exact, self._rounded, self._softest)
        kernels.factorise(self._around, self._rounded, self._factor)

    def _equilibrate(self, affine: np.ndarray, rounded_affine: np.ndarray) -> np.ndarray:
        totals, weights = aligned_zeros(2, dtype=np.float64), self.weights.reshape(-1, 3)
        energy, squared = totals
        self._fluctuation.fill(0)
        kernels.evaluate_affine(self._around, self._rounded, rounded_affine, weights, self._residual, totals)
        error = squared / self._softest / energy
        for _ in range(MOST_REFINEMENTS):
            finished = error <= self.tolerance
            self._relax(finished, squared / self._softest, _MARGIN * self.tolerance / np.where(finished, 1, error))
            self._residual.fill(0)
            kernels.evaluate(self._once, self._exact, affine, self._fluctuation, weights, self._residual, totals)
            error = squared / self._softest / energy
            if (error <= self.tolerance).all():
                return energy
        raise self._not_converged(error.max())

    def _relax(self, finished: np.ndarray, size: np.ndarray, reduction: np.ndarray) -> None:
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
            self._fluctuation,
        )


def _links(
    lattice: Lattice, owner: np.ndarray, other: np.ndarray, bar: np.ndarray, nodes: int, precision: type
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each of the first `nodes` nodes, where its list starts; for each link, (other node, bar) and direction."""
    order = np.lexsort((other, owner))
    starts = np.searchsorted(owner[order], np.arange(nodes + 1))
    links = np.column_stack([other, bar])[order]
    away = lattice.directions[bar[order]] * np.sign(other - owner)[order, None]
    return starts.astype(np.uint32), links.astype(np.uint32), away.astype(precision)
