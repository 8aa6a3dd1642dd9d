"""Our linear solver for lattices: eight realisations under two loads at once, in single precision, judged in double."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from scalebridge.solvers.kernels.lanes import HALF, WIDTH, aligned_zeros
from scalebridge.solvers.lattice import sweeps
from scalebridge.solvers.lattice.certificate import below_ritz_values, lowest_modes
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
_MARGIN = 0.45


class SweepSolver:
    def __init__(self, lattice: Lattice, tolerance: float) -> None:
        self._lattice, self._tolerance = lattice, tolerance
        low, high = lattice.bars.T
        bar = np.arange(len(low))
        inner = high < lattice.free
        self._once = _side(lattice, low, high, bar, len(lattice.nodes), np.float64)
        self._before = _side(lattice, high[inner], low[inner], bar[inner], lattice.free, np.float32)
        # Backwards, so that on either side the node that a sweep has only just written comes last.
        back = np.flatnonzero(inner)[::-1]
        self._after = _side(lattice, low[back], high[back], back, lattice.free, np.float32)
        self._around = _side(lattice, np.r_[low, high], np.r_[high, low], np.r_[bar, bar], lattice.free, np.float32)

        self._exact = aligned_zeros(len(bar), dtype=np.float64, width=HALF)
        self._rounded = aligned_zeros(len(bar), width=HALF)
        self._softest = aligned_zeros(dtype=np.float64)
        self._factor = aligned_zeros(lattice.free, 6, width=HALF)
        self._residual, *vectors = aligned_zeros(5, lattice.free + 1, 3)
        self._forces = aligned_zeros(lattice.free + 1, 3, dtype=np.float64)
        self._vectors = sweeps.Vectors(*vectors)
        self._scalars = sweeps.Scalars(*aligned_zeros(3), *aligned_zeros(2, _MOST_ITERATIONS + 1))
        self._pairs: dict[bytes, list[tuple[np.ndarray, np.ndarray]]] = {}
        self.iterations = 0
        """So far, each over all sixteen lanes."""
        self._uniform, self._lowest = self._survey_uniform()
        self._residual[:] = np.random.default_rng(0).choice([-1, 1], self._residual.shape)
        self._excess_of_noise = float(self._excess(np.ones(WIDTH)).mean()) / (3 * lattice.free)
        """For each unit of a squared residual, at E = 1: a guess of the bound that costs no sweep."""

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
                fluctuation, *totals = self._equilibrate(*pair)
                energy[block], error[block] = (each.reshape(2, HALF).T for each in totals)
                if system.keeps_values:
                    fluctuations[block] = fluctuation.reshape(-1, 2, HALF)[:size].T
        wanted = slice(count), slice(loads)
        return Solution(system.values(fluctuations[wanted]), energy[wanted], error[wanted], self.iterations - before)

    def corrections(self, system: "LoadedTrusses", residuals: np.ndarray, reduction: float) -> np.ndarray:
        solutions = np.empty_like(residuals)
        for first in range(0, len(residuals), HALF):
            batch = residuals[first : first + HALF]
            self._prepare(system.moduli[first : first + HALF])
            # Each row is brought near 1, so that single precision can hold it.
            size = np.linalg.norm(batch, axis=1, keepdims=True)
            self._residual.fill(0)
            self._residual.reshape(-1, WIDTH)[: batch.shape[1], : len(batch)] = (batch / np.where(size, size, 1)).T
            finished = np.pad(size[:, 0], (0, WIDTH - len(batch))) == 0
            solved = self._relax(finished, 1 / self._softest, np.full(WIDTH, reduction**2))
            solutions[first : first + HALF] = size * solved.reshape(-1, WIDTH)[: batch.shape[1], : len(batch)].T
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

    def _equilibrate(self, affine: np.ndarray, rounded_affine: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each lane's fluctuation, its energy, and the bound on that one's error."""
        energy, squared = totals = sweeps.Totals(*aligned_zeros(2, dtype=np.float64))
        sweeps.evaluate_affine(self._around, self._rounded, rounded_affine, self._residual, totals)
        error, earlier = self._excess_of_noise * squared / self._softest / energy, None
        for _ in range(_MOST_REFINEMENTS):
            finished = error <= self._tolerance
            reduction = _MARGIN * self._tolerance / np.where(finished, 1, error)
            # One round is usually enough, and then the fluctuation is never copied into double precision.
            fluctuation = self._relax(finished, error * energy, reduction)
            fluctuation = fluctuation if earlier is None else earlier + fluctuation
            sweeps.evaluate(self._once, self._exact, affine, fluctuation, self._forces, self._residual, totals)
            error = self._excess(squared) / energy
            if (error <= self._tolerance).all():
                return fluctuation, energy, error
            earlier = fluctuation.astype(float)
        raise not_converged(error.max(), self._tolerance)

    def _excess(self, squared: np.ndarray) -> np.ndarray:
        """The bound on the energy's error, from the residual and its squared norm."""
        scale, norm = np.where(squared > 0, squared, 1) ** -0.5, self._scalars.squared
        sweeps.precondition(*self._uniform, self._residual, scale, self._vectors, norm)
        return squared * norm / (2 * self._lowest * self._softest)

    def _survey_uniform(self) -> tuple[tuple[sweeps.Side, np.ndarray, np.ndarray], float]:
        """The preconditioner M₁ of the lattice at E = 1, and a bound below the eigenvalues of M₁⁻¹A₁."""
        lattice, start = self._lattice, self._residual[: self._lattice.free]
        self._prepare([np.ones(len(lattice.bars))])
        start[:] = lowest_modes(lattice)[:, None, None] * np.random.default_rng(0).standard_normal((3, WIDTH))
        self._relax(np.zeros(WIDTH, bool), np.ones(WIDTH), np.zeros(WIDTH))
        steps, self.iterations = slice(1, self.iterations + 1), 0
        lowest = below_ritz_values(self._scalars.alpha[steps], self._scalars.beta[steps])
        # With the stiffnesses in its directions, the sweep reads none.
        starts, links, directions = self._before
        weighted = directions * np.sqrt(lattice.unit_stiffness[links[:, 1:]], dtype=np.float32)
        side, factor = (
            sweeps.Side(starts, links * np.array([1, 0], np.uint32), weighted),
            aligned_zeros(lattice.free, 6, width=HALF),
        )
        factor[:] = self._factor
        return (side, np.ones((1, HALF), np.float32), factor), lowest

    def _relax(self, finished: np.ndarray, size: np.ndarray, reduction: np.ndarray) -> np.ndarray:
        """The result is valid until the next call."""
        self.iterations += sweeps.relax(
            self._before,
            self._after,
            self._rounded,
            self._factor,
            self._residual,
            np.where(finished, 1, size) ** -0.5,
            np.where(finished, 2.0, np.maximum(reduction, _DEEPEST_REDUCTION)),
            self._vectors,
            self._scalars,
        )
        return self._vectors.solution


def _side(
    lattice: Lattice, owner: np.ndarray, other: np.ndarray, bar: np.ndarray, nodes: int, precision: type
) -> sweeps.Side:
    order = np.argsort(owner, kind="stable")
    starts = np.searchsorted(owner[order], np.arange(nodes + 1))
    links = np.column_stack([np.minimum(other, lattice.free), bar])[order]
    away = lattice.directions[bar[order]] * np.sign(other - owner)[order, None]
    return sweeps.Side(starts.astype(np.uint32), links.astype(np.uint32), away.astype(precision))
