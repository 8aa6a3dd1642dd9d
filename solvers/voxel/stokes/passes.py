"""The passes that couple velocity and pressure, each over the planes from `start` to `stop`.

G p is the pressure's gradient on the faces, and Gᵀu the net inflow of the cells. Each plane adds up its own sums, lane
by lane, so the result does not depend on the number of threads.
"""

from typing import Any, NamedTuple

import numpy as np

from scalebridge.solvers.kernels.compiled import inlined, inner_kernel
from scalebridge.solvers.kernels.lanes import (
    WIDTH,
    fma,
    load_at,
    single,
    splat,
    sqrt,
    store,
    store_at,
    where_finite,
)
from scalebridge.solvers.voxel.stokes.stencil import Layout, fill_ghosts, resistance, row_start, share_of

_ZERO = np.float32(0)


class Component(NamedTuple):
    layout: Layout
    drag: np.ndarray
    stride: int
    """Along its own axis."""
    per_edge: Any
    """One over the voxel's edge along it."""


class Cells(NamedTuple):
    """The vectors of the iteration on the pressure."""

    layout: Layout
    active: np.ndarray
    inflow: np.ndarray
    earlier: np.ndarray
    correction: np.ndarray
    direction: np.ndarray


@inlined
def _rise(component: Component, pressure: np.ndarray, plane: int, face: int) -> Any:
    """G p. The pressure beyond an end is that on the end itself, half a voxel away."""
    rise = single(load_at(pressure, face) - load_at(pressure, face - component.stride))
    return rise * (component.per_edge / share_of(component.layout, plane))


@inlined
def _through(u: np.ndarray, cell: int, stride: int, active: Any) -> tuple[Any, Any]:
    """The difference and the sum of the two faces."""
    before, after = load_at(u, cell), load_at(u, cell + stride)
    return (before - after) * active, (before + after) * active


@inner_kernel
def gradient(component: Component, pressure: np.ndarray, r: np.ndarray, start: int, stop: int) -> None:
    """r = G p."""
    layout = component.layout
    for plane in range(start, stop):
        for row in range(layout.shape[1]):
            first = row_start(layout, plane, row)
            for face in range(first, first + layout.shape[2], WIDTH):
                store_at(r, face, where_finite(load_at(component.drag, face), _rise(component, pressure, plane, face)))


@inner_kernel
def momentum(
    component: Component,
    u: np.ndarray,
    p: np.ndarray,
    other_u: np.ndarray,
    other_p: np.ndarray,
    r: np.ndarray,
    sums: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """r = −G p − A u. Sums other_uᵀr − uᵀG other_p: the two flows' mutual dissipation, in its stationary form."""
    layout = component.layout
    for plane in range(start, stop):
        total = splat(0.0)
        for row in range(layout.shape[1]):
            first = row_start(layout, plane, row)
            for face in range(first, first + layout.shape[2], WIDTH):
                drag = load_at(component.drag, face)
                left = _ZERO - _rise(component, p, plane, face) - resistance(layout, drag, u, face)
                work = load_at(other_u, face) * left - load_at(u, face) * _rise(component, other_p, plane, face)
                store_at(r, face, where_finite(drag, left))
                total = total + where_finite(drag, work)
        store(sums, plane, total * share_of(layout, plane))


@inner_kernel
def inflow(
    cells: Cells, u: tuple[np.ndarray, ...], per_edge: tuple[Any, ...], sums: np.ndarray, start: int, stop: int
) -> None:
    """Gᵀu, of three components like the strides. Sums twice the speed at the cells' centres, and twice each of them."""
    layout, (far, near, _) = cells.layout, cells.layout.strides
    for plane in range(start, stop):
        speed = across = down = along = splat(0.0)
        for row in range(layout.shape[1]):
            first = row_start(layout, plane, row)
            for cell in range(first, first + layout.shape[2], WIDTH):
                active = load_at(cells.active, cell)
                net_a, a = _through(u[0], cell, far, active)
                net_b, b = _through(u[1], cell, near, active * np.float32(near > 0))
                net_c, c = _through(u[2], cell, 1, active)
                store_at(cells.inflow, cell, net_a * per_edge[0] + net_b * per_edge[1] + net_c * per_edge[2])
                speed, across, down, along = speed + sqrt(a * a + b * b + c * c), across + a, down + b, along + c
        for place, total in enumerate((speed, across, down, along)):
            store(sums, 4 * plane + place, total)


@inner_kernel
def precondition(cells: Cells, darcy_weight: Any, sums: np.ndarray, start: int, stop: int) -> None:
    """Turn `correction` from Darcy's answer to the inflow into z. Sums zᵀinflow, zᵀearlier and directionᵀinflow."""
    layout = cells.layout
    for plane in range(start, stop):
        along = before = kept = splat(0.0)
        for row in range(layout.shape[1]):
            first = row_start(layout, plane, row)
            for cell in range(first, first + layout.shape[2], WIDTH):
                net = load_at(cells.inflow, cell)
                z = fma(load_at(cells.correction, cell) * load_at(cells.active, cell), darcy_weight, net)
                along, before = along + z * net, before + z * load_at(cells.earlier, cell)
                kept = kept + load_at(cells.direction, cell) * net
                store_at(cells.correction, cell, z)
        store(sums, 3 * plane, along)
        store(sums, 3 * plane + 1, before)
        store(sums, 3 * plane + 2, kept)


@inner_kernel
def turn(cells: Cells, beta: Any, start: int, stop: int) -> None:
    """direction = z + β direction; and this inflow becomes the earlier one."""
    layout = cells.layout
    for plane in range(start, stop):
        for row in range(layout.shape[1]):
            first = row_start(layout, plane, row)
            for cell in range(first, first + layout.shape[2], WIDTH):
                kept = load_at(cells.direction, cell) * load_at(cells.active, cell)
                store_at(cells.direction, cell, fma(kept, beta, load_at(cells.correction, cell)))
                store_at(cells.earlier, cell, load_at(cells.inflow, cell))
        fill_ghosts(layout, plane, cells.direction)


@inner_kernel
def add_multiple(values: np.ndarray, factor: float, change: np.ndarray, start: int, stop: int) -> None:
    """On a range of entries, ghosts included."""
    own, other = values[start:stop], change[start:stop]
    for cell in range(len(own)):
        own[cell] += factor * other[cell]
