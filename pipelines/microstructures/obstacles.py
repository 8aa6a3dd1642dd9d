"""Cells of discs or spheres that may overlap."""

from dataclasses import replace

import numpy as np

from scalebridge.configs.base import Study, StudyError
from scalebridge.configs.porous import MOST_OBSTACLES, RandomObstacles, TwoScaleStudy, VoxelStudy
from scalebridge.ensemble.experiment import realisation_rng
from scalebridge.geometry.shapes import ObstacleCell, Obstacles, PoreCell, box_of, count_to_cover
from scalebridge.geometry.tiling import tiled
from scalebridge.pipelines.microstructures.base import Microstructure, TwoSizes
from scalebridge.pipelines.microstructures.fibres import FibreCells
from scalebridge.pipelines.microstructures.windows import Windows

_NEVER = 1e-9
_GOLDEN_SECTION = 0.618034


class ObstacleCells(Microstructure):
    def __init__(self, study: VoxelStudy) -> None:
        self._study, self.largest, self._obstacles = study, study.shape, study.obstacles
        self.is_isotropic = len(set(study.shape)) == 1
        if study.porosity is not None:
            self._covered = study.porosity if study.obstacles_are_pores else 1 - study.porosity
            count, factor = count_to_cover(self._covered, study.obstacles.radius_range, box_of(study.shape))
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
        return self._cell(_placed(self._obstacles, self._study, realisation, self.largest), self.largest)

    def two_sizes(self, case: int, number: int) -> TwoSizes:
        study, shape, tiles = self._study, self.largest, 2 ** len(self.largest)
        parts = [_placed(self._obstacles, study, tiles * number + each, shape) for each in range(tiles)]
        large = _joined(parts, shape, realisation_rng(study.seed, number, 1))
        if study.porosity is not None:
            # More of them overlap more often.
            own, many = (-np.expm1(np.log1p(-self._covered) / len(each.radii)) for each in (parts[0], large))
            large = replace(large, radii=large.radii * (tiles * many / own) ** (1 / len(shape)))
        return TwoSizes([self._cell(each, shape) for each in parts], self._cell(large, tuple(2 * n for n in shape)))

    def _cell(self, placed: Obstacles, shape: tuple[int, ...]) -> ObstacleCell | PoreCell:
        cell, rotation = PoreCell if self._study.obstacles_are_pores else ObstacleCell, self._study.rotation
        return cell(placed.rotated(rotation) if rotation else placed, shape)


class GaussPointCells(Microstructure):
    """One cell for each Gauss point of a rectangle, with discs that grow from its left to its right."""

    def __init__(self, study: TwoScaleStudy) -> None:
        from scalebridge.solvers.porous.fem.macro import MacroProblem

        self._study, self.largest, self.is_isotropic = study, (study.resolution,) * 2, True
        self.body = MacroProblem(tuple(study.macro.elements), tuple(study.macro.size))
        self._factors = np.interp(self.body.points[:, 0], (0, study.macro.size[0]), study.grading)

    def draw(self, case: int, realisation: int) -> ObstacleCell:
        study = self._study
        placed = _placed(study.obstacles, study, 0 if study.identical else realisation, self.largest)
        return ObstacleCell(replace(placed, radii=self._factors[realisation] * placed.radii), self.largest)

    def spread(self, number: int) -> int:
        return int(len(self._factors) * ((number + 0.5) * _GOLDEN_SECTION % 1))

    def two_sizes(self, case: int, number: int) -> TwoSizes:
        study, factor = self._study, self._factors[self.spread(number)]
        placed = (_placed(study.obstacles, study, 4 * number + each, self.largest) for each in range(4))
        parts = [replace(each, radii=factor * each.radii) for each in placed]
        large = _joined(parts, self.largest, realisation_rng(study.seed, number, 1))
        return TwoSizes(
            [ObstacleCell(each, self.largest) for each in parts], ObstacleCell(large, (2 * study.resolution,) * 2)
        )


def _joined(parts: list[Obstacles], shape: tuple[int, ...], rng: np.random.Generator) -> Obstacles:
    centres = tiled([each.centres for each in parts], box_of(shape), (2,) * len(shape), rng)
    return Obstacles(centres, np.concatenate([each.radii for each in parts]) / 2, parts[0].wrapped)


def _placed(settings: RandomObstacles, study: Study, realisation: int, shape: tuple[int, ...]) -> Obstacles:
    """Where the count varies, cells of one number share their obstacles."""
    varies = getattr(study, "porosity", None) or "obstacles.count" in study.sweep
    return (Obstacles.nested if varies else Obstacles.random)(
        realisation_rng(study.seed, realisation), settings.count, settings.radius_range, box_of(shape), settings.wrapped
    )


def cells_or_windows(study: VoxelStudy) -> Microstructure:
    if study.image:
        return Windows.graded(study.image, study.windows, study.seed, study.needs_solid)
    return FibreCells(study, study.fibres) if study.fibres else ObstacleCells(study)
