"""FE²: a macroscopic Darcy problem with a cell at each Gauss point, the cells solved as an ensemble.

Darcy's law is linear, so each cell's consistent tangent (Eq. 33) is all that the macro scale needs of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scalebridge.configs.porous import TwoScaleStudy
from scalebridge.ensemble.errors import RunError
from scalebridge.ensemble.experiment import Layout, Output, Solve, realisation_rng
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.store import EnsembleStore
from scalebridge.pipelines.generate import RunOptions, claimed_run
from scalebridge.pipelines.permeability import MEANING
from scalebridge.solvers.porous.fem.cell import INCLUSION_PERMEABILITY, Cell
from scalebridge.solvers.porous.fem.macro import MacroFlow, MacroProblem
from scalebridge.solvers.porous.geometry import Obstacles
from scalebridge.solvers.porous.medium import Medium
from scalebridge.solvers.porous.voxel.flow import FlowSolver

_BYTES_PER_SQUARE = {"fem": 20_000, "pixels": 200}


@dataclass(frozen=True)
class TwoScaleFlow:
    flow: MacroFlow
    k: np.ndarray
    """(Gauss points, 2, 2) in x, y order."""
    porosity: np.ndarray

    def summary(self) -> dict[str, Any]:
        flow = self.flow
        return {"cells": len(self.k), "discharge": flow.discharge, "effective_k": flow.effective_k, "meaning": MEANING}


@dataclass(frozen=True)
class GaussPointCells:
    study: TwoScaleStudy

    @property
    def layout(self) -> Layout:
        outputs = {
            "k": Output({"row": 2, "column": 2}, "1", "relative Darcy permeability in x, y order"),
            "porosity": Output({}, "1", "porosity of the cell"),
        }
        needed = self.study.resolution**2 * _BYTES_PER_SQUARE[self.study.cells]
        return Layout(outputs, 4 if self.study.cells == "fem" else 64, worker_bytes=needed)

    @property
    def macro(self) -> MacroProblem:
        return MacroProblem(tuple(self.study.macro.elements), tuple(self.study.macro.size))

    def prepare(self) -> Solve:
        factors = np.interp(self.macro.points[:, 0], (0, self.study.macro.size[0]), self.study.grading)

        def solve(case: int, points: Sequence[int]) -> dict[str, np.ndarray]:
            k, porosity = zip(
                *(self._homogenised(self.obstacles(point, factors[point])) for point in points), strict=True
            )
            return {"k": np.array(k), "porosity": np.array(porosity)}

        return solve

    def obstacles(self, point: int, factor: float) -> Obstacles:
        study = self.study
        rng = realisation_rng(study.seed, 0 if study.identical else point)
        placed = Obstacles.random(
            rng, study.obstacles.count, study.obstacles.radius_range, (1, 1), study.obstacles.wrapped
        )
        return replace(placed, radii=factor * placed.radii)

    def _homogenised(self, obstacles: Obstacles) -> tuple[np.ndarray, float]:
        if self.study.cells == "fem":
            cell = Cell(obstacles, self.study.resolution)
            return cell.permeability(), cell.porosity
        pores = obstacles.pores((self.study.resolution,) * 2)
        medium = Medium(pores.view(np.uint8), (INCLUSION_PERMEABILITY, 1.0))
        return FlowSolver(tolerance=1e-6).solve(medium, "periodic").k, float(pores.mean())


def fe2(study: TwoScaleStudy, folder: Folder, options: RunOptions) -> TwoScaleFlow:
    cells = GaussPointCells(study)
    with claimed_run(study, cells, folder, options) as run:
        run.fill(study.realisations)
        outputs, failures = EnsembleStore(folder).gather(0, study.realisations, ("k", "porosity"))
    for point, message in failures.items():
        raise RunError(f"the cell at Gauss point {point} failed ({message}); --retry-failed solves it again")
    return TwoScaleFlow(cells.macro.solve(outputs["k"]), outputs["k"], outputs["porosity"])
