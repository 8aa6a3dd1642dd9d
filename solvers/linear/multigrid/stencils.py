"""Passes over a range of cells, sixteen at a time.

Fluxes are always formed from differences, so that single precision still sees a weak face beside a strong one.
"""

from typing import Any, NamedTuple

import numpy as np

from scalebridge.solvers.kernels.compiled import inlined, inner_kernel
from scalebridge.solvers.kernels.lanes import WIDTH, fma, load, load_at, splat, store, store_at

_TINY = np.float32(1e-30)


class Stencil(NamedTuple):
    """A x = Σ weight × face × (x − x beyond the face), on a padded grid. Cells that are not active hold still."""

    faces: np.ndarray
    """Flat, axis after axis: the conductance of the face before each cell."""
    active: np.ndarray
    """uint8."""
    strides: tuple[int, ...]
    weights: tuple[float, ...]
    """Three, like the strides. In 2-D the middle ones are zero."""


class Sums(NamedTuple):
    """Each (parts, WIDTH): a part of the grid adds up its own, lane by lane."""

    curvature: np.ndarray
    """−zᵀAz."""
    coupling: np.ndarray
    """−pᵀAz."""
    along: np.ndarray
    """zᵀr."""
    dissipation: np.ndarray
    """Twice over."""


@inlined
def _along(faces: np.ndarray, face: int, field: np.ndarray, cell: int, stride: int, own: Any) -> tuple[Any, Any, Any]:
    """Net inflow, total conductance and dissipation of the two faces along one axis."""
    before, after = load_at(faces, face), load_at(faces, face + stride)
    down, up = load_at(field, cell - stride) - own, load_at(field, cell + stride) - own
    inflow_before, inflow_after = before * down, after * up
    return inflow_before + inflow_after, before + after, fma(inflow_before, down, inflow_after * up)


@inlined
def _balance(stencil: Stencil, field: np.ndarray, cell: int) -> tuple[Any, Any, Any, Any]:
    """The cells' values, and `_along` summed over the axes. The compiler drops what a caller does not use."""
    faces, active, strides, weights = stencil
    own = load_at(field, cell)
    inflow, conductance, dissipation = _along(faces, cell, field, cell, strides[0], own)
    a, b, c = _along(faces, len(faces) - len(active) + cell, field, cell, 1, own)
    inflow, conductance = fma(a, weights[2], inflow * weights[0]), fma(b, weights[2], conductance * weights[0])
    dissipation = fma(c, weights[2], dissipation * weights[0])
    if strides[1]:
        a, b, c = _along(faces, len(active) + cell, field, cell, strides[1], own)
        inflow, conductance = fma(a, weights[1], inflow), fma(b, weights[1], conductance)
        dissipation = fma(c, weights[1], dissipation)
    return own, inflow, conductance, dissipation


@inner_kernel
def residual(
    stencil: Stencil,
    low: int,
    high: int,
    x: np.ndarray,
    r: np.ndarray,
    z: np.ndarray,
    red: np.ndarray,
    total: np.ndarray,
) -> None:
    """In double precision r = b − A x and twice the dissipation; z starts with one half sweep over the red cells."""
    twice = splat(0.0)
    for cell in range(low, high, WIDTH):
        _, inflow, conductance, dissipation = _balance(stencil, x, cell)
        active = load_at(stencil.active, cell)
        twice = fma(dissipation, active, twice)
        store_at(r, cell, inflow * active)
        store_at(z, cell, load_at(r, cell) * load(red, 0) / (conductance + _TINY))
    store(total, 0, twice)


@inner_kernel
def smooth(stencil: Stencil, low: int, high: int, r: np.ndarray, z: np.ndarray, colour: np.ndarray) -> None:
    """One half sweep of Gauss–Seidel. `colour` is the relaxation factor on the lanes to update, and 0 on the rest."""
    relaxation = load(colour, 0)
    # Each result is stored one step late: loading what was just stored, shifted by a cell, would stall.
    pending, place = load_at(z, low), low
    for cell in range(low, high, WIDTH):
        own, inflow, conductance, _ = _balance(stencil, z, cell)
        store_at(z, place, pending)
        step = relaxation * load_at(stencil.active, cell) / (conductance + _TINY)
        pending, place = fma(load_at(r, cell) + inflow, step, own), cell
    store_at(z, place, pending)


@inner_kernel
def restrict(
    stencil: Stencil,
    low: int,
    high: int,
    step: int,
    r: np.ndarray,
    z: np.ndarray,
    aggregate: np.ndarray,
    scratch: np.ndarray,
    coarse: np.ndarray,
) -> None:
    """Sum r − A z over each aggregate: over all its cells or, with a `step` of 2, over the red ones."""
    for cell in range(low | (step - 1), high, WIDTH):
        _, inflow, _, _ = _balance(stencil, z, cell)
        store(scratch, 0, (load_at(r, cell) + inflow) * load_at(stencil.active, cell))
        for lane in range(0, min(WIDTH, high - cell), step):
            node = aggregate[np.uint64(cell + lane)]
            if node >= 0:
                coarse[np.uint64(node)] += scratch[lane]


@inner_kernel
def prolong(low: int, high: int, step: int, coarse: np.ndarray, aggregate: np.ndarray, z: np.ndarray) -> None:
    """Add each aggregate's value to its cells. `coarse` ends with a zero, which solid cells' index −1 finds."""
    for cell in range(np.uint64(low | (step - 1)), np.uint64(high), np.uint64(step)):
        z[cell] += coarse[aggregate[cell]]


@inner_kernel
def products(
    stencil: Stencil, low: int, high: int, r: np.ndarray, z: np.ndarray, p: np.ndarray, sums: Sums, part: int
) -> None:
    own_curvature = coupling = along = splat(0.0)
    for cell in range(low, high, WIDTH):
        own, inflow, _, _ = _balance(stencil, z, cell)
        inflow = inflow * load_at(stencil.active, cell)
        own_curvature = own_curvature + own * inflow
        coupling = coupling + load_at(p, cell) * inflow
        along = along + load_at(r, cell) * own
    store(sums.curvature, part, own_curvature)
    store(sums.coupling, part, coupling)
    store(sums.along, part, along)


@inner_kernel
def advance(low: int, high: int, alpha: float, beta: float, z: np.ndarray, p: np.ndarray, x: np.ndarray) -> None:
    """p = z + βp and x += αp."""
    for cell in range(low, high, WIDTH):
        direction = fma(load_at(p, cell), beta, load_at(z, cell))
        store_at(p, cell, direction)
        store_at(x, cell, fma(splat(alpha), direction, load_at(x, cell)))
