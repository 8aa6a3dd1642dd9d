"""The two legs of a multigrid cycle on one level, as stages that work plane by plane."""

from typing import Any, NamedTuple

import numpy as np

from scalebridge.solvers.kernels.compiled import inlined, inner_kernel
from scalebridge.solvers.kernels.lanes import (
    WIDTH,
    add_pair_sums_at,
    fma,
    load_at,
    load_twice_at,
    splat,
    store,
    store_at,
    where_finite,
)
from scalebridge.solvers.voxel.stokes.stencil import Layout, fill_ghosts, resistance, row_start, share_of

HALF_SWEEPS = 4
STAGES = HALF_SWEEPS + 3
_ZERO = np.float32(0)


class Level(NamedTuple):
    layout: Layout
    drag: np.ndarray
    r: np.ndarray
    z: np.ndarray
    relaxation: Any
    halved: tuple[int, ...]
    """1 for each axis along which the next level has half the cells, else 0."""
    sums: np.ndarray
    """(planes, 2, WIDTH): zᵀr and zᵀAz. Empty if they are not wanted."""


@inlined
def _clear(layout: Layout, plane: int, values: np.ndarray) -> None:
    values[(plane + 1) * layout.strides[0] : (plane + 2) * layout.strides[0]] = 0


@inner_kernel
def _sweep(level: Level, plane: int, colour: int) -> None:
    """Every other row, as on a chessboard; within a row, all faces at once."""
    layout, drag, r, z, relaxation, _, _ = level
    (_, rows, columns), (far, near, _), (across, down, along) = layout.shape, layout.strides, layout.weights
    diagonal, kept = np.float32(2) * (across + down + along), np.float32(1) - relaxation
    for row in range((plane + colour) & 1, rows, 2):
        first = row_start(layout, plane, row)
        before = load_at(z, first - 1)
        for face in range(first, first + columns, WIDTH):
            pull = fma(before + load_at(z, face + 1), along, load_at(r, face))
            pull = fma(load_at(z, face - near) + load_at(z, face + near), down, pull)
            pull = fma(load_at(z, face - far) + load_at(z, face + far), across, pull)
            before = load_at(z, face + WIDTH - 1)
            store_at(z, face, fma(pull, relaxation / (load_at(drag, face) + diagonal), load_at(z, face) * kept))


@inner_kernel
def _restrict(level: Level, coarse: Level, last_plane: int) -> None:
    """The mean of r − A z over each coarse cell that ends in this plane."""
    layout, drag, r, z, _, halved, _ = level
    _, rows, columns = layout.shape
    scale, coarse_plane = np.float32(0.5 ** (halved[0] + halved[1] + halved[2])), last_plane >> halved[0]
    _clear(coarse.layout, coarse_plane, coarse.r)
    for plane in range(coarse_plane << halved[0], last_plane + 1):
        share = scale * share_of(layout, plane)
        for row in range(rows):
            first, target = row_start(layout, plane, row), row_start(coarse.layout, coarse_plane, row >> halved[1])
            for column in range(0, columns, WIDTH):
                face = first + column
                own = load_at(drag, face)
                left = where_finite(own, load_at(r, face) - resistance(layout, own, z, face)) * share
                if halved[2]:
                    add_pair_sums_at(coarse.r, target + (column >> 1), left)
                else:
                    store_at(coarse.r, target + column, load_at(coarse.r, target + column) + left)


@inner_kernel
def _prolong(level: Level, coarse: Level, plane: int) -> None:
    layout, drag, _, z, _, halved, _ = level
    for row in range(layout.shape[1]):
        first, source = row_start(layout, plane, row), row_start(coarse.layout, plane >> halved[0], row >> halved[1])
        for column in range(0, layout.shape[2], WIDTH):
            change = (
                load_twice_at(coarse.z, source + (column >> 1)) if halved[2] else load_at(coarse.z, source + column)
            )
            face = first + column
            store_at(z, face, where_finite(load_at(drag, face), load_at(z, face) + change))


@inner_kernel
def _add_up(level: Level, plane: int) -> None:
    layout, drag, r, z, _, _, sums = level
    along = curvature = splat(0.0)
    for row in range(layout.shape[1]):
        first, row_along, row_curvature = row_start(layout, plane, row), splat(_ZERO), splat(_ZERO)
        for face in range(first, first + layout.shape[2], WIDTH):
            own = load_at(drag, face)
            value = where_finite(own, load_at(z, face))
            row_along = fma(value, load_at(r, face), row_along)
            row_curvature = fma(value, where_finite(own, resistance(layout, own, z, face)), row_curvature)
        along, curvature = along + row_along, curvature + row_curvature
    store(sums, 2 * plane, along * share_of(layout, plane))
    store(sums, 2 * plane + 1, curvature * share_of(layout, plane))


@inner_kernel
def _stage(level: Level, coarse: Level, rising: bool, stage: int, plane: int) -> None:
    layout, z = level.layout, level.z
    if stage == 0 and rising:
        _prolong(level, coarse, plane)
    elif stage == 0:
        _clear(layout, plane, z)
    elif stage <= HALF_SWEEPS:
        _sweep(level, plane, stage + rising)
    elif stage == HALF_SWEEPS + 1 and rising and len(level.sums):
        _add_up(level, plane)
    # One stage late, since it reads the plane before as well.
    elif stage == HALF_SWEEPS + 2 and not rising and (plane == layout.shape[0] - 1 or plane & 1 or not level.halved[0]):
        _restrict(level, coarse, plane)
    if stage <= HALF_SWEEPS:
        fill_ghosts(layout, plane, z)


@inner_kernel
def leg(
    level: Level, coarse: Level, rising: bool, tasks: np.ndarray, starts: np.ndarray, start: int, stop: int
) -> None:
    """From z = 0 to the coarse right side; or, `rising`, from the coarse solution to z. One phase of a `Wave`."""
    for task in range(starts[start], starts[stop]):
        _stage(level, coarse, rising, tasks[task, 0], tasks[task, 1])
