"""Cells of discs or spheres that may overlap."""

from dataclasses import replace

import numpy as np

from scalebridge.configs.porous import RandomObstacles, TwoScaleStudy, VoxelStudy
from scalebridge.ensemble.experiment import realisation_rng
from scalebridge.geometry.shapes import ObstacleCell, Obstacles
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.microstructures.windows import Windows


class ObstacleCells(Microstructure):
    def __init__(self, study: VoxelStudy) -> None:
        self._study, self.largest = study, study.shape

    def draw(self, case: int, realisation: int) -> ObstacleCell:
        study = self._study
        placed = _placed(study.obstacles, study.seed, realisation, self.largest)
        return ObstacleCell(placed.rotated(study.rotation) if study.rotation else placed, self.largest)


class GaussPointCells(Microstructure):
    """One cell for each Gauss point of a rectangle, with discs that grow from its left to its right."""

    def __init__(self, study: TwoScaleStudy) -> None:
        from scalebridge.solvers.porous.fem.macro import MacroProblem

        self._study, self.largest = study, (study.resolution,) * 2
        self.body = MacroProblem(tuple(study.macro.elements), tuple(study.macro.size))
        self._factors = np.interp(self.body.points[:, 0], (0, study.macro.size[0]), study.grading)

    def draw(self, case: int, realisation: int) -> ObstacleCell:
        study = self._study
        placed = _placed(study.obstacles, study.seed, 0 if study.identical else realisation, self.largest)
        return ObstacleCell(replace(placed, radii=self._factors[realisation] * placed.radii), self.largest)


def _placed(settings: RandomObstacles, seed: int, realisation: int, shape: tuple[int, ...]) -> Obstacles:
    box = tuple(length / shape[0] for length in shape)
    return Obstacles.random(
        realisation_rng(seed, realisation), settings.count, settings.radius_range, box, settings.wrapped
    )


def obstacles_or_windows(study: VoxelStudy) -> Microstructure:
    return Windows.graded(study.image, study.windows, study.seed) if study.image else ObstacleCells(study)
