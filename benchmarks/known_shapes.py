"""Random shapes in the unit cell that can be voxelised at any size, so that their limit is known.

Each family takes a generator, the dimensions and about how many features lie along an edge. It gives a function from
the number of voxels along an edge to an array that is True in the pores.
"""

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from scalebridge.geometry.fibres import FibreCell, mean_count, random_directions
from scalebridge.geometry.shapes import Obstacles, count_to_cover


def _porosity(rng, dimensions, low=0.2):
    return rng.uniform(low if dimensions == 3 else 0.6, 0.88)


def _overlapping(rng, dimensions, across, share):
    radii = 0.3 / across, 0.5 / across
    return Obstacles.random(rng, count_to_cover(share, radii, (1,) * dimensions)[0], radii, (1,) * dimensions)


def overlapping_spheres(rng, dimensions, across):
    spheres = _overlapping(rng, dimensions, across, 1 - _porosity(rng, dimensions))
    return lambda size: spheres.pores((size,) * dimensions)


def spherical_pores(rng, dimensions, across):
    spheres = _overlapping(
        rng, dimensions, across, rng.uniform(0.4, 0.7) if dimensions == 3 else rng.uniform(0.15, 0.4)
    )
    return lambda size: ~spheres.pores((size,) * dimensions)


def sphere_pack(rng, dimensions, across):
    """Dropped one by one where there is room."""
    radius, centres = 0.4 / across, rng.random((1, dimensions))
    for centre in rng.random((int(10 ** rng.uniform(0.3, 2.3) * across**dimensions), dimensions)):
        offsets = centres - centre
        if np.linalg.norm(offsets - offsets.round(), axis=1).min() > 2 * radius:
            centres = np.vstack([centres, centre])
    return lambda size: Obstacles(centres, np.full(len(centres), radius)).pores((size,) * dimensions)


def fibres(rng, dimensions, across):
    radius, length = 0.25 / across, 1.0 if dimensions == 3 else 1.5 / across
    count = int(mean_count(rng.uniform(0.55, 0.92), (radius, radius), length, (1, 1, 1)))
    centres, directions = rng.random((count, 3)), random_directions(rng, count, 0, rng.uniform(40, 90))
    if dimensions == 2:
        return _boxes(rng, 2, lambda: np.array([radius, length]) / 2, rng.uniform(0.75, 0.9), turned=True)
    return lambda size: FibreCell(centres, directions, np.full(count, radius), length, (size,) * 3).voxels().labels > 0


def _field(rng, dimensions, across, spectrum, porosity):
    reach = int(2.5 * across)
    waves = np.arange(-reach, reach + 1)
    number = np.sqrt(sum(np.ix_(*[waves**2] * dimensions))) / across
    amplitudes = spectrum(number) * (number <= 2.5) * np.exp(2j * np.pi * rng.random(number.shape))

    def values(size):
        field, basis = amplitudes, np.exp(2j * np.pi * np.outer(waves, (np.arange(size) + 0.5) / size))
        for _ in range(dimensions):
            field = np.tensordot(field.astype(np.complex64), basis.astype(np.complex64), (0, 0))
        return field.real

    level = np.quantile(values(64 if dimensions == 3 else 512), porosity)
    return lambda size: values(size) < level


def smooth_field(rng, dimensions, across):
    return _field(rng, dimensions, across, lambda k: np.exp(-((k / 0.8) ** 2)), _porosity(rng, dimensions, 0.22))


def tight_field(rng, dimensions, across):
    """Near where it no longer percolates."""
    porosity = rng.uniform(0.18, 0.3) if dimensions == 3 else rng.uniform(0.52, 0.6)
    return _field(rng, dimensions, 1.5 * across, lambda k: np.exp(-((k / 0.8) ** 2)), porosity)


def rough_field(rng, dimensions, across):
    return _field(rng, dimensions, across, lambda k: 1 / (0.3 + k) ** 2.5, _porosity(rng, dimensions, 0.22))


