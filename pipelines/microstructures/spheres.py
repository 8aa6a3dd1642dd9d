"""Spheres that do not overlap, of one size or graded."""

import numpy as np

from scalebridge.configs.base import StudyError
from scalebridge.configs.concrete import LatticeStudy, SphereStudy
from scalebridge.ensemble.experiment import realisation_rng
from scalebridge.geometry.errors import GeometryError
from scalebridge.geometry.packing import PackedCube, equal_radii, fuller_count, fuller_radii, pack_spheres
from scalebridge.pipelines.microstructures.base import Microstructure, TwoSizes
from scalebridge.pipelines.microstructures.windows import Windows

_TRIAL_PACKINGS = 4
_MOST_SPHERES = 100_000


class Spheres(Microstructure):
    case_dimension = "inclusions"

    def __init__(self, study: SphereStudy) -> None:
        self._study, self.largest = study, study.shape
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

    def draw(self, case: int, realisation: int) -> PackedCube:
        """A count's specimens are the same whichever other counts the study lists."""
        rng = realisation_rng(self._study.seed, realisation, self.labels[case])
        return PackedCube(pack_spheres(self._radii[case], self._study.edge, rng), self._study.edge, self.largest)

    def two_sizes(self, case: int, number: int) -> TwoSizes:
        """The large one is scaled to the same cube."""
        radii, edge = self._radii[case].repeat(8) / 2, self._study.edge
        if len(radii) > _MOST_SPHERES:
            raise GeometryError("a cube of twice the edge would hold too many spheres")
        large = pack_spheres(radii, edge, realisation_rng(self._study.seed, number, len(radii)))
        return TwoSizes(
            [self.draw(case, 2 * number + each) for each in range(2)], PackedCube(large, edge, self.largest)
        )

    def phase_shares(self) -> np.ndarray:
        return np.array([1 - self._study.fraction, self._study.fraction])

    def check(self, realisations: int) -> None:
        for case in range(len(self.labels)):
            for realisation in range(min(_TRIAL_PACKINGS, realisations)):
                self.draw(case, realisation)


def spheres_or_windows(study: LatticeStudy) -> Microstructure:
    return Windows.cubes(study.image, study.seed) if study.image else Spheres(study)
