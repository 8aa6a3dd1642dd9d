"""The random cells of a porous study: generated, or cut from a scan."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from scalebridge.configs.base import StudyError
from scalebridge.configs.porous import PorousStudy, Scan
from scalebridge.ensemble.experiment import realisation_rng
from scalebridge.pipelines.scans import PoreChoice, as_medium, read_values
from scalebridge.solvers.porous.geometry import Obstacles
from scalebridge.solvers.porous.medium import Medium

_SMALLEST_DEFAULT_WINDOW = 4


class Cells(Protocol):
    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """One for each case."""
        ...

    def medium(self, case: int, realisation: int) -> Medium: ...


@dataclass(frozen=True)
class GeneratedCells:
    study: PorousStudy

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [self.study.shape]

    def obstacles(self, realisation: int) -> Obstacles:
        study, shape = self.study, self.study.shape
        box = tuple(length / shape[0] for length in shape)
        rng = realisation_rng(study.seed, realisation)
        placed = Obstacles.random(
            rng, study.obstacles.count, study.obstacles.radius_range, box, study.obstacles.wrapped
        )
        return placed.rotated(study.rotation) if study.rotation else placed

    def medium(self, case: int, realisation: int) -> Medium:
        return Medium.of_pores(self.obstacles(realisation).pores(self.study.shape))


class Windows:
    """Cubes of voxels at random places. Along an axis that is too short, a window takes all there is."""

    def __init__(self, study: PorousStudy, scan: Scan) -> None:
        self._seed = study.seed
        choice = PoreChoice(scan.pore, scan.below, scan.above, scan.phases, scan.voxel)
        self.whole, self.pore = as_medium(read_values(scan.path), choice)
        shape = self.whole.phases.shape
        edge = sorted(shape)[-2]
        self.sizes = study.windows or sorted(
            {max(edge // parts, min(_SMALLEST_DEFAULT_WINDOW, edge)) for parts in (16, 8, 4)}
        )
        if max(self.sizes) > edge:
            raise StudyError(f"a window of {max(self.sizes)} does not fit the scan, whose shape is {shape}")
        self.shapes = [tuple(min(size, length) for length in shape) for size in self.sizes]

    def medium(self, case: int, realisation: int) -> Medium:
        shape = np.array(self.shapes[case])
        corner = realisation_rng(self._seed, realisation, self.sizes[case]).integers(
            self.whole.phases.shape - shape + 1
        )
        return replace(self.whole, phases=self.whole.phases[tuple(map(slice, corner, corner + shape))])


def cells_of(study: PorousStudy) -> Cells:
    return Windows(study, study.image) if study.image else GeneratedCells(study)
