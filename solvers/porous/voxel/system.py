"""The flow problem along one axis: a pressure drop of 1 across the image, or across its period."""

from dataclasses import dataclass
from functools import lru_cache
from math import prod

import numpy as np

from scalebridge.solvers.compiled import kernel
from scalebridge.solvers.porous.medium import Fields
from scalebridge.solvers.porous.voxel.clusters import around_period, between_ends, clusters
from scalebridge.solvers.porous.voxel.graphs import inner_edges
from scalebridge.solvers.porous.voxel.grid import Grid

Edges = tuple[np.ndarray, np.ndarray]
"""Pairs of aggregates (m, 2) and the conductances (m,) between them."""


@dataclass(frozen=True)
class System:
    """Valid until the next one is posed on the same grid, because their boundary faces share its arrays."""

    grid: Grid
    axis: int
    pressure: np.ndarray
    """Flat, ghost cells included. A back end improves it in place."""
    active: np.ndarray
    """Flat uint8: 1 where the pressure is unknown."""
    ghosts: np.ndarray
    """(m, 2): periodic ghost cells, and the cells that they mirror."""
    fixed: np.ndarray
    """(m, 2): ghost cells of fixed pressure, and their neighbours inside."""
    fixed_conductances: np.ndarray
    flowing: np.ndarray
    """Per aggregate, whether it carries flow."""
    edges: Edges

    @property
    def length(self) -> float:
        """The distance over which the pressure drops."""
        return (self.grid.shape[self.axis] + (self.grid.boundary == "brownian")) * self.grid.edges[self.axis]

    def permeability(self, dissipation: float) -> float:
        grid = self.grid
        return (
            dissipation
            * grid.unit_permeability
            * self.length
            * grid.shape[self.axis]
            * grid.edges[self.axis]
            / prod(grid.shape)
        )

    def fields(self) -> Fields:
        grid = self.grid
        pressure = grid.view(self.pressure)
        flux = []
        for axis, faces in enumerate(grid.faces):
            before, after = list(grid.inside), list(grid.inside)
            before[axis], after[axis] = slice(0, grid.shape[axis] + 1), slice(1, grid.shape[axis] + 2)
            drop = pressure[tuple(before)] - pressure[tuple(after)]
            drop *= grid.view(faces)[tuple(after)]
            drop *= grid.unit_permeability * self.length / grid.edges[axis]
            flux.append(drop)
        inside = pressure[grid.inside] * (self.length * grid.unit_length)
        inside[grid.view(grid.phase)[grid.inside] == 0] = np.nan
        return Fields(inside, tuple(flux))


def edges_inside(grid: Grid) -> list[Edges]:
    """The edges that no boundary condition changes."""
    edges = []
    for axis in range(grid.ndim):
        order = [axis, *(other for other in range(grid.ndim) if other != axis)]
        shape, strides, block = ([each[a] for a in order] for each in (grid.shape, grid.strides, grid.block))
        layout = grid.three(tuple(shape), 1), grid.three(tuple(strides), 0), grid.three(tuple(block), 1)
        pairs, sums = inner_edges(grid.aggregate, grid.faces[axis], len(grid.blocks), *layout, grid.binary)
        edges.append((pairs, sums * grid.weights[axis]))
    return edges


def pose(grid: Grid, inner: list[Edges], axis: int, start: np.ndarray | None = None) -> System:
    """`start` is a guess of the pressure under a unit drop; the default is linear."""
    edges, ghosts = list(inner), [np.empty((0, 2), np.int64)]
    for side in range(grid.ndim):
        if side != axis and grid.boundary == "sealed":
            grid.set_ends(side, "closed")
        elif side != axis:
            _wrap(grid, side, *grid.set_ends(side, "periodic"), edges, ghosts)
    low, high = grid.set_ends(axis, grid.boundary)
    stride, count = grid.strides[axis], grid.shape[axis]
    cluster = clusters(np.concatenate([pairs for pairs, _ in edges]), len(grid.blocks))
    if grid.boundary == "periodic":
        flowing, resting = around_period(cluster, grid.aggregate[low], grid.aggregate[high])
        _wrap(grid, axis, low, high, edges, ghosts)
        fixed, conductances = ghosts[0], np.empty(0)
    else:
        flowing, resting = between_ends(cluster, grid.aggregate[low], grid.aggregate[high])
        fixed = _columns(np.concatenate([low - stride, high + stride]), np.concatenate([low, high]))
        conductances = grid.weights[axis] * grid.faces[axis][fixed.max(axis=1)].astype(float)

    pressure, active = np.zeros(grid.size), np.zeros(grid.size, np.uint8)
    grid.view(pressure)[grid.inside] = _linear(count, grid.boundary, grid.ndim - 1 - axis) if start is None else start
    _rest(grid.aggregate, flowing, resting, pressure, active)
    mirrors = np.concatenate(ghosts)
    pressure[mirrors[:, 0]] = pressure[mirrors[:, 1]]
    pressure[low - stride] += 1
    if grid.boundary == "periodic":
        pressure[high + stride] -= 1
    pairs, sums = (np.concatenate(parts) for parts in zip(*edges, strict=True))
    return System(grid, axis, pressure, active, mirrors, fixed, conductances, flowing, (pairs, sums))


@lru_cache(maxsize=16)
def _linear(count: int, boundary: str, later_axes: int) -> np.ndarray:
    cells = np.arange(count).reshape(-1, *[1] * later_axes)
    return 1 - ((cells + 1) / (count + 1) if boundary == "brownian" else (cells + 0.5) / count)


def _wrap(
    grid: Grid, axis: int, low: np.ndarray, high: np.ndarray, edges: list[Edges], ghosts: list[np.ndarray]
) -> None:
    stride = grid.strides[axis]
    edges.append(
        (_columns(grid.aggregate[low], grid.aggregate[high]), grid.weights[axis] * grid.faces[axis][low].astype(float))
    )
    ghosts += [_columns(low - stride, high), _columns(high + stride, low)]


def _columns(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    both = np.empty((len(first), 2), first.dtype)
    both[:, 0], both[:, 1] = first, second
    return both


@kernel
def _rest(
    aggregate: np.ndarray, flowing: np.ndarray, resting: np.ndarray, pressure: np.ndarray, active: np.ndarray
) -> None:
    for cell in range(len(aggregate)):
        node = aggregate[cell]
        if node >= 0:
            if flowing[node]:
                active[cell] = 1
            else:
                pressure[cell] = resting[node]
