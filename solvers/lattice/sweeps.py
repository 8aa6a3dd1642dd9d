"""Matrix-free kernels of our lattice solver. A vector holds eight realisations under each of two loads,
so stiffnesses and factors are half as wide as displacements. The sweeps are bound by memory traffic, not arithmetic.

Write A = L + D + Lᵀ with D the 3×3 node blocks, and D/ω = C Cᵀ. Conjugate gradients run on the system scaled
by C⁻¹ and split by symmetric over-relaxation, in Eisenstat's form: one backward and one forward sweep apply
the operator and the preconditioner together, so an iteration costs what a bare product with A would.
"""

from typing import Any, NamedTuple

import numpy as np

from scalebridge.solvers.kernels.compiled import inlined, inner_kernel
from scalebridge.solvers.kernels.lanes import (
    WIDTH,
    fma,
    from_half,
    load,
    load_half,
    load_pair,
    minimum,
    splat,
    sqrt,
    store,
    store_half,
)

RELAXATION = 1.2
_NODE, _BAR = 0, 1


class Side(NamedTuple):
    """Some of each node's bars."""

    starts: np.ndarray
    links: np.ndarray
    """(links, 2): the other node and the bar, side by side because they are read together."""
    directions: np.ndarray
    """(links, 3), pointing away from the node."""


class Totals(NamedTuple):
    energy: np.ndarray
    squared: np.ndarray
    """The residual's norm, squared."""


class Vectors(NamedTuple):
    residual: np.ndarray
    direction: np.ndarray
    swept: np.ndarray
    solution: np.ndarray
    """With a row of zeros after the free nodes', for all nodes in the walls."""


class Scalars(NamedTuple):
    """Of conjugate gradients, for each lane."""

    squared: np.ndarray
    curvature: np.ndarray
    target: np.ndarray
    alpha: np.ndarray
    beta: np.ndarray
    """These two have a row for each iteration, after one of zeros."""


@inlined
def _load3(array: np.ndarray, node: int) -> tuple[Any, Any, Any]:
    return load(array, 3 * node), load(array, 3 * node + 1), load(array, 3 * node + 2)


@inlined
def _store3(array: np.ndarray, node: int, x: Any, y: Any, z: Any) -> None:
    store(array, 3 * node, x)
    store(array, 3 * node + 1, y)
    store(array, 3 * node + 2, z)


