"""A trained network against the solver, on examples that no choice was made on."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from scalebridge.configs.porous import PorousStudy
from scalebridge.ensemble.examples import Examples
from scalebridge.pipelines.microstructures.obstacles import ObstacleCells
from scalebridge.solvers.porous.fem.cell import Cell
from scalebridge.solvers.voxel.diffusion.flow import Darcy
from scalebridge.surrogates.metrics import flux_errors, summarised
from scalebridge.surrogates.networks.base import Network

_BATCH = 16
_SIDE_BY_SIDE = 5
_DIVISIONS = 64


@dataclass(frozen=True)
class Showcase:
    title: str
    pores: np.ndarray
    true: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, Any]
    direction: int
    """The flow direction of what follows."""
    showcases: list[Showcase]
    true_k: np.ndarray
    predicted_k: np.ndarray
    side_by_side: list[dict[str, float | None]]


@torch.no_grad()
def evaluate(network: Network, test: Examples, study: PorousStudy) -> Evaluation:
    """Every predicted direction of every image counts as one case; blocked cases are counted apart."""
    columns: dict[str, list[np.ndarray]] = defaultdict(list)
    for batch in test.batches(_BATCH):
        estimate = network.estimate(torch.from_numpy(batch["geometry"]))
        k = batch["k"] if batch["k"].ndim == 2 else np.diagonal(batch["k"], axis1=1, axis2=2)
        values = {"true": k[:, network.directions], "predicted": estimate.k}
        if estimate.flux is not None:
            errors = [
                flux_errors(estimate.flux[:, n], batch["flux"][:, d], d) for n, d in enumerate(network.directions)
            ]
            values |= {name: np.column_stack([each[name] for each in errors]) for name in errors[0]}
        if bounds := estimate.bounds:
            # The stored k is itself an upper bound, within the solver's tolerance.
            violated = (bounds.lower > k * (1 + 1e-7)) | (bounds.upper < k * (1 - study.tolerance))
            values |= {"gap": bounds.gap, "violated": violated}
        for name, value in values.items():
            columns[name].append(value)
    table: dict[str, Any] = {name: np.concatenate(parts) for name, parts in columns.items()}
    true, predicted, violated = table.pop("true"), table.pop("predicted"), table.pop("violated", None)
    flowing = true > 0
    table["k_error"] = np.abs(predicted / np.where(flowing, true, np.nan) - 1)

    metrics: dict[str, Any] = {"images": len(test), "blocked": int((~flowing).sum())}
    metrics |= {name: summarised(values[flowing], name.startswith("pcc")) for name, values in table.items()}
    metrics["largest_k_when_blocked"] = float(np.abs(predicted[~flowing]).max()) if metrics["blocked"] else None
    if violated is not None:
        metrics["bounds_violated"] = int(violated.sum())
    direction = network.directions[-1]
    showcases = []
    if "nmse" in table and flowing[:, -1].any():
        ranked = np.flatnonzero(flowing[:, -1])[np.argsort(table["nmse"][flowing[:, -1], -1])]
        for title, row in (("best", ranked[0]), ("median", ranked[len(ranked) // 2]), ("worst", ranked[-1])):
            showcases.append(_showcase(network, replace(test, realisations=test.realisations[[row]]), title, direction))
    rows = zip(
        test.realisations[:_SIDE_BY_SIDE].tolist(), predicted[:, -1].tolist(), true[:, -1].tolist(), strict=False
    )
    side_by_side = [_other_methods(study, direction, *row) for row in rows]
    return Evaluation(metrics, direction, showcases, true[:, -1], predicted[:, -1], side_by_side)


def _showcase(network: Network, one: Examples, title: str, direction: int) -> Showcase:
    example = next(one.batches(1))
    flux = network.estimate(torch.from_numpy(example["geometry"])).flux
    assert flux is not None
    return Showcase(title, example["geometry"][0] > 0, example["flux"][0, direction], flux[0, -1])


def _other_methods(
    study: PorousStudy, direction: int, realisation: int, network: float, stored: float
) -> dict[str, Any]:
    specimen = ObstacleCells(study).draw(0, realisation)
    brownian = Darcy("brownian").solve(specimen.voxels(), [direction]).k[direction, direction]
    square = len(set(study.shape)) == 1
    elements = Cell(specimen.obstacles, _DIVISIONS).permeability()[direction, direction] if square else None
    return {
        "realisation": realisation,
        "network": network,
        "solver": stored,
        "brownian": brownian,
        "elements": elements,
    }
