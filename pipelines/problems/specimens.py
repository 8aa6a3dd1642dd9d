"""The random specimens of a lattice study: spheres of one size or graded, or windows of a scan."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from scalebridge.configs.base import StudyError
from scalebridge.configs.concrete import LatticeStudy, PhaseImage
from scalebridge.ensemble.experiment import realisation_rng
from scalebridge.pipelines.results import Picture
from scalebridge.pipelines.scans import read_values
from scalebridge.readers.segmentation import segment
from scalebridge.solvers.lattice.mesh import Lattice, build_lattice
from scalebridge.solvers.lattice.phases import SphereCutter, VoxelCutter, in_series
from scalebridge.solvers.packing import equal_radii, fuller_count, fuller_radii, pack_spheres

_TRIAL_PACKINGS = 4
_MOST_SPHERES = 100_000
_shared_lattice = lru_cache(maxsize=1)(build_lattice)


class Specimens(ABC):
    case_dimension: str
    labels: Sequence[int]
    fractions: np.ndarray
    phase_moduli: np.ndarray

    def __init__(self, study: LatticeStudy) -> None:
        self.study = study

    @property
    def lattice(self) -> Lattice:
        return _shared_lattice(self.study.edge, self.study.lattice.bars, self.study.lattice.seed)

    @abstractmethod
    def shares(self, case: int, realisation: int) -> np.ndarray:
        """(bars,) how much of each bar is inclusion."""

    def moduli(self, case: int, realisation: int) -> np.ndarray:
        return in_series(self.shares(case, realisation), self.study.material.matrix, self.study.material.inclusion)

    def check(self) -> None:  # noqa: B027
        """Refuse specimens that cannot be made."""

    def facts(self) -> dict[str, Any]:
        return {"bars": len(self.lattice.bars)}

    def notes(self) -> tuple[str, ...]:
        return ()

    def modulus_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper (K, G): the Reuss and Voigt means of E, times a homogeneous lattice's K/E and G/E."""
        reuss, voigt = 1 / (self.fractions @ (1 / self.phase_moduli)), self.fractions @ self.phase_moduli
        return np.array([1 / 3, 0.13]) * reuss, np.array([1 / 3, 1 / 5]) * voigt

    def picture(self) -> Picture:
        """The bars in a thin slab through the middle of the last case's first specimen."""
        lattice = self.lattice
        ends = lattice.nodes[lattice.bars]
        in_slab = np.abs(ends[:, :, 2].mean(axis=1) - lattice.edge / 2) < 0.4 * np.median(lattice.lengths)
        return Picture(
            caption=f"Bars in a slab through the middle of realisation 0 of {self.case_dimension} {self.labels[-1]}",
            label="E [MPa]",
            values=self.moduli(len(self.labels) - 1, 0)[in_slab].astype(np.float32),
            segments=ends[in_slab, :, :2].astype(np.float32),
        )


class Spheres(Specimens):
    case_dimension = "inclusions"

    def __init__(self, study: LatticeStudy) -> None:
        super().__init__(study)
        if grading := study.grading:
            curve = grading.smallest, grading.largest, grading.exponent, study.fraction, study.edge
            if (count := fuller_count(*curve)) > _MOST_SPHERES:
                raise StudyError(
                    f"this grading has {count:,} spheres, over the limit of {_MOST_SPHERES:,}: raise grading.smallest"
                )
            self._radii = [fuller_radii(*curve)]
        else:
            self._radii = [equal_radii(count, study.fraction, study.edge) for count in study.inclusions]
        self.labels = [len(radii) for radii in self._radii]
        self.fractions = np.array([1 - study.fraction, study.fraction])
        self.phase_moduli = np.array([study.material.matrix, study.material.inclusion])

    @cached_property
    def _cutter(self) -> SphereCutter:
        return SphereCutter(self.lattice)

    def spheres(self, case: int, realisation: int) -> tuple[np.ndarray, np.ndarray]:
        """Centres (n, 3) and radii (n,). A count's specimens are the same whichever other counts the study lists."""
        rng = realisation_rng(self.study.seed, realisation, self.labels[case])
        return pack_spheres(self._radii[case], self.study.edge, rng), self._radii[case]

    def shares(self, case: int, realisation: int) -> np.ndarray:
        return self._cutter.inside(*self.spheres(case, realisation))

    def check(self) -> None:
        for case in range(len(self.labels)):
            for realisation in range(min(_TRIAL_PACKINGS, self.study.realisations)):
                self.spheres(case, realisation)


class ScanWindows(Specimens):
    case_dimension = "window"

    def __init__(self, study: LatticeStudy, image: PhaseImage) -> None:
        super().__init__(study)
        found = segment(read_values(image.path), image.inclusion, image.below, image.above, image.phases, "inclusion")
        self._phases, self._choice, self._own_moduli = found.phases, found.description, bool(image.phases)
        shape = found.phases.shape
        self.labels = [image.window or max(min(shape) // 2, 1)]
        if len(shape) != 3 or self.labels[0] > min(shape):
            raise StudyError(
                f"the specimens need a 3-D image that holds a cube of {self.labels[0]} voxels, not {shape}"
            )
        self._table = np.array(found.properties if image.phases else (study.material.matrix, study.material.inclusion))
        counts = np.array([np.count_nonzero(found.phases == phase) for phase in range(len(self._table))])
        if image.phases and counts[0]:
            raise StudyError("image.phases must give a modulus for every label in the image")
        self._table[0] = self._table[0] or self._table[1]
        self.fractions, self.phase_moduli = counts / counts.sum(), self._table

    @cached_property
    def _cutter(self) -> VoxelCutter:
        return VoxelCutter(self.lattice, self._phases, self.labels[0])

    def _along_bars(self, realisation: int, values: np.ndarray) -> np.ndarray:
        room = np.array(self._phases.shape) - self.labels[0] + 1
        return self._cutter.mean_along_bars(realisation_rng(self.study.seed, realisation).integers(room), values)

    def shares(self, case: int, realisation: int) -> np.ndarray:
        return self._along_bars(realisation, np.array([0.0, 1.0]))

    def moduli(self, case: int, realisation: int) -> np.ndarray:
        return 1 / self._along_bars(realisation, 1 / self._table)

    def notes(self) -> tuple[str, ...]:
        fitting = self._phases.size // self.labels[0] ** 3
        return (
            f"The {'moduli are' if self._own_moduli else 'inclusion is'} {self._choice}.",
            f"{fitting} windows fit side by side in the scan; further ones overlap, and add little.",
        )


def specimens_of(study: LatticeStudy) -> Specimens:
    return ScanWindows(study, study.image) if study.image else Spheres(study)
