"""Non-overlapping spheres wholly inside a cube, by random sequential adsorption."""

import numpy as np

from scalebridge.solvers.compiled import inlined, inner_kernel
from scalebridge.solvers.errors import ProblemError

_DARTS_BEFORE_RESTART = 5_000
_FEW = 100
_DARTS_PER_CALL = 4_096
_DART_BUDGET = 5_000_000
_EXTRA_DARTS_PER_SPHERE = 200


def equal_radii(count: int, fraction: float, edge: float) -> np.ndarray:
    """Radii of `count` equal spheres that fill `fraction` of the cube."""
    return np.full(count, edge * (3 * fraction / (4 * np.pi * count)) ** (1 / 3))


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


def pack_spheres(radii: np.ndarray, edge: float, rng: np.random.Generator) -> np.ndarray:
    """Centres (n, 3) for the radii (n,), placed in the order given.

    A packing that jams starts again from nothing, so no sphere is ever dropped.
    """
    if 2 * radii.max() > edge:
        raise ProblemError(
            f"a sphere of diameter {2 * radii.max():.4g} mm does not fit a cube of {edge:g} mm: "
            "lower the volume fraction or use more inclusions"
        )
    cells = max(int(edge / (2 * np.median(radii))), 1)
    entries = int(((np.ceil(2 * radii * cells / edge) + 1) ** 3).sum())
    centres = np.empty((len(radii), 3))
    grid = np.empty((cells,) * 3, np.int64), np.empty((entries, 2), np.int64)
    # The more spheres, the smaller the share of the cube that the last holes take up.
    patience = _DARTS_BEFORE_RESTART + 50 * len(radii)
    state = np.array([0, 0, 0])
    for _ in range((_DART_BUDGET + _EXTRA_DARTS_PER_SPHERE * len(radii)) // _DARTS_PER_CALL):
        if _adsorb(rng.random((_DARTS_PER_CALL, 3)), radii, float(edge), patience, *grid, state, centres):
            return centres
    fraction = 4 / 3 * np.pi * (radii**3).sum() / edge**3
    raise ProblemError(
        f"{len(radii)} spheres cannot be packed at a volume fraction of {fraction:.3g}: "
        "random sequential adsorption jams every time. Lower the volume fraction"
    )


@inlined
def _apart(centres: np.ndarray, radii: np.ndarray, other: int, x: float, y: float, z: float, radius: float) -> bool:
    dx, dy, dz = centres[other, 0] - x, centres[other, 1] - y, centres[other, 2] - z
    return dx * dx + dy * dy + dz * dz >= (radius + radii[other]) ** 2


@inner_kernel
def _clear_in_grid(
    centres: np.ndarray,
    radii: np.ndarray,
    newest: np.ndarray,
    entries: np.ndarray,
    box: tuple,
    x: float,
    y: float,
    z: float,
    radius: float,
) -> bool:
    for i in range(int(box[0]), int(box[1]) + 1):
        for j in range(int(box[2]), int(box[3]) + 1):
            for k in range(int(box[4]), int(box[5]) + 1):
                entry = newest[i, j, k]
                while entry >= 0:
                    if not _apart(centres, radii, entries[entry, 0], x, y, z, radius):
                        return False
                    entry = entries[entry, 1]
    return True


@inner_kernel
def _enter(newest: np.ndarray, entries: np.ndarray, box: tuple, sphere: int, used: int) -> int:
    for i in range(int(box[0]), int(box[1]) + 1):
        for j in range(int(box[2]), int(box[3]) + 1):
            for k in range(int(box[4]), int(box[5]) + 1):
                entries[used, 0], entries[used, 1] = sphere, newest[i, j, k]
                newest[i, j, k] = used
                used += 1
    return used


@inner_kernel
def _adsorb(
    darts: np.ndarray,
    radii: np.ndarray,
    edge: float,
    patience: int,
    newest: np.ndarray,
    entries: np.ndarray,
    state: np.ndarray,
    centres: np.ndarray,
) -> bool:
    """Go on from `state` (spheres placed, misses, grid entries used); true when all are placed.

    Each cell of the grid lists the spheres whose bounding box overlaps it.
    """
    placed, misses, used = state[0], state[1], state[2]
    scale = len(newest) / edge * (1 - 1e-12)
    for dart in range(len(darts)):
        if placed == 0:
            newest[:] = -1
            used = 0
        radius = radii[placed]
        room = edge - 2 * radius
        x, y, z = radius + room * darts[dart, 0], radius + room * darts[dart, 1], radius + room * darts[dart, 2]
        if len(radii) <= _FEW:
            # Without a grid, and without branches that random darts would make unpredictable.
            free = True
            for other in range(placed):
                free &= _apart(centres, radii, other, x, y, z, radius)
        else:
            box = (
                (x - radius) * scale,
                (x + radius) * scale,
                (y - radius) * scale,
                (y + radius) * scale,
                (z - radius) * scale,
                (z + radius) * scale,
            )
            free = _clear_in_grid(centres, radii, newest, entries, box, x, y, z, radius)
            if free:
                used = _enter(newest, entries, box, placed, used)
        if free:
            centres[placed, 0], centres[placed, 1], centres[placed, 2] = x, y, z
            placed, misses = placed + 1, 0
            if placed == len(radii):
                return True
        else:
            misses += 1
            if misses > patience:
                placed, misses = 0, 0
    state[0], state[1], state[2] = placed, misses, used
    return False
