"""How much of each bar lies in each phase, and the modulus that follows."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from scalebridge.geometry.image import Voxelisable
from scalebridge.geometry.packing import PackedCube, Packing
from scalebridge.solvers.errors import ProblemError
from scalebridge.solvers.kernels.compiled import kernel
from scalebridge.solvers.kernels.lanes import WIDTH, load, load_at, maximum, minimum, sqrt, store_at
from scalebridge.solvers.lattice.mesh import Lattice

# Row n keeps the first n lanes of a vector.
_FIRST_LANES = np.tri(WIDTH + 1, WIDTH, -1)


class _BinnedBars(NamedTuple):
    """Sorted by the cell of a cubic grid that holds their midpoint, and padded by one vector."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    along_x: np.ndarray
    along_y: np.ndarray
    along_z: np.ndarray
    half_length: np.ndarray
    inverse_length: np.ndarray
    starts: np.ndarray
    cells: int
    cell_size: float
    reach: float


class SphereCutter:
    """Intersects the bars of one lattice with many arrangements of spheres."""

    def __init__(self, lattice: Lattice) -> None:
        midpoints = lattice.nodes[lattice.bars[:, 0]] + lattice.spans / 2
        reach = lattice.lengths.max() / 2
        cells = max(int(lattice.edge / reach), 1)
        size = lattice.edge / cells * (1 + 1e-12)
        cell = np.ravel_multi_index(tuple((midpoints / size).astype(int).T), (cells,) * 3)
        order = np.argsort(cell, kind="stable")
        starts = np.searchsorted(cell[order], np.arange(cells**3 + 1))
        columns = np.column_stack([midpoints, lattice.directions, lattice.lengths / 2, 1 / lattice.lengths])[order]
        self._bars = _BinnedBars._make([*np.pad(columns.T, ((0, 0), (0, WIDTH))).copy(), starts, cells, size, reach])
        self._place = np.argsort(order).astype(np.uint32)

    def inside(self, packing: Packing) -> np.ndarray:
        """(m,) share θ of each bar's length that lies inside the spheres, which must not overlap."""
        return _cut(packing, self._bars, _FIRST_LANES, self._place, None)

    def moduli(self, packing: Packing, matrix: float, inclusion: float) -> np.ndarray:
        """(m,) each bar as its phases in series."""
        return _cut(packing, self._bars, _FIRST_LANES, self._place, (float(matrix), float(inclusion)))


