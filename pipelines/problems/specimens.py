"""The random concrete specimens of a lattice study."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from scalebridge.configs.concrete import LatticeStudy
from scalebridge.ensemble.experiment import realisation_rng
from scalebridge.pipelines.results import Picture
from scalebridge.solvers.lattice.mesh import Lattice, build_lattice
from scalebridge.solvers.lattice.phases import SphereCutter, in_series
from scalebridge.solvers.packing import equal_radii, pack_spheres

_TRIAL_PACKINGS = 4
_shared_lattice = lru_cache(maxsize=1)(build_lattice)


@dataclass(frozen=True)
class Specimens:
    study: LatticeStudy

    @property
    def lattice(self) -> Lattice:
        return _shared_lattice(self.study.edge, self.study.lattice.bars, self.study.lattice.seed)

    @cached_property
    def _cutter(self) -> SphereCutter:
        return SphereCutter(self.lattice)

    def spheres(self, case: int, realisation: int) -> tuple[np.ndarray, np.ndarray]:
        """Centres (n, 3) and radii (n,). A count's specimens are the same whichever other counts the study lists."""
        count = self.study.inclusions[case]
        radii = equal_radii(count, self.study.fraction, self.study.edge)
        return pack_spheres(radii, self.study.edge, realisation_rng(self.study.seed, realisation, count)), radii

    def shares(self, case: int, realisation: int) -> np.ndarray:
        """(bars,) how much of each bar is inclusion."""
        return self._cutter.inside(*self.spheres(case, realisation))

    def moduli(self, case: int, realisation: int) -> np.ndarray:
        return in_series(self.shares(case, realisation), self.study.material.matrix, self.study.material.inclusion)

    def try_packing(self) -> None:
        for case in range(len(self.study.inclusions)):
            for realisation in range(min(_TRIAL_PACKINGS, self.study.realisations)):
                self.spheres(case, realisation)

    def modulus_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper (K, G): the Reuss and Voigt means of E, times a homogeneous lattice's K/E and G/E."""
        fractions = np.array([1 - self.study.fraction, self.study.fraction])
        moduli = np.array([self.study.material.matrix, self.study.material.inclusion])
        return np.array([1 / 3, 0.13]) / (fractions @ (1 / moduli)), np.array([1 / 3, 1 / 5]) * (fractions @ moduli)

    def picture(self) -> Picture:
        """The bars in a thin slab through the middle of the last case's first specimen."""
        lattice, case = self.lattice, len(self.study.inclusions) - 1
        ends = lattice.nodes[lattice.bars]
        in_slab = np.abs(ends[:, :, 2].mean(axis=1) - lattice.edge / 2) < 0.4 * np.median(lattice.lengths)
        return Picture(
            caption=f"Bars in a slab through the middle of realisation 0 with {self.study.inclusions[case]} inclusions",
            label="E [MPa]",
            values=self.moduli(case, 0)[in_slab].astype(np.float32),
            segments=ends[in_slab, :, :2].astype(np.float32),
        )
