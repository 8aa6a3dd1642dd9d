"""Which points of each voxel, or of each of its faces, lie in discs, spheres or cylinders."""

from typing import Any, NamedTuple

import numpy as np

from scalebridge.solvers.kernels.compiled import inlined, kernel


class Bodies(NamedTuple):
    """They may overlap. Lengths are in voxels, from the first voxel's centre."""

    centres: np.ndarray
    """(n, 3); in a 2-D image the last coordinate is 0."""
    directions: np.ndarray
    """(n, 3) unit vectors along the cylinders; zero for a sphere or a disc."""
    radii: np.ndarray
    half_length: float
    wrapped: bool
    """Whether what sticks out on one side comes in on the other."""

    def marks(self, shape: tuple[int, ...], points: np.ndarray, dtype: type) -> np.ndarray:
        """For each voxel, bit i says whether a body holds `points[i]`, which is relative to that voxel's centre."""
        marks: np.ndarray = np.zeros((*shape, 1)[:3], dtype)
        middle = points.mean(axis=0)
        around = np.ascontiguousarray((points - middle).T)
        _mark(
            marks,
            self._replace(centres=self.centres - middle),
            around,
            np.linalg.norm(around, axis=0).max(),
            len(shape) == 2,
        )
        return marks.reshape(shape)


@inlined
def is_inside(x: float, y: float, z: float, direction: Any, radius: float, half: float) -> bool:
    along = x * direction[0] + y * direction[1] + z * direction[2]
    return (abs(along) <= half) & (x * x + y * y + z * z - along * along <= radius * radius)


@inlined
def _bits(x: float, y: float, z: float, points: np.ndarray, direction: Any, radius: float, half: float) -> Any:
    bits = np.uint64(0)
    for point in range(points.shape[1]):
        held = is_inside(x + points[0, point], y + points[1, point], z + points[2, point], direction, radius, half)
        bits |= np.uint64(held) << np.uint64(point)
    return bits


@inlined
def _reached(middle: float, reach: float, length: int, wrapped: bool) -> range:
    low, stop = int(np.ceil(middle - reach)), int(np.floor(middle + reach)) + 1
    return range(low, stop) if wrapped else range(max(low, 0), min(stop, length))


@kernel
def _mark(marks: np.ndarray, bodies: Bodies, points: np.ndarray, margin: float, flat: bool) -> None:
    """Layer by layer along each body's nearest axis. No point is further than `margin` from its voxel's centre."""
    half, wrapped, shape = bodies.half_length, bodies.wrapped, np.array(marks.shape)
    steps, whole = np.array([shape[1] * shape[2], shape[2], 1]), ~np.uint64(0) >> np.uint64(64 - points.shape[1])
    cells, turned_points = marks.reshape(-1), np.empty_like(points)
    for body in range(len(bodies.radii)):
        centre, direction, radius = bodies.centres[body], bodies.directions[body], bodies.radii[body]
        a = int(np.argmax(np.abs(direction)))
        b, c = (a + 1) % 3, (a + 2) % 3
        turned, slope = (direction[a], direction[b], direction[c]), direction[a] or 1.0
        turned_points[0], turned_points[1], turned_points[2] = points[a], points[b], points[c]
        outer, inner = radius + margin, max(radius - margin, 0.0)
        for i in _reached(centre[a], (half + margin) * abs(direction[a]) + outer, shape[a], wrapped):
            x, width = i - centre[a], outer / abs(slope)
            for j in _reached(centre[b] + x * direction[b] / slope, width, shape[b], wrapped):
                y, row = j - centre[b], i % shape[a] * steps[a] + j % shape[b] * steps[b]
                for k in _reached(centre[c] + x * direction[c] / slope, 0.0 if flat else width, shape[c], wrapped):
                    z = k - centre[c]
                    if is_inside(x, y, z, turned, outer, half + margin):
                        deep = inner > 0 and is_inside(x, y, z, turned, inner, half - margin)
                        bits = whole if deep else _bits(x, y, z, turned_points, turned, radius, half)
                        cells[row + k % shape[c] * steps[c]] |= bits
