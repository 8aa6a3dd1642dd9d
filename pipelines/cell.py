"""One random cell of discs, solved by each of the porous paper's methods."""

from dataclasses import asdict, dataclass, replace
from typing import Any, get_args

import numpy as np

from scalebridge.configs.base import StudyError
from scalebridge.configs.porous import PorousStudy
from scalebridge.ensemble.resources import usable_cores
from scalebridge.pipelines.microstructures.obstacles import ObstacleCells
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.porous import brownian
from scalebridge.solvers.porous.fem.cell import Cell, Condition
from scalebridge.solvers.voxel.diffusion.flow import Darcy
from scalebridge.solvers.voxel.diffusion.results import MEANING, Permeability

_LARGEST_EDGE = 1000
_MOST_AVERAGED, _AVERAGED_PIXELS = 500, 20_000_000
_MOST_PARTICLE_STEPS = 10**13


@dataclass(frozen=True)
class CellComparison:
    pores: np.ndarray
    pixels: Permeability
    snapshots: list[int]
    walked: np.ndarray
    iterated: np.ndarray
    stationary: np.ndarray
    k: dict[str, tuple[float, float | None, float | None]]
    """For each method k_xx, k_yy and k_xy. x is axis 1."""

    def summary(self) -> dict[str, Any]:
        methods = {name: dict(zip(("k_xx", "k_yy", "k_xy"), values, strict=True)) for name, values in self.k.items()}
        estimate = self.pixels.diagonal_estimate
        return {"methods": methods, "diagonal_estimate": estimate and asdict(estimate), "meaning": MEANING}

    def rows(self) -> list[list[str]]:
        body = [
            [name, *("–" if value is None else f"{value:.4g}" for value in values)] for name, values in self.k.items()
        ]
        return [["method", "k_xx", "k_yy", "k_xy"], *body]


def cell(study: PorousStudy, realisation: int, particles: int, steps: int | None) -> CellComparison:
    """`steps` defaults to three times the square of the edge, after which an open cell is stationary to 0.1 %."""
    edge = study.shape[0]
    if study.image or study.shape != (edge, edge) or edge > _LARGEST_EDGE:
        raise StudyError(f"`cell` needs a generated, square 2-D cell of at most {_LARGEST_EDGE}² pixels")
    steps = 3 * edge**2 if steps is None else steps
    if (
        realisation < 0
        or steps < 1
        or not 1 <= particles <= 10**8
        or steps * max(particles, edge**2) > _MOST_PARTICLE_STEPS
    ):
        raise StudyError("the realisation must not be negative, and particles times steps must lie between 1 and 1e13")

    specimen, threads = ObstacleCells(study).draw(0, realisation), usable_cores()
    image, darcy = specimen.voxels(), Darcy("brownian", SolverChoice(tolerance=1e-8, threads=threads))
    pores, flow = image.labels.view(bool), darcy.solve(image, fields=True)
    estimate = brownian.diagonal_estimate(darcy, image, flow.k)
    snapshots = [steps // 50, steps // 10, steps]
    # At any one step only a few particles are next to the outlet, so k needs the mean of many.
    late = (
        np.linspace(0.8 * steps, steps, min(_MOST_AVERAGED, _AVERAGED_PIXELS // edge**2)).round().astype(int).tolist()
    )
    states = brownian.walk(pores, particles, [*snapshots[:2], *late], study.seed, threads) / particles
    walked = states[[0, 1, -1]]
    iterated = brownian.iterate(pores, snapshots)

    k: dict[str, tuple[float, float | None, float | None]] = {
        f"walk, {particles} particles, {steps} steps": (
            brownian.permeability_of_state(pores, states[2:].mean(axis=0)),
            None,
            None,
        ),
        f"transition matrix, {steps} steps": (brownian.permeability_of_state(pores, iterated[-1]), None, None),
        "stationary state, k_xy from 45°": (estimate.k_0, estimate.k_90, estimate.k_xy),
    }
    elements = Cell(specimen.obstacles)
    tensors = {"pixels, periodic": replace(darcy, boundary="periodic").solve(image).k}
    tensors |= {f"finite elements, {condition}": elements.permeability(condition) for condition in get_args(Condition)}
    k |= {name: (float(each[1, 1]), float(each[0, 0]), float(each[0, 1])) for name, each in tensors.items()}
    pixels = replace(flow, diagonal_estimate=estimate)
    return CellComparison(pores, pixels, snapshots, walked, iterated, brownian.stationary_state(pores), k)
