"""The flow problem along one axis: a pressure drop of 1 across the image, or across its period."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from scalebridge.geometry.connectivity import Reach, around_period, between_ends, clusters
from scalebridge.geometry.pieces import Contacts, joined
from scalebridge.solvers.kernels.compiled import kernel
from scalebridge.solvers.linear.interface import Assembly, Share
from scalebridge.solvers.linear.multigrid.cycle import GridOperator, with_weak_ties
from scalebridge.solvers.linear.multigrid.forest import FixedFaces, drained, strongest_forest
from scalebridge.solvers.linear.multigrid.stencils import Stencil
from scalebridge.solvers.voxel.diffusion.grid import Grid
from scalebridge.solvers.voxel.diffusion.islands import island_basis
from scalebridge.solvers.voxel.tensor import Fields

if TYPE_CHECKING:
    from scipy import sparse

_MOST_UNKNOWNS_FACTORISED_IN_3D = 20_000
_UNIT_DROP = np.float64(1)


@dataclass(frozen=True)
class AxisFlow:
    """The linear system; its values are the flat pressures, ghost cells included.

    It is valid until the next one is posed on the same grid, because their boundary faces share its arrays.
    """

    grid: Grid
    axis: int
    start: np.ndarray
    active: np.ndarray
    """Flat uint8: 1 where the pressure is unknown."""
    ghosts: np.ndarray
    fixed: FixedFaces
    flowing: np.ndarray
    """Per piece, whether it carries flow."""
    edges: Contacts

    @property
    def length(self) -> float:
        """The distance over which the pressure drops."""
        return (self.grid.shape[self.axis] + (self.grid.boundary == "brownian")) * self.grid.edges[self.axis]

    @property
    def connected(self) -> float:
        """The share of the specimen that carries flow."""
        return float(self.grid.pieces.sizes @ self.flowing / self.grid.volume)

    def permeability(self, dissipation: float) -> float:
        grid = self.grid
        return (
            dissipation
            * grid.unit_permeability
            * self.length
            * grid.shape[self.axis]
            * grid.edges[self.axis]
            / grid.volume
        )

    def dissipation(self, first: np.ndarray, second: np.ndarray, exact: bool) -> float:
        """Σ conductance × one drop × the other, with the conductances `exact`.

        Or, for periodic flows only, as the solver has them.
        """
        grid = self.grid
        if not exact:
            return sum(
                weight * _sum_over_faces(faces, stride, self.active, first, second)
                for faces, weight, stride in zip(grid.faces, grid.weights, grid.strides, strict=True)
            )
        phase = grid.phase.copy()
        phase[self.ghosts[:, 0]] = phase[self.ghosts[:, 1]]
        inner = sum(
            weight * _sum_between_phases(grid.exact_between, phase, stride, self.active, first, second)
            for weight, stride in zip(grid.weights, grid.strides, strict=True)
        )
        if grid.boundary == "periodic":
            return float(inner)
        outside, inside = self.fixed.cells.T
        ends = grid.end_conductances(self.axis, inside)
        return float(inner + np.sum(ends * (first[outside] - first[inside]) * (second[outside] - second[inside])))

    def fields(self, pressure: np.ndarray) -> Fields:
        grid, inside, pressure = self.grid, self.pressures(pressure), self.grid.view(pressure)
        flux = []
        for axis, faces in enumerate(grid.faces):
            before, after = grid.faces_along(axis, 0), grid.faces_along(axis, 1)
            drop = pressure[before] - pressure[after]
            drop *= grid.view(faces)[after]
            drop *= grid.unit_permeability * self.length / grid.edges[axis]
            flux.append(drop)
        return Fields(inside, tuple(flux))

    def pressures(self, values: np.ndarray) -> np.ndarray:
        """In the image's shape, under a mean gradient of −1; NaN in solid."""
        grid = self.grid
        inside = grid.view(values)[grid.inside] * (self.length * grid.unit_length)
        inside[grid.view(grid.phase)[grid.inside] == 0] = np.nan
        return inside

    def operator(self) -> GridOperator:
        grid, edges, pieces = self.grid, self.edges, self.grid.pieces
        ground = np.bincount(pieces.number[self.fixed.cells[:, 1]], self.fixed.conductances, len(self.flowing))
        if grid.boundary == "periodic":
            ground = with_weak_ties(edges, ground, grid.weakest)
        if not self.flowing.all():
            carrying = self.flowing[edges.pairs[:, 0]]
            edges = Contacts(edges.pairs.compress(carrying, axis=0), edges.weights[carrying])
        ground = ground * self.flowing.astype(float)
        return GridOperator(
            grid.bare(), self._stencil, self.ghosts, pieces, grid.block[0], edges, ground, grid.contrast
        )

    def with_faces(self, faces: np.ndarray, regions: np.ndarray) -> AxisFlow:
        """The same network and pressures, with other conductances on its faces, those at the ends included."""
        grid = self.grid.with_faces(faces, regions)
        edges = list(grid.inner_edges)
        for axis in range(grid.ndim):
            if grid.boundary == "periodic" or (grid.boundary == "brownian" and axis != self.axis):
                low = grid.first_layer(axis)[faces[axis][grid.first_layer(axis)] > 0]
                _wrap(grid, axis, low, low + (grid.shape[axis] - 1) * grid.strides[axis], edges, [])
        fixed = _fixed_faces(grid, self.axis, self.fixed.cells[self.active[self.fixed.cells[:, 1]] > 0])
        flowing = np.ones(len(grid.pieces.sizes), bool)
        return replace(self, grid=grid, fixed=fixed, flowing=flowing, edges=joined(edges, grid.crew))

    def reset(self) -> None:
        self.start[:] = pose(self.grid, self.axis).start

    def assembled(self, share: Share | None = None) -> Assembly:
        from scipy import sparse

        cells, count = (share or Share(0, 1)).of(self.grid.size), int(self._unknown.max()) + 1
        ends, conductances = self._open_faces(cells.start, cells.stop)
        unknowns = self._unknown[ends]
        face, side = np.nonzero(unknowns >= 0)
        rise = sparse.csr_array((2.0 * side - 1, (face.astype(np.int32), unknowns[face, side])), (len(ends), count))
        factorisable = self.grid.ndim == 2 or count <= _MOST_UNKNOWNS_FACTORISED_IN_3D
        network = Assembly(rise, [conductances], np.diff(self.start[ends]).T, factorisable=factorisable)
        if self._basis is None:
            return network
        return replace(
            network, stretch=rise @ self._basis, contrasting=True, excess=None if share else self._bound(rise)
        )

    def values(self, unknowns: np.ndarray) -> np.ndarray:
        changes = unknowns if self._basis is None else self._basis @ unknowns.ravel()
        return self.start + np.append(changes, 0.0)[self._unknown]

    @property
    def _stencil(self) -> Stencil:
        return Stencil.of(self.grid, self.grid.faces, self.active, self.grid.weights)

    @cached_property
    def _basis(self) -> "sparse.csr_array | None":
        """From a library's unknowns to the changes of pressure, where those would not do as unknowns."""
        if not self.grid.contrasting:
            return None
        return island_basis(self.grid, self.edges, self.fixed, np.flatnonzero(self.active), self._unknown)

    def _bound(self, rise: "sparse.csr_array") -> Callable[[np.ndarray], float]:
        """A cell that keeps its value is the first of its cluster, and so the root, whose residual is not used."""
        forest = strongest_forest(self._stencil, self.ghosts, self.fixed)
        return lambda flux: drained(forest, np.append(rise.T @ flux, 0.0)[self._unknown]) / 2

    @cached_property
    def _unknown(self) -> np.ndarray:
        """For each cell, ghosts included, the number of its unknown change of pressure, or −1."""
        cells = np.flatnonzero(self.active)
        if self.grid.boundary == "periodic":
            # Each cluster's pressure is free by a constant, so one of its cells keeps the value that it has.
            cluster = clusters(self.edges.pairs, len(self.flowing))[self.grid.pieces.number[cells]]
            cells = np.delete(cells, np.unique(cluster, return_index=True)[1])
        unknown = np.full(self.grid.size, -1, np.int32)
        unknown[cells] = np.arange(len(cells))
        unknown[self.ghosts[:, 0]] = unknown[self.ghosts[:, 1]]
        return unknown

    def _open_faces(self, low: int, high: int) -> tuple[np.ndarray, np.ndarray]:
        """The cells (m, 2) and conductances (m,) of those that lie before the cells from `low` to `high`."""
        grid, fixed = self.grid, self.fixed.cells[:, 0]
        # The face at a periodic axis's high end is the one at its low end again.
        counted = grid.pieces.number[low:high] >= 0
        counted[fixed[(low <= fixed) & (fixed < high)] - low] = True
        ends, conductances = [], []
        for faces, stride, weight in zip(grid.faces, grid.strides, grid.weights, strict=True):
            cells = low + np.flatnonzero(counted & (faces[low:high] > 0))
            ends.append(np.column_stack([cells - stride, cells]))
            conductances.append(weight * faces[cells].astype(float))
        return np.concatenate(ends), np.concatenate(conductances)


