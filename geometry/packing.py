"""Non-overlapping spheres wholly inside a cube, by random sequential adsorption."""

from typing import Any, NamedTuple

import numpy as np

from scalebridge.geometry.errors import GeometryError
from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.shapes import Obstacles
from scalebridge.solvers.kernels.compiled import inlined, inner_kernel, kernel
from scalebridge.solvers.kernels.lanes import WIDTH, load, minimum, splat, store

_DARTS_BEFORE_RESTART = 5_000
_FEW = 100
_DART_BUDGET = 5_000_000
_EXTRA_DARTS_PER_SPHERE = 200


class Packing(NamedTuple):
    centres: np.ndarray
    radii: np.ndarray


class PackedCube(NamedTuple):
    """A specimen as shapes: the spheres are phase 1, in a matrix of phase 0."""

    packing: Packing
    edge: float
    shape: tuple[int, ...]
    """As voxels."""

    def voxels(self) -> VoxelImage:
        spheres = Obstacles(self.packing.centres / self.edge, self.packing.radii / self.edge, wrapped=False)
        return VoxelImage((~spheres.pores(self.shape)).view(np.uint8), (self.edge / self.shape[0],) * 3)


class _Bins(NamedTuple):
    """Each cell of a grid lists the spheres whose bounding box overlaps it."""

    newest: np.ndarray
    """For each cell, its last entry."""
    sphere: np.ndarray
    older: np.ndarray
    """For each entry, the one before it in its cell, or −1."""


class _Ball(NamedTuple):
    x: float
    y: float
    z: float
    radius: float


def equal_radii(count: int, fraction: float, edge: float) -> np.ndarray:
    """Radii of `count` equal spheres that fill `fraction` of the cube."""
    return np.full(count, edge * (3 * fraction / (4 * np.pi * count)) ** (1 / 3))


def equal_count(diameter: float, fraction: float, edge: float) -> int:
    return max(round(fraction * edge**3 / (np.pi / 6 * diameter**3)), 1)


def fuller_count(smallest: float, largest: float, exponent: float, fraction: float, edge: float) -> int:
    diameters = _fuller_diameters(10_000, smallest, largest, exponent)
    return max(round(fraction * edge**3 / (np.pi / 6 * diameters**3).mean()), 1)


def fuller_radii(smallest: float, largest: float, exponent: float, fraction: float, edge: float) -> np.ndarray:
    """Descending radii that fill `fraction` exactly, the volume passing a sieve of size d growing as d^exponent."""
    radii = (
        _fuller_diameters(fuller_count(smallest, largest, exponent, fraction, edge), smallest, largest, exponent) / 2
    )
    return radii * (fraction * edge**3 / (4 / 3 * np.pi * (radii**3).sum())) ** (1 / 3)


def _fuller_diameters(count: int, smallest: float, largest: float, exponent: float) -> np.ndarray:
    # The number of spheres larger than d falls as d^(exponent − 3).
    power, share = exponent - 3, (np.arange(count) + 0.5) / count
    return (largest**power + share * (smallest**power - largest**power)) ** (1 / power)


def pack_spheres(radii: np.ndarray, edge: float, rng: np.random.Generator) -> Packing:
    """Spheres of these radii (n,), placed in the order given.

    A packing that jams starts again from nothing, so no sphere is ever dropped.
    """
    if 2 * radii.max() > edge:
        raise GeometryError(
            f"a sphere of diameter {2 * radii.max():.4g} mm does not fit a cube of {edge:g} mm: "
            "lower the volume fraction or use more inclusions"
        )
    cells = max(int(edge / (2 * np.median(radii))), 1)
    entries = int(((np.ceil(2 * radii * cells / edge) + 1) ** 3).sum())
    packing = Packing(np.empty((len(radii), 3)), radii)
    bins = _Bins(np.empty((cells,) * 3, np.int64), np.empty(entries, np.int64), np.empty(entries, np.int64))
    # In one call: a thread that comes back to Python must wait for any other that is there.
    if _adsorb(rng, packing, float(edge), bins):
        return packing
    fraction = 4 / 3 * np.pi * (radii**3).sum() / edge**3
    raise GeometryError(
        f"{len(radii)} spheres cannot be packed at a volume fraction of {fraction:.3g}: "
        "random sequential adsorption jams again and again. Lower the volume fraction"
    )