class VoxelCutter:
    """Lays images of a cube over a lattice: array axes 0, 1 and 2 run along x, y and z."""

    def __init__(self, lattice: Lattice, labels: np.ndarray) -> None:
        """For images with the shape and strides of `labels`, as the windows of one scan have."""
        shape = np.array(labels.shape)
        if labels.ndim != 3 or min(labels.strides) < 0:
            raise ProblemError(f"a lattice needs a 3-D specimen, not one of shape {labels.shape}")
        count = int(np.clip(2 * shape.max() * np.median(lattice.lengths) / lattice.edge, 8, 32))
        along = (np.arange(count) + 0.5) / count
        points = lattice.nodes[lattice.bars[:, 0], None] + along[:, None] * lattice.spans[:, None]
        self._offsets = (np.minimum((points * shape / lattice.edge).astype(int), shape - 1) @ labels.strides).T.copy()
        self._span = int((shape - 1) @ labels.strides) + 1

    def mean_along_bars(self, labels: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(m,) the mean over each bar of the labels' `values`."""
        # The stretch of the scan's bytes that holds the window, which may be too large to copy for each realisation.
        return values[as_strided(labels, (self._span,), (1,))[self._offsets]].mean(axis=0)


class Cutter:
    """Lays one lattice over specimens, whether packings or voxels."""

    def __init__(self, lattice: Lattice) -> None:
        self._lattice = lattice
        self._for_voxels: dict[tuple, VoxelCutter] = {}

    @cached_property
    def _for_spheres(self) -> SphereCutter:
        return SphereCutter(self._lattice)

    def inside(self, specimen: Voxelisable) -> np.ndarray:
        """(m,) each bar's share of phase 1, of two."""
        return (
            self._for_spheres.inside(specimen.packing)
            if isinstance(specimen, PackedCube)
            else self._mean(specimen, np.arange(2.0))
        )

    def moduli(self, specimen: Voxelisable, phase_moduli: np.ndarray) -> np.ndarray:
        """(m,) each bar as its phases in series."""
        if isinstance(specimen, PackedCube):
            return self._for_spheres.moduli(specimen.packing, *phase_moduli)
        return 1 / self._mean(specimen, 1 / phase_moduli)

    def _mean(self, specimen: Voxelisable, values: np.ndarray) -> np.ndarray:
        labels = specimen.voxels().labels
        key = labels.shape, labels.strides
        cutter = self._for_voxels.get(key) or VoxelCutter(self._lattice, labels)
        self._for_voxels = {key: cutter}
        return cutter.mean_along_bars(labels, values)


def bounds_on_moduli(fractions: np.ndarray, moduli: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lower and upper (K, G): the Reuss and Voigt means of the bars' E, times a homogeneous lattice's K/E and G/E."""
    reuss, voigt = 1 / (fractions @ (1 / moduli)), fractions @ moduli
    return np.array([1 / 3, 0.13]) * reuss, np.array([1 / 3, 1 / 5]) * voigt


@kernel
def in_series(share: np.ndarray, matrix: float, inclusion: float) -> np.ndarray:
    """Young's modulus of cut bars: 1/E = θ/E_inclusion + (1 − θ)/E_matrix."""
    return 1 / (share * (1 / inclusion - 1 / matrix) + 1 / matrix)


@kernel
def _cut(
    packing: Packing,
    bars: _BinnedBars,
    first_lanes: np.ndarray,
    place: np.ndarray,
    phase_moduli: tuple[float, float] | None,
) -> np.ndarray:
    """The shares; or, with the phases' moduli, the bars'."""
    in_cell_order = np.zeros(len(place) + WIDTH)
    _add_chords(packing, bars, first_lanes, in_cell_order)
    if phase_moduli is not None:
        for bar in range(np.uint64(len(place))):
            in_cell_order[bar] = in_series(in_cell_order[bar], *phase_moduli)
    result = np.empty(len(place))
    for bar in range(np.uint64(len(place))):
        result[bar] = in_cell_order[place[bar]]
    return result


@kernel
def _add_chords(packing: Packing, bars: _BinnedBars, first_lanes: np.ndarray, share: np.ndarray) -> None:
    centres, radii = packing
    starts, cells, size, reach = bars.starts, bars.cells, bars.cell_size, bars.reach
    for sphere in range(len(radii)):
        x, y, z, radius = centres[sphere, 0], centres[sphere, 1], centres[sphere, 2], radii[sphere]
        outer = radius + reach
        for i in range(max(int((x - outer) / size), 0), min(int((x + outer) / size) + 1, cells)):
            for j in range(max(int((y - outer) / size), 0), min(int((y + outer) / size) + 1, cells)):
                across_x = max(abs((i + 0.5) * size - x) - size / 2, 0.0)
                across_y = max(abs((j + 0.5) * size - y) - size / 2, 0.0)
                height = np.sqrt(max(outer * outer - across_x * across_x - across_y * across_y, 0.0))
                column = (i * cells + j) * cells
                low, high = max(int((z - height) / size), 0), min(int((z + height) / size) + 1, cells)
                stop = starts[column + high]
                for near in range(starts[column + low], stop, WIDTH):
                    dx, dy = x - load_at(bars.x, near), y - load_at(bars.y, near)
                    dz = z - load_at(bars.z, near)
                    along = dx * load_at(bars.along_x, near) + dy * load_at(bars.along_y, near)
                    along = along + dz * load_at(bars.along_z, near)
                    half_chord = sqrt(maximum(radius * radius - dx * dx - dy * dy - dz * dz + along * along, 0.0))
                    half = load_at(bars.half_length, near)
                    overlap = maximum(minimum(along + half_chord, half) + minimum(half_chord - along, half), 0.0)
                    overlap = overlap * load(first_lanes, min(stop - near, WIDTH))
                    store_at(share, near, load_at(share, near) + overlap * load_at(bars.inverse_length, near))