def pose(grid: Grid, axis: int, guess: np.ndarray | None = None, drop: np.number = _UNIT_DROP) -> AxisFlow:
    """`guess` is of the pressure, by default linear. With another `drop`, of any type, only the solver may read it."""
    edges, ghosts, piece = list(grid.inner_edges), [np.empty((0, 2), np.int64)], grid.pieces.number
    for side in range(grid.ndim):
        if side != axis and grid.boundary == "sealed":
            grid.set_ends(side, "closed")
        elif side != axis:
            _wrap(grid, side, *grid.set_ends(side, "periodic"), edges, ghosts)
    low, high = grid.set_ends(axis, grid.boundary)
    stride = grid.strides[axis]
    cluster = clusters(grid.crew.concatenate([each.pairs for each in edges]), len(grid.pieces.sizes))
    if grid.boundary == "periodic":
        reach = around_period(cluster, piece[low], piece[high])
        _wrap(grid, axis, low, high, edges, ghosts)
        fixed = FixedFaces(ghosts[0], np.empty(0))
    else:
        reach = between_ends(cluster, piece[low], piece[high])
        cells = _columns(np.concatenate([low - stride, high + stride]), np.concatenate([low, high]))
        fixed = _fixed_faces(grid, axis, cells)

    pressure = grid.flat(
        _linear(grid.shape, axis, grid.boundary, drop) if guess is None else guess, type(drop), grid.crew
    )
    active = np.zeros(grid.size, np.uint8)
    grid.crew.share(grid.size, _rest, piece, Reach(reach.spanning, reach.level * drop), pressure, active)
    mirrors = np.concatenate(ghosts)
    pressure[mirrors[:, 0]] = pressure[mirrors[:, 1]]
    pressure[low - stride] += drop
    if grid.boundary == "periodic":
        pressure[high + stride] -= drop
    return AxisFlow(grid, axis, pressure, active, mirrors, fixed, reach.spanning, joined(edges, grid.crew))


