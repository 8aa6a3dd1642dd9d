"""Elasto-plastic bars with linear isotropic hardening, taken along a path of uniform boundary strains.

The matrix yields and the inclusions do not. A cut bar is the two in series: it yields at the matrix's stress, and its
hardening modulus is H/(1 − θ). The stored energy includes that of hardening; what is dissipated is σ_y ∫|dε_p|.
"""

from dataclasses import dataclass

import numpy as np

from scalebridge.solvers.errors import NotConvergedError
from scalebridge.solvers.lattice.mesh import Lattice
from scalebridge.solvers.lattice.phases import in_series
from scalebridge.solvers.lattice.truss import Truss

_MOST_NEWTON_STEPS = 60
_MOST_HALVINGS = 30
_INEXACTNESS = 0.02


@dataclass(frozen=True)
class History:
    """Each (realisations, steps), in N·mm."""

    stored: np.ndarray
    dissipated: np.ndarray
    work: np.ndarray
    """Done by the reactions on the walls, by the trapezoidal rule. It should equal the sum of the other two."""

    @property
    def imbalance(self) -> float:
        """The largest relative difference between them."""
        return float(np.abs(self.work / (self.stored + self.dissipated) - 1).max())

    @property
    def plastic_share(self) -> np.ndarray:
        return self.dissipated / self.stored


@dataclass(frozen=True)
class Bars:
    """Arrays (realisations, bars) in terms of force and elongation."""

    stiffness: np.ndarray
    yield_force: np.ndarray
    plastic_compliance: np.ndarray
    """Plastic elongation for each unit of force beyond yield; 0 in a bar that cannot yield."""

    @classmethod
    def cut(
        cls, lattice: Lattice, shares: np.ndarray, moduli: tuple[float, ...], yield_stress: float, hardening: float
    ) -> Bars:
        """From each bar's share of inclusion, Young's moduli of matrix and inclusion, and the matrix's plasticity."""
        shares = shares.clip(0, 1)
        return cls(
            stiffness=in_series(shares, *moduli) * lattice.unit_stiffness,
            yield_force=yield_stress * lattice.areas,
            plastic_compliance=(1 - shares) / (hardening * lattice.unit_stiffness),
        )


@dataclass(frozen=True)
class _State:
    elongation: np.ndarray
    force: np.ndarray
    excess: np.ndarray
    """How far hardening has raised the yield force."""
    tangent: np.ndarray
    stored: np.ndarray
    dissipated: np.ndarray


def follow_path(truss: Truss, bars: Bars, strains: np.ndarray, substeps: int) -> History:
    """From rest through the strains (steps, 3, 3), in `substeps` equal increments each."""
    zeros, none = np.zeros_like(bars.stiffness), np.zeros(len(bars.stiffness))
    state, work = _State(zeros, zeros, zeros, bars.stiffness, none, none), none
    increments = np.diff(truss.lattice.affine_elongations(strains), axis=0, prepend=0) / substeps
    rows = []
    for increment in increments:
        change = increment
        for _ in range(substeps):
            # The last increment's fluctuation is a good guess for the next one's.
            reached = _equilibrium(truss, bars, state, state.elongation + change)
            work = work + ((state.force + reached.force) * increment).sum(axis=1) / 2
            state, change = reached, reached.elongation - state.elongation
        rows.append((state.stored, state.dissipated, work))
    return History(*np.array(rows).transpose(1, 2, 0))


def _return_map(bars: Bars, before: _State, elongation: np.ndarray) -> _State:
    trial = before.force + bars.stiffness * (elongation - before.elongation)
    softening = 1 / (1 + bars.stiffness * bars.plastic_compliance)
    beyond = np.maximum(np.abs(trial) - bars.yield_force - before.excess, 0)
    excess = before.excess + beyond * softening
    force = trial - np.copysign(beyond * (1 - softening), trial)
    slip = excess * bars.plastic_compliance
    stored = (force**2 / bars.stiffness + excess * slip).sum(axis=1) / 2
    tangent = np.where(beyond > 0, bars.stiffness * softening, bars.stiffness)
    return _State(elongation, force, excess, tangent, stored, (bars.yield_force * slip).sum(axis=1))


def _equilibrium(truss: Truss, bars: Bars, before: _State, guess: np.ndarray) -> _State:
    """Newton's method on the convex sum of stored and dissipated energy. A converged realisation stays as it is."""
    lattice = truss.lattice
    softest = (bars.stiffness / (1 + bars.stiffness * bars.plastic_compliance) / lattice.unit_stiffness).min(axis=1)
    # The sum's error is the square of the error of its two parts.
    tolerance = max(truss.tolerance**2, 1e-20)
    state = _return_map(bars, before, guess)
    for _ in range(_MOST_NEWTON_STEPS):
        potential = state.stored + state.dissipated
        residual = np.ascontiguousarray(-(lattice.compatibility.T @ state.force.T).T)
        scale = np.maximum(potential, before.stored)
        unfinished = (truss.certificate * residual**2).sum(axis=1) / softest > tolerance * scale
        if not unfinished.any():
            return state
        step = truss.corrections(state.tangent / lattice.unit_stiffness, residual * unfinished[:, None], _INEXACTNESS)
        change, start = np.ascontiguousarray((lattice.compatibility @ step.T).T), state.elongation
        for _ in range(_MOST_HALVINGS):
            state = _return_map(bars, before, start + change)
            overshot = state.stored + state.dissipated > potential + 1e-12 * scale
            if not overshot.any():
                break
            change[overshot] /= 2
    raise NotConvergedError("Newton's method did not find the plastic equilibrium: raise `substeps` or the hardening")
