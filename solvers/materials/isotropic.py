"""Isotropic solids, and the bounds on any mixture of them. Moduli are in MPa."""

from collections.abc import Sequence
from math import nan
from typing import NamedTuple, Self

import numpy as np

from scalebridge.solvers.errors import ProblemError
from scalebridge.solvers.materials.elasticity import VOIGT_TO_MANDEL, isotropic_stiffness

_LOOSENING = 0.43


class Isotropic(NamedTuple):
    """A void has K = G = 0."""

    K: float = 0.0
    G: float = 0.0

    @classmethod
    def of(cls, young: float, poisson: float) -> Self:
        if not 0 <= young < 1e30:
            raise ProblemError(f"Young's modulus must be zero or more, and below 1e30, not {young:g}")
        if not -1 < poisson < 0.5:
            raise ProblemError(
                f"Poisson's ratio must lie between −1 and 0.5, not {poisson:g}: for a rubber, take 0.49 or so"
            )
        return cls(young / (3 - 6 * poisson), young / (2 + 2 * poisson))

    def __format__(self, digits: str) -> str:
        return f"E = {self.E:{digits}} and ν = {round(self.nu, 12):{digits}}" if self.E else "a void"

    @property
    def matrix(self) -> np.ndarray:
        """Voigt's, for engineering shear strains."""
        return isotropic_stiffness(np.array(self)) / VOIGT_TO_MANDEL

    @property
    def E(self) -> float:
        return 9 * self.K * self.G / (3 * self.K + self.G) if self.G else 0.0

    @property
    def nu(self) -> float:
        return (3 * self.K - 2 * self.G) / (6 * self.K + 2 * self.G) if self.K or self.G else nan


def voigt_reuss(phases: Sequence[Isotropic], fractions: np.ndarray) -> tuple[Isotropic, Isotropic]:
    """Lower and upper. They hold for every arrangement."""
    moduli = np.array(phases, float)
    return Isotropic(*_mixed(moduli, fractions, np.zeros(2)).tolist()), Isotropic(*(fractions @ moduli).tolist())


def hashin_shtrikman(phases: Sequence[Isotropic], fractions: np.ndarray) -> tuple[Isotropic, Isotropic]:
    """Lower and upper, for an arrangement that is isotropic; in Walpole's form, which needs no order of the phases."""
    moduli = np.array(phases, float)
    present = moduli[fractions > 0]
    lower, upper = (_mixed(moduli, fractions, _constraint(each)) for each in (present.min(axis=0), present.max(axis=0)))
    return Isotropic(*lower.tolist()), Isotropic(*upper.tolist())


def of_cut_voxels(phases: Sequence[Isotropic], shares: np.ndarray) -> np.ndarray:
    """(n, 2) K and G of voxels with these shares (n, phases) of spheres in the matrix, which is phase 0.

    Mori and Tanaka's rule is right to second order in the contrast, unlike the means in series and in parallel. Its
    constraint is loosened by what trilinear elements add along a blurred surface, as found by refinement.
    """
    moduli = np.array(phases, float)
    loosening = _LOOSENING * np.sqrt(np.minimum(moduli[1:, 1] / moduli[0, 1], 1))
    own = shares[:, 1:] @ loosening / np.maximum(shares[:, 1:].sum(axis=1), 1e-9)
    return _mixed(moduli, shares, np.outer(1 - own, _constraint(moduli[0])))


def _constraint(moduli: np.ndarray) -> np.ndarray:
    """(..., 2) what a medium of this K and G adds to those of a sphere in it."""
    bulk, shear = np.moveaxis(moduli, -1, 0)
    return np.stack(
        [4 * shear / 3, shear * (9 * bulk + 8 * shear) / np.maximum(6 * bulk + 12 * shear, 1e-300)], axis=-1
    )


def _mixed(moduli: np.ndarray, shares: np.ndarray, constraint: np.ndarray) -> np.ndarray:
    """(..., 2) from the phases' `moduli`, their `shares` (..., phases) and a `constraint` (..., 2)."""
    weights = shares[..., None] / np.maximum(moduli + constraint[..., None, :], 1e-200)
    mean = (weights * moduli).sum(axis=-2) / weights.sum(axis=-2)
    return mean * (mean > 1e-100)


def with_porosity(fractions: np.ndarray, is_void: np.ndarray, porosity: float) -> np.ndarray:
    """The solids keep their proportions."""
    solids = fractions * ~is_void if fractions @ ~is_void else 1.0 * ~is_void
    return solids / solids.sum() * (1 - porosity) + is_void / max(is_void.sum(), 1) * porosity