def _fixed_faces(grid: Grid, axis: int, cells: np.ndarray) -> FixedFaces:
    return FixedFaces(cells, grid.weights[axis] * grid.faces[axis][cells.max(axis=1)].astype(float))


@lru_cache(maxsize=16)
def _linear(shape: tuple[int, ...], axis: int, boundary: str, drop: np.number) -> np.ndarray:
    cells, count = np.arange(shape[axis]).reshape(-1, *[1] * (len(shape) - 1 - axis)), shape[axis]
    place = (cells + 1) / (count + 1) if boundary == "brownian" else (cells + 0.5) / count
    return np.broadcast_to((1 - place) * drop, shape)


def _wrap(
    grid: Grid, axis: int, low: np.ndarray, high: np.ndarray, edges: list[Contacts], ghosts: list[np.ndarray]
) -> None:
    stride, piece = grid.strides[axis], grid.pieces.number
    edges.append(Contacts(_columns(piece[low], piece[high]), grid.weights[axis] * grid.faces[axis][low].astype(float)))
    ghosts += [_columns(low - stride, high), _columns(high + stride, low)]


def _columns(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    both = np.empty((len(first), 2), first.dtype)
    both[:, 0], both[:, 1] = first, second
    return both


@kernel
def _rest(piece: np.ndarray, reach: Reach, pressure: np.ndarray, active: np.ndarray, start: int, stop: int) -> None:
    """What does not span has a constant pressure, and takes no part in the solve."""
    spanning, level = reach
    for cell in range(np.uint64(start), np.uint64(stop if len(level) else start)):
        # One branch, seldom taken: pore or solid would be hard to predict.
        own, is_pore = np.uint64(max(piece[cell], 0)), piece[cell] >= 0
        active[cell] = is_pore & spanning[own]
        if is_pore > spanning[own]:
            pressure[cell] = level[own]


@kernel
def _sum_over_faces(faces: np.ndarray, stride: int, active: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for cell in range(stride, len(faces)):
        if active[cell]:
            total += faces[cell] * (first[cell] - first[cell - stride]) * (second[cell] - second[cell - stride])
    return total


@kernel
def _sum_between_phases(
    between: np.ndarray, phase: np.ndarray, stride: int, active: np.ndarray, first: np.ndarray, second: np.ndarray
) -> float:
    total = 0.0
    for cell in range(stride, len(phase)):
        if active[cell]:
            before = cell - stride
            total += (
                between[phase[cell], phase[before]] * (first[cell] - first[before]) * (second[cell] - second[before])
            )
    return total
