"""FE²: a macroscopic Darcy problem with a cell at each Gauss point, the cells solved as an ensemble.

Darcy's law is linear, so each cell's consistent tangent (Eq. 33) is all that the macro scale needs of it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from scalebridge.configs.porous import TwoScaleStudy
from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.errors import RunError
from scalebridge.ensemble.folder import Folder
from scalebridge.pipelines.microstructures.obstacles import GaussPointCells
from scalebridge.pipelines.runs import RunOptions, composed_run
from scalebridge.solvers.porous.fem.macro import MacroFlow
from scalebridge.solvers.voxel.diffusion.results import MEANING


@dataclass(frozen=True)
class TwoScaleFlow:
    flow: MacroFlow
    k: np.ndarray
    """(Gauss points, 2, 2) in x, y order."""
    porosity: np.ndarray

    def summary(self) -> dict[str, Any]:
        flow = self.flow
        return {"cells": len(self.k), "discharge": flow.discharge, "effective_k": flow.effective_k, "meaning": MEANING}


def fe2(
    study: TwoScaleStudy, folder: Folder, options: RunOptions, publish: Callable[[TwoScaleFlow, Draft], None]
) -> TwoScaleFlow:
    with composed_run(study, folder, options) as (composition, run):
        run.fill(study.realisations)
        run.release_workers()
        outputs, failures = run.gather(0, study.realisations)
        for point, message in failures.items():
            raise RunError(f"the cell at Gauss point {point} failed ({message}); --retry-failed solves it again")
        assert isinstance(composition.microstructure, GaussPointCells)
        result = TwoScaleFlow(composition.microstructure.body.solve(outputs["k"]), outputs["k"], outputs["porosity"])
        with run.drafted() as draft:
            publish(result, draft)
    return result
