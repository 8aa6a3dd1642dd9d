"""Cells of discs or spheres that may overlap."""

from dataclasses import replace

import numpy as np

from scalebridge.configs.base import StudyError
from scalebridge.configs.porous import MOST_OBSTACLES, RandomObstacles, TwoScaleStudy, VoxelStudy
from scalebridge.ensemble.experiment import realisation_rng
from scalebridge.geometry.shapes import ObstacleCell, Obstacles, PoreCell, box_of, count_to_cover
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.microstructures.fibres import FibreCells
from scalebridge.pipelines.microstructures.windows import Windows

_NEVER = 1e-9


class ObstacleCells(Microstructure):
    def __init__(self, study: VoxelStudy) -> None:
        self._study, self.largest, self._obstacles = study, study.shape, study.obstacles
        if study.porosity is not None:
            share = study.porosity if study.obstacles_are_pores else 1 - study.porosity
            count, factor = count_to_cover(share, study.obstacles.radius_range, box_of(study.shape))
            radii = [factor * radius for radius in study.obstacles.radii]
            if count > MOST_OBSTACLES or max(radii) > 0.5:
                raise StudyError(f"a porosity of {study.porosity:g} takes {count:,} obstacles: change obstacles.radii")
            self._obstacles = study.obstacles.model_copy(update={"count": count, "radii": radii})
        if study.needs_solid and self._chance_to_miss() > _NEVER:
            raise StudyError(
                "some cells would hold no solid, so that no wall resists the flow: "
                "raise obstacles.count, obstacles.radii or size"
            )

    def _chance_to_miss(self) -> float:
        """At most, that no obstacle covers any voxel's centre."""
        radii = np.linspace(*self._obstacles.radius_range, 1001) * self.largest[0]
        reach = np.sqrt(len(self.largest)) / 2
        # A small one covers a centre at least as often as the cube within it does.
        missed = np.maximum(1 - (radii / reach) ** len(self.largest), 0)
        return float(missed.mean() ** self._obstacles.count)

    def draw(self, case: int, realisation: int) -> ObstacleCell | PoreCell:
        study = self._study
        placed = _placed(self._obstacles, study.seed, realisation, self.largest)
        cell = PoreCell if study.obstacles_are_pores else ObstacleCell
        return cell(placed.rotated(study.rotation) if study.rotation else placed, self.largest)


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
    return Obstacles.random(
        realisation_rng(seed, realisation), settings.count, settings.radius_range, box_of(shape), settings.wrapped
    )


def cells_or_windows(study: VoxelStudy) -> Microstructure:
    if study.image:
        return Windows.graded(study.image, study.windows, study.seed, study.needs_solid)
    return FibreCells(study, study.fibres) if study.fibres else ObstacleCells(study)
