"""Passes over a range of cells, sixteen at a time.

Fluxes are always formed from differences, so that single precision still sees a weak face beside a strong one.
"""

from typing import Any, NamedTuple

import numpy as np

from scalebridge.geometry.padding import Padding
from scalebridge.solvers.kernels.compiled import inlined, inner_kernel
from scalebridge.solvers.kernels.lanes import WIDTH, fma, load, load_at, splat, store, store_at

_TINY = np.float32(1e-30)
QUEUE = 1024


class Stencil(NamedTuple):
    """A x = Σ weight × face × (x − x beyond the face), on a padded grid. Cells that are not active hold still."""

    faces: np.ndarray
    """Flat, axis after axis: the conductance of the face before each cell."""
    active: np.ndarray
    """uint8."""
    strides: tuple[int, ...]
    weights: tuple[float, ...]
    """Three, like the strides. In 2-D the middle ones are zero."""
    before: tuple[int, ...]
    after: tuple[int, ...]
    """For each axis, how far from a cell's own index its two faces are found."""

    @classmethod
    def of(cls, padding: Padding, faces: np.ndarray, active: np.ndarray, weights: tuple[float, ...]) -> Stencil:
        """`faces` has a row for each axis."""
        strides = padding.three(padding.strides, 0)
        before = padding.three(tuple(range(0, faces.size, padding.size)), 0)
        after = tuple(map(sum, zip(before, strides, strict=True)))
        return cls(faces.reshape(-1), active, strides, padding.three(weights, 0.0), before, after)

    def by_neighbours(self, conductances: np.ndarray) -> Stencil:
        """Where all faces into a cell are alike: one entry a cell, for its faces from active ones."""
        return self._replace(faces=conductances, before=tuple(-each for each in self.strides), after=self.strides)


class Aggregates(NamedTuple):
    numbers: np.ndarray
    """Each cell's node on the coarse level, or −1."""
    step: int
    """2 if the coarse level may ignore the black cells."""
    shift: int
    """1 if `numbers` has only the red ones."""


class Queue(NamedTuple):
    """Scratch of QUEUE entries: values on their way to the coarse level's nodes."""

    values: np.ndarray
    nodes: np.ndarray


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
def _along(stencil: Stencil, axis: int, field: np.ndarray, cell: int, stride: int, own: Any) -> tuple[Any, Any, Any]:
    """Net inflow, total conductance and dissipation of the two faces along one axis."""
    before, after = (
        load_at(stencil.faces, cell + stencil.before[axis]),
        load_at(stencil.faces, cell + stencil.after[axis]),
    )
    down, up = load_at(field, cell - stride) - own, load_at(field, cell + stride) - own
    inflow_before, inflow_after = before * down, after * up
    return inflow_before + inflow_after, before + after, fma(inflow_before, down, inflow_after * up)


@inlined
def _balance(stencil: Stencil, field: np.ndarray, cell: int) -> tuple[Any, Any, Any, Any]:
    """The cells' values, and `_along` summed over the axes. The compiler drops what a caller does not use."""
    strides, weights, own = stencil.strides, stencil.weights, load_at(field, cell)
    inflow, conductance, dissipation = _along(stencil, 0, field, cell, strides[0], own)
    a, b, c = _along(stencil, 2, field, cell, 1, own)
    inflow, conductance = fma(a, weights[2], inflow * weights[0]), fma(b, weights[2], conductance * weights[0])
    dissipation = fma(c, weights[2], dissipation * weights[0])
    if strides[1]:
        a, b, c = _along(stencil, 1, field, cell, strides[1], own)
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
    r: np.ndarray,
    z: np.ndarray,
    aggregate: Aggregates,
    queue: Queue,
    coarse: np.ndarray,
) -> None:
    """Sum r − A z over each aggregate: over all its cells, or over the red ones."""
    (values, nodes), (numbers, step, shift) = queue, aggregate
    for first in range(low | (step - 1), high, QUEUE):
        length, kept = min(QUEUE, high - first), np.uint64(0)
        for place in range(0, length, WIDTH):
            _, inflow, _, _ = _balance(stencil, z, first + place)
            store_at(values, place, (load_at(r, first + place) + inflow) * load_at(stencil.active, first + place))
        # Solid cells are dropped without a branch, which would be hard to predict.
        for place in range(np.uint64(0), np.uint64(length), np.uint64(step)):
            node = numbers[(np.uint64(first) + place) >> np.uint64(shift)]
            values[kept], nodes[kept] = values[place], node
            kept += np.uint64(node >= 0)
        for place in range(kept):
            coarse[np.uint64(nodes[place])] += values[place]


@inner_kernel
def prolong(low: int, high: int, coarse: np.ndarray, aggregate: Aggregates, z: np.ndarray) -> None:
    """Add each aggregate's value to its cells. `coarse` ends with a zero, which solid cells' index −1 finds."""
    numbers, step, shift = aggregate
    for cell in range(np.uint64(low | (step - 1)), np.uint64(high), np.uint64(step)):
        z[cell] += coarse[numbers[cell >> np.uint64(shift)]]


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
