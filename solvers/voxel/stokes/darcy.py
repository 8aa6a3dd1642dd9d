"""The Darcy problem that Stokes flow resembles over many pores, from which its pressure takes its preconditioner."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from scalebridge.geometry.basins import colour_basins
from scalebridge.solvers.kernels.compiled import inner_kernel
from scalebridge.solvers.kernels.crew import Crew
from scalebridge.solvers.kernels.lanes import WIDTH, fma, load_at, maximum, splat, store_at, where_finite
from scalebridge.solvers.voxel.diffusion.system import AxisFlow
from scalebridge.solvers.voxel.stokes.passes import Component
from scalebridge.solvers.voxel.stokes.stencil import Layout, fill_ghosts, row_start
from scalebridge.solvers.voxel.stokes.viscosity import ViscousCycle

_ZERO, _TINY = np.float32(0), np.float32(1e-30)
_STEEPNESS = np.float32(0.25)


def darcy_network(
    pores: AxisFlow, cells: Layout, components: Sequence[Component], cycles: Sequence[ViscousCycle], crew: Crew
) -> AxisFlow:
    """Its pieces end at throats: one that held both sides of a throat would hide the drop in pressure across it."""
    grid = pores.grid
    faces = np.zeros((grid.ndim, grid.size), np.float32)
    for component, cycle, own in zip(components, cycles, faces, strict=True):
        np.less(component.drag, np.inf, out=cycle.r)
        factor = np.float32(cycle.run()[0] or 1)
        crew.share(component.layout.shape[0], _conductances, component, cells, cycle.z, factor, own)
    height, basins = cycles[0].r, np.zeros(grid.size, np.uint8)
    height[-2 * (grid.strides[0] + WIDTH) :] = 0
    crew.share(cells.shape[0], _sum_around_cells, cells, pores.active, faces, grid.strides, height)
    crew.share(grid.size, colour_basins, height[: grid.size], grid.strides, basins)
    if grid.boundary != "periodic":
        grid.view(faces[0])[[1, -1]] *= 2
    return pores.with_faces(faces, basins)


@inner_kernel
def _conductances(
    component: Component, cells: Layout, flow: np.ndarray, factor: Any, faces: np.ndarray, start: int, stop: int
) -> None:
    """Of Darcy's law, from the `flow` times `factor` under a unit force without pressure.

    Wide pores drag that flow through a throat between them, which a pressure across the throat would not. Its steep
    sides give such a place away, and bring its conductance down to that of its own width.
    """
    layout = component.layout
    least = np.float32(2) * (layout.weights[0] + layout.weights[1] + layout.weights[2])
    for plane in range(start, stop):
        for row in range(layout.shape[1]):
            first = row_start(layout, plane, row)
            for face in range(first, first + layout.shape[2], WIDTH):
                drag, own = load_at(component.drag, face), load_at(flow, face)
                slope = drag * own * own
                for axis in range(3):
                    down, up = load_at(flow, face - layout.strides[axis]), load_at(flow, face + layout.strides[axis])
                    slope = fma((down - own) * (down - own) + (up - own) * (up - own), layout.weights[axis], slope)
                lowered = own * own / (maximum(own, _ZERO) / factor + slope * _STEEPNESS + _TINY)
                value = maximum(lowered, np.float32(1) / (drag + least))
                store_at(faces, face, where_finite(drag, value))
        fill_ghosts(cells, plane, faces)


@inner_kernel
def _sum_around_cells(
    cells: Layout,
    active: np.ndarray,
    faces: np.ndarray,
    strides: tuple[int, ...],
    sums: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for plane in range(start, stop):
        for row in range(cells.shape[1]):
            first = row_start(cells, plane, row)
            for cell in range(first, first + cells.shape[2], WIDTH):
                total = splat(_ZERO)
                for axis in range(len(strides)):
                    total = total + load_at(faces[axis], cell) + load_at(faces[axis], cell + strides[axis])
                store_at(sums, cell, (total + _TINY) * load_at(active, cell))
