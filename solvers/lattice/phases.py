"""How much of each bar lies in each phase, and the modulus that follows."""

import numpy as np

from scalebridge.solvers.compiled import kernel
from scalebridge.solvers.lanes import WIDTH, load, load_at, maximum, minimum, sqrt, store_at
from scalebridge.solvers.lattice.mesh import Lattice

# Row n keeps the first n lanes of a vector.
_FIRST_LANES = np.tri(WIDTH + 1, WIDTH, -1)


class SphereCutter:
    """Intersects the bars of one lattice with many arrangements of spheres."""

    def __init__(self, lattice: Lattice) -> None:
        midpoints = lattice.nodes[lattice.bars[:, 0]] + lattice.spans / 2
        self._reach = lattice.lengths.max() / 2
        self._cells = max(int(lattice.edge / self._reach), 1)
        self._cell_size = lattice.edge / self._cells * (1 + 1e-12)
        cell = np.ravel_multi_index(tuple((midpoints / self._cell_size).astype(int).T), (self._cells,) * 3)
        self._bar = np.argsort(cell, kind="stable")
        self._starts = np.searchsorted(cell[self._bar], np.arange(self._cells**3 + 1))
        columns = np.column_stack([midpoints, lattice.directions, lattice.lengths / 2, 1 / lattice.lengths])[self._bar]
        self._geometry = np.pad(columns.T, ((0, 0), (0, WIDTH))).copy()
        self._place = np.argsort(self._bar).astype(np.uint32)
        self._in_cell_order = np.zeros(len(columns) + WIDTH)

    def inside(self, centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
        """(m,) share θ of each bar's length that lies inside the spheres, which must not overlap."""
        share = np.empty(len(self._bar))
        cells = self._starts, self._cells, self._cell_size, self._reach
        _add_chords(centres, radii, self._geometry, *cells, _FIRST_LANES, self._in_cell_order)
        _take_and_clear(self._in_cell_order, self._place, share)
        return share


class VoxelCutter:
    """Lays windows of an image over a lattice: array axes 0, 1 and 2 run along x, y and z."""

    def __init__(self, lattice: Lattice, image: np.ndarray, window: int) -> None:
        self._image = np.ascontiguousarray(image)
        count = int(np.clip(2 * window * np.median(lattice.lengths) / lattice.edge, 8, 32))
        along = (np.arange(count) + 0.5) / count
        points = lattice.nodes[lattice.bars[:, 0], None] + along[:, None] * lattice.spans[:, None]
        voxels = np.minimum((points * window / lattice.edge).astype(int), window - 1)
        self._offsets = np.ravel_multi_index(tuple(voxels.T), image.shape)

    def mean_along_bars(self, corner: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(m,) the mean over each bar of the phases' `values`, in the window that starts at `corner`."""
        start = np.ravel_multi_index(tuple(corner), self._image.shape)
        return values[self._image.reshape(-1)[start:][self._offsets]].mean(axis=0)


def in_series(share: np.ndarray, matrix: float, inclusion: float) -> np.ndarray:
    """Young's modulus of cut bars: 1/E = θ/E_inclusion + (1 − θ)/E_matrix."""
    compliance = share * (1 / inclusion - 1 / matrix)
    compliance += 1 / matrix
    return np.reciprocal(compliance, out=compliance)


@kernel
def _add_chords(
    centres: np.ndarray,
    radii: np.ndarray,
    geometry: np.ndarray,
    starts: np.ndarray,
    cells: int,
    size: float,
    reach: float,
    first_lanes: np.ndarray,
    share: np.ndarray,
) -> None:
    row = geometry.shape[1]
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
                    dx, dy = x - load_at(geometry, near), y - load_at(geometry, row + near)
                    dz = z - load_at(geometry, 2 * row + near)
                    along = dx * load_at(geometry, 3 * row + near) + dy * load_at(geometry, 4 * row + near)
                    along = along + dz * load_at(geometry, 5 * row + near)
                    half_chord = sqrt(maximum(radius * radius - dx * dx - dy * dy - dz * dz + along * along, 0.0))
                    half = load_at(geometry, 6 * row + near)
                    overlap = maximum(minimum(along + half_chord, half) + minimum(half_chord - along, half), 0.0)
                    overlap = overlap * load(first_lanes, min(stop - near, WIDTH))
                    store_at(share, near, load_at(share, near) + overlap * load_at(geometry, 7 * row + near))


@kernel
def _take_and_clear(values: np.ndarray, place: np.ndarray, out: np.ndarray) -> None:
    for index in range(np.uint64(len(out))):
        out[index] = values[place[index]]
    values.fill(0)
