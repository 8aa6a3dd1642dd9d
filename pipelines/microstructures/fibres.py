"""Cells of straight fibres that may overlap."""

from scalebridge.configs.base import StudyError
from scalebridge.configs.porous import MOST_OBSTACLES, RandomFibres, VoxelStudy
from scalebridge.ensemble.experiment import realisation_rng
from scalebridge.geometry.fibres import FibreCell, mean_count, random_directions
from scalebridge.geometry.shapes import box_of
from scalebridge.pipelines.microstructures.base import Microstructure

_POROSITY = 0.8


class FibreCells(Microstructure):
    def __init__(self, study: VoxelStudy, fibres: RandomFibres) -> None:
        self._fibres, self._seed, self.largest = fibres, study.seed, study.shape
        self._box, porosity = box_of(study.shape), study.porosity or _POROSITY
        # A longer fibre along the axis would run into itself.
        self._length = fibres.length or self._box[fibres.axis]
        self._count = mean_count(porosity, fibres.radius_range, self._length, self._box)
        if 2 * min(fibres.radii) * study.shape[0] < 1.5:
            raise StudyError("fibres thinner than 1.5 voxels fall apart: raise fibres.radii or size")
        if not 1 <= self._count <= MOST_OBSTACLES:
            raise StudyError(f"a porosity of {porosity:g} takes {self._count:.2g} fibres: change fibres.radii")

    def draw(self, case: int, realisation: int) -> FibreCell:
        fibres, rng = self._fibres, realisation_rng(self._seed, realisation)
        count = int(self._count + rng.random())
        centres, radii = rng.random((count, 3)) * self._box, rng.uniform(*fibres.radius_range, count)
        directions = random_directions(rng, count, fibres.axis, fibres.spread)
        return FibreCell(centres, directions, radii, self._length, self.largest)
