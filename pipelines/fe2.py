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
from scalebridge.pipelines.budget.measuring import Trials
from scalebridge.pipelines.microstructures.obstacles import GaussPointCells
from scalebridge.pipelines.runs import composed_run
from scalebridge.pipelines.workers import RunOptions
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.porous.fem.cell import INCLUSION_PERMEABILITY
from scalebridge.solvers.porous.fem.macro import MacroFlow
from scalebridge.solvers.voxel.diffusion.results import MEANING
from scalebridge.surrogates.budget import Budget, Errors, Remedy, error_about_a_trend


@dataclass(frozen=True)
class TwoScaleFlow:
    flow: MacroFlow
    k: np.ndarray
    """(Gauss points, 2, 2) in x, y order."""
    porosity: np.ndarray
    budget: Budget
    """Of the effective k, and so of the discharge."""

    def summary(self) -> dict[str, Any]:
        flow = self.flow
        found = {"cells": len(self.k), "discharge": flow.discharge, "effective_k": flow.effective_k}
        return found | {"error_budget": self.budget.summary(), "meaning": MEANING}


def fe2(
    study: TwoScaleStudy, folder: Folder, options: RunOptions, publish: Callable[[TwoScaleFlow, Draft], None]
) -> TwoScaleFlow:
    with composed_run(study, folder, options) as (cases, run):
        composition = cases.listed[0].composition
        run.fill(study.realisations)
        (trials,) = Trials.of_cases(cases, run)
        run.release_workers()
        outputs, failures = run.gather(0, study.realisations)
        for point, message in failures.items():
            raise RunError(f"the cell at Gauss point {point} failed ({message}); --retry-failed solves it again")
        assert isinstance(composition.microstructure, GaussPointCells)
        body, k = composition.microstructure.body, outputs["k"]
        flow = body.solve(k)
        result = TwoScaleFlow(flow, k, outputs["porosity"], _budget(study, trials, flow, body.solve_finer(k), k))
        with run.drafted() as draft:
            publish(result, draft)
    return result


def _budget(study: TwoScaleStudy, trials: Trials, flow: MacroFlow, finer: MacroFlow, k: np.ndarray) -> Budget:
    """The effective k is taken to err by the same share as the cells' k along the flow."""
    own = np.array([flow.effective_k])
    found = trials.errors(0, lambda cells: cells["k"][:, :1, 0], lambda values: values.mean(axis=0), own)
    tolerance = SolverChoice().tolerance if study.cells == "pixels" else np.finfo(float).eps / INCLUSION_PERMEABILITY
    found["solver"] = Remedy("cells", "set `cells=fem`"), Errors(None, own * tolerance)
    more = Remedy("macro.elements", "raise `macro.elements`")
    found["sampling"] = more, Errors(None, own * error_about_a_trend(flow.points[:, 0], k[:, 0, 0]))
    if study.identical:
        found["sampling"] = "one arrangement shows no scatter"
    found["misfit"] = more, Errors(own - finer.effective_k, np.zeros(1))
    return Budget.of({"effective_k": flow.effective_k}, found)
