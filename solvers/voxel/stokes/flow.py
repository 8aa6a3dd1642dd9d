"""Creeping flow through an image along its axes, and the permeability tensor that follows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from scalebridge.geometry.image import VoxelImage
from scalebridge.names import Boundary, StokesBoundary
from scalebridge.solvers.errors import ProblemError
from scalebridge.solvers.kernels.crew import Crew
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.voxel.diffusion.flow import flow_axes
from scalebridge.solvers.voxel.diffusion.grid import Grid
from scalebridge.solvers.voxel.diffusion.system import AxisFlow, pose
from scalebridge.solvers.voxel.stokes.faces import axis_order
from scalebridge.solvers.voxel.stokes.memory import StokesFootprint
from scalebridge.solvers.voxel.stokes.results import StokesFlow
from scalebridge.solvers.voxel.stokes.stopping import converge
from scalebridge.solvers.voxel.stokes.uzawa import AxisStokes, State
from scalebridge.solvers.voxel.tensor import Fields

TIGHTEST, LOOSEST = 1e-6, 0.1
_PORES = (0.0, 1.0)
_CLEAR_OF_ERROR, _WEAK = 30, 0.2


class _Along(NamedTuple):
    """What the flow along one axis says."""

    row: dict[int, float]
    """Of k: on the diagonal, and with the axes that were solved before."""
    connected: float
    tortuosity: float = np.inf
    error: float = 0.0
    steps: int = 0
    fields: Fields | None = None


@dataclass(frozen=True)
class Stokes:
    """Label 1 is pore, and the outline of a mask is a wall."""

    boundary: StokesBoundary = "sealed"
    tolerance: float = 1e-3
    threads: int = 1

    def __post_init__(self) -> None:
        if not TIGHTEST <= self.tolerance <= LOOSEST:
            raise ProblemError(f"the tolerance must lie between {TIGHTEST:g} and {LOOSEST:g}, not {self.tolerance:g}")

    def footprint(
        self, shape: tuple[int, ...], voxel: Sequence[float] | None = None, fields: int = 0
    ) -> StokesFootprint:
        return StokesFootprint(shape, voxel or (1.0,), _PORES, self._network, SolverChoice(), fields)

    def solvable_axes(self, image: VoxelImage, axes: Sequence[int] | None) -> list[int]:
        if image.mask is None and self.boundary != "walled" and image.share(1) == 1:
            raise ProblemError(
                "the image is all pore, so no wall resists the flow and k is infinite: "
                "check which values are pore, or use the walled boundary for an empty duct"
            )
        return flow_axes(image, axes, self.boundary == "periodic")

    def solve(self, image: VoxelImage, axes: Sequence[int] | None = None, fields: bool = False) -> StokesFlow:
        """Along every possible axis by default. Edges without a unit count as metres."""
        axes = self.solvable_axes(image, axes)
        flow = self._solved(replace(image, spacing=image.metres, unit="m"), axes, image.share(1), fields)
        if self.boundary != "periodic":
            return flow
        solved, error = np.nan_to_num(flow.k[np.ix_(axes, axes)]), flow.error[axes].max()
        # An oblique direction may conduct so little that the error of the others would spoil it.
        if self.tolerance > TIGHTEST and _correlations(solved)[0][0] < min(_CLEAR_OF_ERROR * error, _WEAK):
            del flow
            return replace(self, tolerance=TIGHTEST).solve(image, axes, fields)
        flow.k[np.ix_(axes, axes)] = _without_false_paths(solved, error)
        return flow

    def _solved(self, image: VoxelImage, axes: list[int], porosity: float, fields: bool) -> StokesFlow:
        earlier = dict[int, State]()
        with Crew.for_voxels(image.labels.size, self.threads) as crew:
            found = {axis: self._along(image, axis, crew, earlier, axis != axes[-1], fields) for axis in axes}
        k = np.full((len(image.shape),) * 2, np.nan)
        connected, tortuosity, error = np.full((3, len(k)), np.nan)
        for axis, along in found.items():
            connected[axis], tortuosity[axis], error[axis] = along.connected, along.tortuosity, along.error
            for other, entry in along.row.items():
                k[axis, other] = k[other, axis] = entry
        return StokesFlow(
            shape=image.shape,
            voxel=image.edges,
            boundary=self.boundary,
            porosity=porosity,
            connected_porosity=connected,
            k=k,
            tortuosity=tortuosity,
            error=error,
            iterations=sum(along.steps for along in found.values()),
            fields={axis: along.fields for axis, along in found.items() if along.fields},
        )

    @property
    def _network(self) -> Boundary:
        return "periodic" if self.boundary == "periodic" else "sealed"

    def _along(
        self, image: VoxelImage, axis: int, crew: Crew, earlier: dict[int, State], more: bool, fields: bool
    ) -> _Along:
        """A periodic flow joins the `earlier` ones, if there are `more` to come."""
        periodic = self.boundary == "periodic"
        order = axis_order(image.shape, None if periodic else axis)
        pores = pose(Grid(image.transposed(order), _PORES, self._network, crew, whole_vectors=True), order.index(axis))
        if not (connected := pores.connected):
            return _Along({axis: 0.0}, 0.0, fields=_fields(pores, None, order) if fields else None)
        flow = AxisStokes(pores, self.boundary, crew)
        pores = flow.network
        dissipation, error, tortuosity, steps = converge(flow.steps(), self.tolerance)
        row = {axis: dissipation} | {other: flow.mutual_dissipation(state) for other, state in earlier.items()}
        lengths = np.multiply(image.shape, image.edges)
        row = {other: entry * lengths[axis] * lengths[other] / pores.grid.volume for other, entry in row.items()}
        state = flow.state
        del flow
        if periodic and more:
            # A flow without sources does no work against the pressure's rounding.
            earlier[axis] = State(state.u, state.p.astype(np.float32))
        return _Along(row, connected, tortuosity, error, steps, _fields(pores, state, order) if fields else None)


def _fields(pores: AxisFlow, state: State | None, order: tuple[int, ...]) -> Fields:
    grid, back = pores.grid, np.argsort(order)
    components = state.u if state else np.zeros((grid.ndim, grid.size), np.float32)
    scale = np.float64(pores.length * grid.unit_length**2)
    velocity = [scale * grid.view(components[own][: grid.size])[grid.faces_along(own, 1)] for own in back]
    return Fields(pores.pressures(pores.start).transpose(back), tuple(each.transpose(back) for each in velocity))


def _correlations(k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues and vectors of k scaled to a unit diagonal, where all its entries have the same error."""
    sizes = np.sqrt(np.outer(k.diagonal(), k.diagonal()))
    return np.linalg.eigh(np.divide(k, sizes, out=np.eye(len(k)), where=sizes > 0))


def _without_false_paths(k: np.ndarray, error: float) -> np.ndarray:
    """Channels that all run one oblique way make k singular, which the solver's error must not hide or overshoot."""
    values, vectors = _correlations(k)
    if values[0] > error:
        return k
    mended = vectors * np.where(values > error, values, 0) @ vectors.T
    # The diagonal stays as it was solved.
    roots = np.sqrt(k.diagonal() / mended.diagonal())
    return np.outer(roots, roots) * (mended + mended.T) / 2
