"""Cells of straight fibres that may overlap."""

from math import prod

import numpy as np

from scalebridge.configs.base import StudyError
from scalebridge.configs.porous import MOST_OBSTACLES, RandomFibres, VoxelStudy
from scalebridge.ensemble.experiment import realisation_rng
from scalebridge.geometry.fibres import FibreCell, mean_count, own_share, random_directions
from scalebridge.geometry.shapes import box_of
from scalebridge.geometry.tiling import tiled
from scalebridge.pipelines.microstructures.base import Microstructure, TwoSizes

_POROSITY, _ISOTROPIC = 0.8, 60
_MOST_WRAPS, _SAMPLE = 30, 20_000


class FibreCells(Microstructure):
    def __init__(self, study: VoxelStudy, fibres: RandomFibres) -> None:
        self._fibres, self._seed, self.largest = fibres, study.seed, study.shape
        self._box, porosity = box_of(study.shape), study.porosity or _POROSITY
        self.is_isotropic = len(set(study.shape)) == 1 and fibres.spread == _ISOTROPIC
        across = min(edge for axis, edge in enumerate(self._box) if axis != fibres.axis)
        self._length = fibres.length or (across if fibres.spread >= _ISOTROPIC else self._box[fibres.axis])
        if self._length > _MOST_WRAPS * min(self._box):
            raise StudyError(f"fibres may be {_MOST_WRAPS} times as long as the cell is thin: lower fibres.length")
        sample = random_directions(np.random.default_rng(1), _SAMPLE, fibres.axis, fibres.spread)
        own = own_share(sample, float(np.mean(fibres.radii)), self._length, self._box)
        self._count = mean_count(porosity, fibres.radius_range, own * self._length, self._box)
        if min(2 * min(fibres.radii), self._length) * study.shape[0] < 1.5:
            raise StudyError("fibres under 1.5 voxels thick or long fall apart: raise size, fibres.radii or .length")
        if not 1 <= self._count <= MOST_OBSTACLES:
            raise StudyError(f"a porosity of {porosity:g} takes {self._count:.2g} fibres: change fibres.radii")

    def draw(self, case: int, realisation: int) -> FibreCell:
        fibres, rng = self._fibres, realisation_rng(self._seed, realisation)
        count = int(self._count + rng.random())
        # Each from a stream of its own, so that a larger count only adds fibres.
        places, sizes, turns = rng.spawn(3)
        centres, radii = places.random((count, 3)) * self._box, sizes.uniform(*fibres.radius_range, count)
        directions = random_directions(turns, count, fibres.axis, fibres.spread)
        return FibreCell(centres, directions, radii, self._length, self.largest)

    def two_sizes(self, case: int, number: int) -> TwoSizes:
        fibres = self._fibres
        # Fibres without ends would gain some, and their cell is as good as infinite along them.
        endless = not fibres.spread and self._length >= self._box[fibres.axis]
        tiles = [1 if endless and axis == fibres.axis else 2 for axis in range(3)]
        parts = [self.draw(case, prod(tiles) * number + each) for each in range(prod(tiles))]
        large = FibreCell(
            tiled([each.centres for each in parts], self._box, tiles, realisation_rng(self._seed, number, 1)),
            np.concatenate([each.directions for each in parts]),
            np.concatenate([each.radii for each in parts]) / tiles[0],
            self._length / tiles[0],
            tuple(np.multiply(tiles, self.largest).tolist()),
        )
        return TwoSizes(parts, large)