def _boxes(rng, dimensions, halves, porosity, turned=False, step=0, power=np.inf):
    """Or ellipsoids, with a `power` of 2. With a `step`, their faces lie on its multiples."""
    boxes, left = [], 1.0
    while left > porosity:
        half, centre, axes = halves(), rng.random(dimensions), np.eye(dimensions)
        if step:
            half = np.maximum(np.round(2 * half / step), 1) * step / 2
            centre = np.round(centre / step) * step + half
        if turned:
            turn = Rotation.random(rng=rng) if dimensions == 3 else Rotation.from_euler("z", rng.uniform(0, np.pi))
            axes = turn.as_matrix()[:dimensions, :dimensions]
        boxes.append((centre, half, axes))
        left *= 1 - np.prod(2 * half) * (1 if power > 2 else np.pi / (2 * dimensions))

    def pores(size):
        result = np.ones((size,) * dimensions, bool)
        for centre, half, axes in boxes:
            reach = np.abs(axes) @ half
            cells = [
                np.arange(int((c - r) * size) - 1, int((c + r) * size) + 1) for c, r in zip(centre, reach, strict=True)
            ]
            offsets = np.ix_(
                *[((each + 0.5) / size - c).astype(np.float32) for each, c in zip(cells, centre, strict=True)]
            )
            own = [
                abs(sum(x * float(a) for x, a in zip(offsets, axis / h, strict=True)))
                for axis, h in zip(axes.T, half, strict=True)
            ]
            inside = np.nonzero(np.linalg.norm(own, power, axis=0) < 1)
            result[tuple(each[index] % size for each, index in zip(cells, inside, strict=True))] = False
        return result

    return pores


def cubes(rng, dimensions, across):
    return _boxes(rng, dimensions, lambda: rng.uniform(0.2, 0.45, dimensions) / across, _porosity(rng, dimensions, 0.3))


def cubes_on_the_grid(rng, dimensions, across):
    """At multiples of 16 voxels, or of 32 in 2-D, the voxels are the true shape."""
    halves = lambda: rng.uniform(0.2, 0.45, dimensions) / across  # noqa: E731
    return _boxes(rng, dimensions, halves, _porosity(rng, dimensions, 0.3), step=1 / (16 if dimensions == 3 else 32))


def turned_cubes(rng, dimensions, across):
    halves = lambda: rng.uniform(0.2, 0.45, dimensions) / across  # noqa: E731
    return _boxes(rng, dimensions, halves, _porosity(rng, dimensions, 0.3), turned=True)


def platelets(rng, dimensions, across):
    halves = lambda: np.array([0.2, 0.6, 0.6][:dimensions]) / across  # noqa: E731
    return _boxes(rng, dimensions, halves, _porosity(rng, dimensions, 0.3), turned=True, power=2)


def gyroid(rng, dimensions, across):
    """In 2-D, a section of it."""
    level, periods, phases = (
        rng.uniform(-0.8 if dimensions == 3 else 0.5, 0.9),
        max(round(across / 1.5), 1),
        rng.random(3),
    )

    def pores(size):
        line = (np.arange(size) + 0.5) / size * periods
        x, y, z = np.ix_(*[2 * np.pi * (line[: size if axis < dimensions else 1] + phases[axis]) for axis in range(3)])
        field = np.sin(x) * np.cos(y) + np.sin(y) * np.cos(z) + np.sin(z) * np.cos(x)
        return (field < level).reshape((size,) * dimensions)

    return pores


def cracked_grains(rng, dimensions, across):
    """Voronoi cells with gaps between them."""
    tree = cKDTree(rng.random((int((0.7 * across) ** dimensions) + 2, dimensions)), boxsize=1)
    gap = rng.uniform(0.25, 0.5) / across

    def pores(size):
        points = (np.indices((size,) * dimensions).reshape(dimensions, -1).T + 0.5) / size
        return (np.diff(tree.query(points, 2)[0])[:, 0] < gap).reshape((size,) * dimensions)

    return pores


def grains_and_rods(rng, dimensions, across):
    """Large ellipsoids, with slender ones between them."""
    porosity = np.sqrt(_porosity(rng, dimensions, 0.3))
    parts = [
        _boxes(rng, dimensions, lambda own=halves: np.array(own[:dimensions]) / across, porosity, turned=True, power=2)
        for halves in ([0.7, 0.5, 0.6], [0.7, 0.22, 0.22])
    ]
    return lambda size: parts[0](size) & parts[1](size)


UNSEEN = (cracked_grains, grains_and_rods)
"""Only ever judged: they have had no part in the weights, nor in the choice of terms."""
FAMILIES = (
    sphere_pack,
    overlapping_spheres,
    spherical_pores,
    fibres,
    smooth_field,
    cubes,
    cubes_on_the_grid,
    turned_cubes,
    platelets,
    gyroid,
    rough_field,
)