@inlined
def _lower(factor: np.ndarray, node: int, x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
    """C⁻¹ (x, y, z)."""
    row = 6 * node
    return (
        load_half(factor, row) * x,
        fma(load_half(factor, row + 1), x, load_half(factor, row + 2) * y),
        fma(load_half(factor, row + 3), x, fma(load_half(factor, row + 4), y, load_half(factor, row + 5) * z)),
    )


@inlined
def _upper(factor: np.ndarray, node: int, x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
    """C⁻ᵀ (x, y, z)."""
    row = 6 * node
    return (
        fma(load_half(factor, row), x, fma(load_half(factor, row + 1), y, load_half(factor, row + 3) * z)),
        fma(load_half(factor, row + 2), y, load_half(factor, row + 4) * z),
        load_half(factor, row + 5) * z,
    )


@inlined
def _undo_upper(factor: np.ndarray, node: int, x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
    """Cᵀ (x, y, z). Three divisions are cheaper than a vector's trip to memory and back."""
    row = 6 * node
    z = z / load_half(factor, row + 5)
    y = (y - load_half(factor, row + 4) * z) / load_half(factor, row + 2)
    return (x - fma(load_half(factor, row + 1), y, load_half(factor, row + 3) * z)) / load_half(factor, row), y, z


@inlined
def _one(links: np.ndarray) -> np.uint64:
    """A step that the compiler cannot see. It would unroll a node's few links into two loops, both mispredicted."""
    return np.uint64(links.shape[1] >> 1)


@inlined
def _pull(side: Side, stiffness: np.ndarray, field: np.ndarray, node: int) -> tuple[Any, Any, Any]:
    """Σ k n (n·u) over the node's bars on one side of the diagonal: −(L u) or −(Lᵀu) at the node."""
    starts, links, directions = side
    x = y = z = splat(np.float32(0))
    link = np.uint64(starts[node])
    while link != starts[node + 1]:
        ux, uy, uz = _load3(field, links[link, _NODE])
        nx, ny, nz = directions[link, 0], directions[link, 1], directions[link, 2]
        force = load_half(stiffness, links[link, _BAR]) * fma(ux, nx, fma(uy, ny, uz * nz))
        x, y, z = fma(force, nx, x), fma(force, ny, y), fma(force, nz, z)
        link += _one(links)
    return x, y, z


@inner_kernel
def interleave(moduli: tuple, unit: np.ndarray, exact: np.ndarray, rounded: np.ndarray, softest: np.ndarray) -> None:
    """Turn eight arrays of moduli (m,) into bar stiffnesses (m, 8) of both precisions, and find each one's least."""
    a, b, c, d, e, f, g, h = moduli
    least = splat(np.inf)
    for bar in range(np.uint64(len(unit))):
        row = (a[bar], b[bar], c[bar], d[bar], e[bar], f[bar], g[bar], h[bar])
        least = minimum(least, from_half(row))
        store_half(exact, bar, from_half(row) * unit[bar])
        store_half(rounded, bar, from_half(row) * unit[bar])
    store(softest, 0, least)


@inner_kernel
def factorise(side: Side, stiffness: np.ndarray, factor: np.ndarray) -> None:
    """C⁻¹ of every node, from all of its bars, as six entries of a lower triangle."""
    starts, links, directions = side
    for node in range(len(factor)):
        # Double precision: a node held by one stiff bar has a block that is nearly singular.
        xx = xy = xz = yy = yz = zz = splat(0.0)
        for link in range(starts[node], starts[node + 1]):
            k = load_half(stiffness, links[link, _BAR]) * splat(1 / RELAXATION)
            nx, ny, nz = directions[link, 0], directions[link, 1], directions[link, 2]
            kx, ky = k * nx, k * ny
            xx, xy, xz = fma(kx, nx, xx), fma(kx, ny, xy), fma(kx, nz, xz)
            yy, yz, zz = fma(ky, ny, yy), fma(ky, nz, yz), fma(k * nz, nz, zz)
        a = 1.0 / sqrt(xx)
        c10, c20 = xy * a, xz * a
        b = 1.0 / sqrt(yy - c10 * c10)
        c21 = (yz - c20 * c10) * b
        c = 1.0 / sqrt(zz - c20 * c20 - c21 * c21)
        inverse = (a, 0.0 - c10 * a * b, b, (c10 * c21 * b - c20) * a * c, 0.0 - c21 * b * c, c)
        for entry in range(6):
            store_half(factor, 6 * node + entry, inverse[entry])


@inner_kernel
def evaluate_affine(
    side: Side,
    stiffness: np.ndarray,
    affine: np.ndarray,
    residual: np.ndarray,
    totals: Totals,
) -> None:
    """A quick, single-precision `evaluate` without fluctuation: good enough to start from, but it proves nothing.

    `side` lists all bars of each free node. The energy leaves out the bars that lie in the walls.
    """
    starts, links, directions = side
    energy = squared = splat(0.0)
    for node in range(len(starts) - 1):
        x = y = z = work = splat(np.float32(0))
        for link in range(starts[node], starts[node + 1]):
            elongation = load_pair(affine, links[link, _BAR])
            force = load_half(stiffness, links[link, _BAR]) * elongation
            work = fma(force, elongation, work)
            x, y, z = (
                fma(force, directions[link, 0], x),
                fma(force, directions[link, 1], y),
                fma(force, directions[link, 2], z),
            )
        _store3(residual, node, x, y, z)
        rx, ry, rz = _load3(residual, node)
        energy = energy + work
        squared = fma(rx, rx, fma(ry, ry, fma(rz, rz, squared)))
    store(totals.energy, 0, 0.25 * energy)
    store(totals.squared, 0, squared)


@inner_kernel
def evaluate(
    side: Side,
    stiffness: np.ndarray,
    affine: np.ndarray,
    fluctuation: np.ndarray,
    forces: np.ndarray,
    residual: np.ndarray,
    totals: Totals,
) -> None:
    """In double precision: the totals, and the residual, which is then rounded.

    `side` lists every bar once, at its lower node. `forces` must come in as zeros, and is left so.
    """
    starts, links, directions = side
    zero, free = splat(0.0), len(forces) - 1
    twice_energy = squared = zero
    for node in range(len(starts) - 1):
        row = min(node, free)
        ux, uy, uz = _load3(fluctuation, row)
        ux, uy, uz = ux + zero, uy + zero, uz + zero
        x, y, z = _load3(forces, row)
        bar = np.uint64(starts[node])
        while bar != starts[node + 1]:
            other = links[bar, _NODE]
            vx, vy, vz = _load3(fluctuation, other)
            nx, ny, nz = directions[bar, 0], directions[bar, 1], directions[bar, 2]
            elongation = fma(vx - ux, nx, fma(vy - uy, ny, fma(vz - uz, nz, load_pair(affine, bar))))
            force = load_half(stiffness, bar) * elongation
            twice_energy = fma(force, elongation, twice_energy)
            x, y, z = fma(force, nx, x), fma(force, ny, y), fma(force, nz, z)
            if other < free:
                rx, ry, rz = _load3(forces, other)
                _store3(forces, other, fma(force, -nx, rx), fma(force, -ny, ry), fma(force, -nz, rz))
            bar += _one(links)
        if node < free:
            _store3(forces, node, zero, zero, zero)
            _store3(residual, node, x, y, z)
            squared = fma(x, x, fma(y, y, fma(z, z, squared)))
    store(totals.energy, 0, 0.5 * twice_energy)
    store(totals.squared, 0, squared)


@inner_kernel
def precondition(
    before: Side,
    stiffness: np.ndarray,
    factor: np.ndarray,
    residual: np.ndarray,
    scale: np.ndarray,
    vectors: Vectors,
    squared: np.ndarray,
) -> None:
    """Begin an iteration: r = (I + C⁻¹LC⁻ᵀ)⁻¹ C⁻¹ `scale` × residual, and its squared norm."""
    r, t, total = vectors.residual, vectors.swept, splat(np.float32(0))
    for node in range(len(factor)):
        x, y, z = _load3(residual, node)
        _store3(r, node, x * load(scale, 0), y * load(scale, 0), z * load(scale, 0))
        rx, ry, rz = _load3(r, node)
        x, y, z = _pull(before, stiffness, t, node)
        x, y, z = _lower(factor, node, rx + x, ry + y, rz + z)
        _store3(r, node, x, y, z)
        total = total + fma(x, x, fma(y, y, z * z))
        x, y, z = _upper(factor, node, x, y, z)
        _store3(t, node, x, y, z)
    store(squared, 0, total)


@inner_kernel
def relax(
    before: Side,
    after: Side,
    stiffness: np.ndarray,
    factor: np.ndarray,
    residual: np.ndarray,
    scale: np.ndarray,
    reduction: np.ndarray,
    vectors: Vectors,
    scalars: Scalars,
) -> int:
    """Solve A u = residual in single precision, and return the number of iterations.

    The residual is multiplied by `scale` on the way in, to keep it far from under- and overflow. A lane stops
    changing once its squared residual has shrunk by its `reduction`; at 1 or more it never starts.
    """
    r, p, t, u = vectors
    squared, curvature, target, alpha, beta = scalars
    nodes = len(factor)
    zero, weight = splat(np.float32(0)), np.float32(2 - RELAXATION)

    precondition(before, stiffness, factor, residual, scale, vectors, squared)
    for row in range(3 * nodes):
        store(p, row, zero)
        store(u, row, zero)
    for lane in range(WIDTH):
        target[lane] = squared[lane] * reduction[lane]

    iterations = 0
    while iterations < len(alpha) - 1:
        running = 0
        for lane in range(WIDTH):
            running += squared[lane] > target[lane]
        if not running:
            break
        iterations += 1

        total, step = zero, load(beta, iterations - 1)
        for node in range(nodes - 1, -1, -1):
            rx, ry, rz = _load3(r, node)
            px, py, pz = _load3(p, node)
            px, py, pz = fma(step, px, rx), fma(step, py, ry), fma(step, pz, rz)
            _store3(p, node, px, py, pz)
            x, y, z = _pull(after, stiffness, t, node)
            x, y, z = _lower(factor, node, x, y, z)
            sx, sy, sz = px + x, py + y, pz + z
            x, y, z = _upper(factor, node, sx, sy, sz)
            _store3(t, node, x, y, z)
            x, y, z = fma(sx, -weight, px + px), fma(sy, -weight, py + py), fma(sz, -weight, pz + pz)
            total = total + fma(x, sx, fma(y, sy, z * sz))
        store(curvature, 0, total)
        for lane in range(WIDTH):
            alpha[iterations, lane] = squared[lane] / curvature[lane] if squared[lane] > target[lane] else 0.0

        total, step = zero, load(alpha, iterations)
        for node in range(nodes):
            x, y, z = _load3(t, node)
            ux, uy, uz = _load3(u, node)
            _store3(u, node, fma(step, x, ux), fma(step, y, uy), fma(step, z, uz))
            px, py, pz = _load3(p, node)
            sx, sy, sz = _undo_upper(factor, node, x, y, z)
            x, y, z = _pull(before, stiffness, t, node)
            x, y, z = _lower(factor, node, x, y, z)
            vx, vy, vz = fma(sx, -weight, px) + x, fma(sy, -weight, py) + y, fma(sz, -weight, pz) + z
            x, y, z = _upper(factor, node, vx, vy, vz)
            _store3(t, node, x, y, z)
            rx, ry, rz = _load3(r, node)
            rx, ry, rz = rx - step * (sx + vx), ry - step * (sy + vy), rz - step * (sz + vz)
            _store3(r, node, rx, ry, rz)
            total = total + fma(rx, rx, fma(ry, ry, rz * rz))
        store(beta, iterations, total / load(squared, 0))
        store(squared, 0, total)
        for lane in range(WIDTH):
            if alpha[iterations, lane] == 0:
                beta[iterations, lane] = 0.0

    unscale = 1.0 / load(scale, 0)
    for row in range(3 * nodes):
        store(u, row, load(u, row) * unscale)
    return iterations