@inner_kernel
def _throw(rng: np.random.Generator, darts: np.ndarray) -> None:
    for dart in range(WIDTH):
        for axis in range(3):
            darts[axis, dart] = rng.random()


@inlined
def _ball(x: Any, y: Any, z: Any, radius: float, edge: float) -> _Ball:
    """Where a dart in the unit cube puts it. This and `_gap` also take vectors of darts."""
    room = edge - 2 * radius
    return _Ball(radius + room * x, radius + room * y, radius + room * z, radius)


@inlined
def _gap(packing: Packing, other: int, ball: _Ball) -> Any:
    """Negative if they overlap."""
    centres, radii = packing
    dx, dy, dz = centres[other, 0] - ball.x, centres[other, 1] - ball.y, centres[other, 2] - ball.z
    return dx * dx + dy * dy + dz * dz - (ball.radius + radii[other]) ** 2


@inner_kernel
def _all_miss(packing: Packing, placed: int, darts: np.ndarray, edge: float, gaps: np.ndarray) -> bool:
    balls, least = _ball(load(darts, 0), load(darts, 1), load(darts, 2), packing.radii[placed], edge), splat(np.inf)
    for other in range(placed):
        least = minimum(least, _gap(packing, other, balls))
    store(gaps, 0, least)
    misses = 0
    for dart in range(WIDTH):
        misses += gaps[dart] < 0
    return misses == WIDTH


@inlined
def _clear_of_all(packing: Packing, placed: int, ball: _Ball) -> bool:
    """Without branches, which random darts would make unpredictable."""
    clear = True
    for other in range(placed):
        clear &= _gap(packing, other, ball) >= 0
    return clear


@inlined
def _reached(position: float, radius: float, scale: float) -> range:
    return range(int((position - radius) * scale), int((position + radius) * scale) + 1)


@inlined
def _clear_of_cell(packing: Packing, bins: _Bins, entry: int, ball: _Ball) -> bool:
    while entry >= 0 and _gap(packing, bins.sphere[entry], ball) >= 0:
        entry = bins.older[entry]
    return entry < 0


@inner_kernel
def _clear_in_grid(packing: Packing, bins: _Bins, scale: float, ball: _Ball) -> bool:
    for i in _reached(ball.x, ball.radius, scale):
        for j in _reached(ball.y, ball.radius, scale):
            for k in _reached(ball.z, ball.radius, scale):
                if not _clear_of_cell(packing, bins, bins.newest[i, j, k], ball):
                    return False
    return True


@inner_kernel
def _enter(bins: _Bins, scale: float, ball: _Ball, sphere: int, used: int) -> int:
    for i in _reached(ball.x, ball.radius, scale):
        for j in _reached(ball.y, ball.radius, scale):
            for k in _reached(ball.z, ball.radius, scale):
                bins.sphere[used], bins.older[used] = sphere, bins.newest[i, j, k]
                bins.newest[i, j, k] = used
                used += 1
    return used


@kernel
def _adsorb(rng: np.random.Generator, packing: Packing, edge: float, bins: _Bins) -> bool:
    """Whether all are placed before the darts are used up."""
    centres, radii = packing
    # The more spheres, the smaller the share of the cube that the last holes take up.
    patience, few = _DARTS_BEFORE_RESTART + 50 * len(radii), len(radii) <= _FEW
    darts, gaps, scale = np.empty((3, WIDTH)), np.empty(WIDTH), len(bins.newest) / edge * (1 - 1e-12)
    placed = misses = used = 0
    for _ in range((_DART_BUDGET + _EXTRA_DARTS_PER_SPHERE * len(radii)) // WIDTH):
        _throw(rng, darts)
        if few and misses + WIDTH <= patience and _all_miss(packing, placed, darts, edge, gaps):
            misses += WIDTH
            continue
        for dart in range(WIDTH):
            if placed == 0:
                bins.newest[:] = -1
                used = 0
            ball = _ball(darts[0, dart], darts[1, dart], darts[2, dart], radii[placed], edge)
            if _clear_of_all(packing, placed, ball) if few else _clear_in_grid(packing, bins, scale, ball):
                used = used if few else _enter(bins, scale, ball, placed, used)
                centres[placed, 0], centres[placed, 1], centres[placed, 2] = ball.x, ball.y, ball.z
                placed, misses = placed + 1, 0
                if placed == len(radii):
                    return True
            else:
                misses += 1
                if misses > patience:
                    placed, misses = 0, 0
    return False
