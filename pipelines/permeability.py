"""The permeability of one image."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from scalebridge.pipelines.scans import ImageSource, PoreChoice, as_medium, read_values
from scalebridge.solvers.errors import ProblemError
from scalebridge.solvers.porous.medium import Boundary, Fields, Flow, Medium
from scalebridge.solvers.porous.voxel.flow import FlowSolver

MEANING = (
    "k is relative Darcy permeability, equal to relative diffusivity and conductivity. "
    "It is not the Stokes permeability (m²) of the open pores."
)


@dataclass(frozen=True)
class DiagonalEstimate:
    """The paper's k_xy = k_45 − (k_0 + k_90)/2 beside the periodic one. Flow at 0° is along axis 1."""

    k_0: float
    k_90: float
    k_45: float
    k_xy: float
    periodic_k_xy: float


@dataclass(frozen=True)
class Permeability:
    """Arrays are in array-axis order, with NaN for what was not solved or is not defined."""

    shape: tuple[int, ...]
    voxel: tuple[float, ...]
    boundary: Boundary
    pore: str
    """What was taken as pore."""
    porosity: float
    mean_permeability: float
    """The volume average, which for a single pore phase is the porosity."""
    connected_porosity: np.ndarray
    k: np.ndarray
    error: np.ndarray
    """Estimated relative error of the diagonal from stopping the solver. The image's resolution adds its own."""
    iterations: int
    fields: dict[int, Fields] = field(repr=False)
    diagonal_estimate: DiagonalEstimate | None = None

    @property
    def formation_factor(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return 1 / np.diag(self.k)

    @property
    def tortuosity(self) -> np.ndarray:
        """The tortuosity factor, total porosity over k. It is infinite where nothing flows."""
        diagonal = np.diag(self.k)
        return np.divide(self.mean_permeability, diagonal, out=np.full(len(diagonal), np.inf), where=diagonal != 0)

    @property
    def connected_tortuosity(self) -> np.ndarray:
        """The same with the connected porosity."""
        return self.tortuosity * np.where(
            self.connected_porosity > 0, self.connected_porosity / (self.porosity or 1), 1
        )

    @property
    def principal(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Principal values, largest first, and their axes as rows; None unless the whole tensor is known."""
        if np.isnan(self.k).any():
            return None
        values, vectors = np.linalg.eigh(self.k)
        axes = vectors.T[::-1]
        signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])
        return np.maximum(values[::-1], 0), axes * signs[:, None] + 0.0

    def summary(self) -> dict[str, Any]:
        arrays = ("k", "connected_porosity", "tortuosity", "connected_tortuosity", "formation_factor", "error")
        values, axes = self.principal or (None, None)
        return {
            **{name: getattr(self, name) for name in ("shape", "voxel", "boundary", "pore", "porosity", "iterations")},
            **{name: with_nulls(getattr(self, name)) for name in arrays},
            "principal_values": None if values is None else values.tolist(),
            "principal_axes": None if axes is None else axes.tolist(),
            "diagonal_estimate": asdict(self.diagonal_estimate) if self.diagonal_estimate else None,
            "meaning": MEANING,
        }


def with_nulls(values: np.ndarray) -> list[Any]:
    return np.where(np.isfinite(values), values.astype(object), np.array(None)).tolist()


def permeability(
    image: ImageSource,
    choice: PoreChoice,
    boundary: Boundary,
    solver: FlowSolver,
    axes: Sequence[int] | None,
    fields: bool,
) -> Permeability:
    plain = not choice.phases and len(set(choice.voxel or ())) < 2
    values = read_values(image, lambda shape: solver.bytes_needed(shape, plain, fields * len(axes or shape)))
    medium, pore = as_medium(values, choice)
    del values
    flow = solver.solve(medium, boundary, checked_axes(axes, medium.phases.ndim), fields)
    square = medium.phases.shape == medium.phases.shape[:1] * 2 and len(set(medium.edges)) == 1
    estimate = diagonal_estimate(medium, flow.k, solver) if boundary == "brownian" and square and not axes else None
    return described(medium, pore, boundary, flow, estimate)


def checked_axes(axes: Sequence[int] | None, dimensions: int) -> list[int]:
    if not set(axes or ()) <= set(range(dimensions)):
        raise ProblemError(f"this image has the axes 0 to {dimensions - 1}, not {list(axes or ())}")
    return sorted(set(axes or range(dimensions)))


def described(
    medium: Medium, pore: str, boundary: Boundary, flow: Flow, estimate: DiagonalEstimate | None = None
) -> Permeability:
    shares = {value: 0.0 for value in medium.permeabilities if value}
    for phase, value in enumerate(medium.permeabilities):
        if value:
            shares[value] += np.count_nonzero(medium.phases == phase) / medium.phases.size
    return Permeability(
        shape=medium.phases.shape,
        voxel=medium.edges,
        boundary=boundary,
        pore=pore,
        porosity=float(sum(shares.values())),
        mean_permeability=float(sum(value * share for value, share in shares.items())),
        connected_porosity=flow.connected_porosity,
        k=flow.k,
        error=flow.error,
        iterations=flow.iterations,
        fields=flow.fields,
        diagonal_estimate=estimate,
    )


def diagonal_estimate(medium: Medium, brownian_k: np.ndarray, solver: FlowSolver) -> DiagonalEstimate:
    from scalebridge.solvers.porous.brownian import diagonal_view

    k_90, k_0 = np.diag(brownian_k).tolist()
    k_45 = float(solver.solve(Medium(diagonal_view(medium.phases), medium.permeabilities), "brownian", [1]).k[1, 1])
    return DiagonalEstimate(k_0, k_90, k_45, k_45 - (k_0 + k_90) / 2, float(solver.solve(medium, "periodic").k[0, 1]))
