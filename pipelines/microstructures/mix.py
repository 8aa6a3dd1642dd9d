"""Graded aggregate and air voids, in a cube that repeats."""

import numpy as np

from scalebridge.configs.base import StudyError
from scalebridge.configs.solids import MixStudy
from scalebridge.ensemble.experiment import realisation_rng
from scalebridge.geometry.errors import GeometryError
from scalebridge.geometry.packing import equal_count, equal_radii, fuller_count, fuller_radii
from scalebridge.geometry.periodic_packing import PeriodicCube, pack_periodically
from scalebridge.geometry.shapes import Obstacles
from scalebridge.pipelines.findings import Remarks
from scalebridge.pipelines.microstructures.base import Microstructure, TwoSizes

_MOST_SPHERES = 50_000
_FEWEST_VOXELS_ACROSS = 1.3


class Mix(Microstructure):
    def __init__(self, study: MixStudy) -> None:
        self._study, self.largest = study, (study.size,) * 3
        grading, voids = study.grading, study.voids
        curve = grading.smallest, grading.largest, grading.exponent, study.fraction, study.edge
        grains = fuller_count(*curve) if study.fraction else 0
        bubbles = equal_count(voids.diameter, voids.fraction, study.edge) if voids.fraction else 0
        if grains + bubbles > _MOST_SPHERES:
            raise StudyError(
                f"this mix has {grains + bubbles:,} grains and voids, over the limit of {_MOST_SPHERES:,}: "
                "count the finest as part of the mortar, or lower `edge`"
            )
        if max(grading.largest * bool(grains), voids.diameter * bool(bubbles)) > study.edge / 2:
            raise StudyError(f"`edge` ({study.edge:g} mm) must be at least twice the largest diameter")
        if grains and grading.smallest * study.size < _FEWEST_VOXELS_ACROSS * study.edge:
            needed = int(np.ceil(2 * study.edge / grading.smallest))
            raise StudyError(f"the smallest grains are too fine for these voxels: set size={needed}, or lower `edge`")
        self._radii = [
            fuller_radii(*curve) / study.edge if grains else np.empty(0),
            equal_radii(bubbles, voids.fraction, 1) if bubbles else np.empty(0),
        ]

    def draw(self, case: int, realisation: int) -> PeriodicCube:
        return _packed(self._radii, self.largest, realisation_rng(self._study.seed, realisation))

    def two_sizes(self, case: int, number: int) -> TwoSizes:
        if 8 * sum(map(len, self._radii)) > 2 * _MOST_SPHERES:
            raise GeometryError("a cube of twice the edge would hold too many grains")
        radii, rng = [each.repeat(8) / 2 for each in self._radii], realisation_rng(self._study.seed, number, 1)
        # Their scatter is so small that two do.
        small = [self.draw(case, 2 * number + each) for each in range(2)]
        return TwoSizes(small, _packed(radii, (2 * self._study.size,) * 3, rng))

    def phase_shares(self) -> np.ndarray:
        aggregate, air = self._study.fraction, self._study.voids.fraction
        return np.array([1 - aggregate - air, aggregate, air])

    def check(self, realisations: int) -> None:
        self.draw(0, 0)

    def remarks(self, case: int) -> Remarks:
        note = "The scatter is that of the grains' arrangement in this cube alone. Real batches also vary in their mix."
        notes = () if self._study.uncertain else (f"{note} Moduli and fractions may have a `std`.",)
        return Remarks({"grains": len(self._radii[0]), "voids": len(self._radii[1])}, notes)


def _packed(radii: list[np.ndarray], shape: tuple[int, ...], rng: np.random.Generator) -> PeriodicCube:
    centres = pack_periodically(np.concatenate(radii), rng)
    return PeriodicCube(tuple(map(Obstacles, np.split(centres, [len(radii[0])]), radii, strict=True)), shape)
