"""From the pores of an image to each velocity component's operator: which faces are open, and where the walls are."""

import numpy as np

from scalebridge.names import StokesBoundary
from scalebridge.solvers.kernels.compiled import inner_kernel
from scalebridge.solvers.kernels.lanes import WIDTH, fma, load_at, splat, store_at
from scalebridge.solvers.voxel.diffusion.grid import Grid
from scalebridge.solvers.voxel.stokes.passes import Component
from scalebridge.solvers.voxel.stokes.stencil import NO_SOURCE, Layout, fill_ghosts, row_start

_ONE = np.float32(1)
_LONG_ROW = 4 * WIDTH


def axis_order(shape: tuple[int, ...], first: int | None) -> tuple[int, ...]:
    """As the kernels take them: after the `first`, the short ones. Short rows would waste much of their vectors."""
    long = min(max(shape), _LONG_ROW)
    return tuple(sorted(range(len(shape)), key=lambda axis: (axis != first, shape[axis] >= long)))


def cell_layout(grid: Grid, boundary: StokesBoundary) -> Layout:
    """Of pressures. Unless the boundary is periodic, the flow is along axis 0."""
    sources = [(length, 1) if boundary == "periodic" else (NO_SOURCE, NO_SOURCE) for length in grid.shape]
    return Layout.of(grid, grid.weights, sources)


def viscous_components(grid: Grid, pores: np.ndarray, boundary: StokesBoundary) -> list[Component]:
    """Their arrays have one plane more than the grid's."""
    size, surrounded = grid.size + grid.strides[0], pores.copy()
    beyond = [_beyond_pores(length, axis, boundary) for axis, length in enumerate(grid.shape)]
    cells = Layout.of(grid, grid.weights, beyond)
    _fill_all_ghosts(cells, surrounded)
    components = []
    for component in range(grid.ndim):
        on_ends = boundary != "periodic" and component == 0
        sources = [_beyond_faces(length, axis, component, boundary) for axis, length in enumerate(grid.shape)]
        layout = Layout.of(grid, grid.weights, sources, on_ends)
        drag = grid.crew.copy(np.broadcast_to(np.float32(np.inf), size))
        sideways = tuple(np.float32(weight * (axis != component)) for axis, weight in enumerate(grid.weights))
        beside = layout._replace(weights=grid.three(sideways, np.float32(0)))
        grid.crew.share(layout.shape[0], _set_drag, beside, grid.strides[component], surrounded, drag)
        view = grid.view(drag[: grid.size])
        view[..., grid.shape[-1] + 1 :] = np.inf
        if boundary != "periodic" and component:
            # Nothing crosses the sides. Beyond each end this component is its own negative.
            view[(slice(None),) * component + (1,)] = np.inf
            view[1] += grid.weights[0]
            view[-2] += grid.weights[0]
        components.append(Component(layout, drag, grid.strides[component], np.float32(1 / grid.edges[component])))
    return components


def _beyond_pores(length: int, axis: int, boundary: StokesBoundary) -> tuple[int, int]:
    if boundary == "periodic":
        return length, 1
    return (NO_SOURCE, NO_SOURCE) if boundary == "walled" and axis else (1, length)


def _beyond_faces(length: int, axis: int, component: int, boundary: StokesBoundary) -> tuple[int, int]:
    if boundary == "periodic" or (axis and axis != component):
        return _beyond_pores(length, axis, boundary)
    return (2, length) if axis == component == 0 else (NO_SOURCE, NO_SOURCE)


@inner_kernel
def _fill_all_ghosts(layout: Layout, values: np.ndarray) -> None:
    for plane in range(layout.shape[0]):
        fill_ghosts(layout, plane, values)


@inner_kernel
def _set_drag(layout: Layout, normal: int, pores: np.ndarray, drag: np.ndarray, start: int, stop: int) -> None:
    """A face beside this one that has solid on both sides puts the wall half a voxel away: one more weight."""
    for plane in range(start, stop):
        for row in range(layout.shape[1]):
            first = row_start(layout, plane, row)
            for face in range(first, first + layout.shape[2], WIDTH):
                total = _ONE / (load_at(pores, face) * load_at(pores, face - normal)) - splat(_ONE)
                for axis in range(3):
                    if layout.weights[axis]:
                        for beside in (face - layout.strides[axis], face + layout.strides[axis]):
                            buried = (_ONE - load_at(pores, beside)) * (_ONE - load_at(pores, beside - normal))
                            total = fma(buried, layout.weights[axis], total)
                store_at(drag, face, total)
