"""Each kernel against a plain loop on one core: streaming as much memory, or doing nothing but multiply and add."""

from harness import best_time, machine, pin, table

pin(1)

import numba  # noqa: E402
import numpy as np  # noqa: E402

from scalebridge.geometry.image import VoxelImage  # noqa: E402
from scalebridge.solvers.kernels.crew import ALONE  # noqa: E402
from scalebridge.solvers.kernels.lanes import WIDTH, aligned_zeros, fma, load, store  # noqa: E402
from scalebridge.solvers.lattice.mesh import build_lattice  # noqa: E402
from scalebridge.solvers.lattice.truss import Truss  # noqa: E402
from scalebridge.solvers.linear.choice import SolverChoice  # noqa: E402
from scalebridge.solvers.linear.multigrid import cycle, stencils  # noqa: E402
from scalebridge.solvers.voxel.diffusion.grid import Grid  # noqa: E402
from scalebridge.solvers.voxel.elasticity import sweeps as elastic  # noqa: E402
from scalebridge.solvers.voxel.elasticity.multigrid import MeshLevel  # noqa: E402
from scalebridge.solvers.voxel.elasticity.solid import _meshes  # noqa: E402
from scalebridge.solvers.voxel.stokes import sweeps as viscous  # noqa: E402
from scalebridge.solvers.voxel.stokes.faces import viscous_components  # noqa: E402


@numba.njit
def stream(a, b, c):
    for row in range(len(a)):
        store(a, row, fma(load(b, row), load(c, row), load(a, row)))


@numba.njit
def arithmetic(values, rounds):
    a, b, c, d, e = load(values, 0), load(values, 1), load(values, 2), load(values, 3), load(values, 4)
    f, g, h, i, j = load(values, 5), load(values, 6), load(values, 7), load(values, 8), load(values, 9)
    x = load(values, 10)
    for _ in range(rounds):
        a, b, c, d, e = fma(a, x, x), fma(b, x, x), fma(c, x, x), fma(d, x, x), fma(e, x, x)
        f, g, h, i, j = fma(f, x, x), fma(g, x, x), fma(h, x, x), fma(i, x, x), fma(j, x, x)
    store(values, 0, a + b + c + d + e + f + g + h + i + j)


def limit(size):
    """Bytes a second, read and written, with three arrays that together take `size` bytes."""
    arrays = [aligned_zeros(size // (3 * 4 * WIDTH)) for _ in range(3)]
    for array in arrays:
        array.fill(0.0)
    return 4 * arrays[0].nbytes / best_time(lambda: stream(*arrays), 20)[0]


def lattice_iteration():
    lattice = build_lattice(100, 58_749)
    truss = Truss(lattice, SolverChoice())
    rng = np.random.default_rng(0)
    moduli, residuals = rng.uniform(1, 7, (8, len(lattice.bars))), rng.standard_normal((8, 3 * lattice.free))
    seconds, iterations = [], []
    for reduction in (0.1, 1e-5):
        truss.solver.iterations = 0
        seconds.append(best_time(lambda: truss.corrections(moduli, residuals, reduction), 10)[0])  # noqa: B023
        iterations.append(truss.solver.iterations / 10)
    links, vector = (lattice.bars[:, 1] < lattice.free).sum(), lattice.free * 3 * 4 * WIDTH
    # Eleven reads and writes of a vector; and in each of two sweeps the factors, stiffnesses, links and directions.
    shared = vector + links * (32 + 8 + 12)
    return 11 * vector + 2 * shared, 4 * vector + shared + 20 * links, np.diff(seconds)[0] / np.diff(iterations)[0]


def voxel_sweep(edge):
    grid = Grid(VoxelImage.binary(np.ones((edge,) * 3)), (0.0, 1.0), "sealed")
    r, z = np.ones((2, grid.size), np.float32)
    stencil = stencils.Stencil.of(grid, grid.faces, grid.phase, grid.weights)
    cells = grid.strides[0] + 1, (edge + 1) * grid.strides[0]
    seconds = best_time(lambda: stencils.smooth(stencil, *cells, r, z, cycle.colours(cycle.RELAXATIONS)[0]), 10)[0]
    # Three faces and the mask at a byte each, r read, and z read and written.
    return 16 * grid.size, 12 * grid.size, seconds


def viscous_sweep(edge):
    grid = Grid(VoxelImage.binary(np.ones((edge,) * 3)), (0.0, 1.0), "sealed", whole_vectors=True)
    layout, drag, *_ = viscous_components(grid, grid.phase, "walled")[1]
    level = viscous.Level(
        layout, drag, *np.ones((2, len(drag)), np.float32), np.float32(1), (1, 1, 1), np.empty((0, 2, WIDTH))
    )
    tasks = np.array([(1, plane) for plane in range(edge)], np.int32)
    seconds = best_time(lambda: viscous.leg(level, level, False, tasks, np.array([0, edge]), 0, 1), 10)[0]
    # Of every other row the drag and r are read and z is written; all of z is read.
    return 10 * grid.size, 12 * grid.size, seconds


def element_products(edge):
    """Operations a second, and those of the plain loop."""
    labels, loads = np.zeros((edge,) * 3, np.uint8), np.full((edge,) * 3, 63, np.uint8)
    level = MeshLevel(_meshes(labels, loads, np.ones(3, bool), np.ones((1, 2)), (1.0,) * 3), 8, ALONE, 1)
    vectors, slabs, sums = level.vectors, np.array([[0, edge]]), np.zeros((edge, 8))
    vectors.direction.fill(1)
    product = level.mesh, level.lanes, vectors.direction, vectors.work, 1.0, sums, slabs, 0, 1
    seconds, plain = (
        best_time(lambda: elastic.multiply(*product), 10)[0],
        best_time(lambda: arithmetic(aligned_zeros(11), 10**6), 10)[0],
    )
    # For each of eight lanes: 24 scalings, twice 72 sums and differences, and 45 + 21 + 24 multiplications with a sum.
    return 8 * 348 * labels.size / seconds, 20 * WIDTH * 10**6 / plain


def main():
    print(machine())
    kernels = {
        "Lattice iteration": lattice_iteration(),
        **{f"Diffusion sweep, {edge}³": voxel_sweep(edge) for edge in (100, 256)},
        **{f"Viscous sweep, {edge}³": viscous_sweep(edge) for edge in (100, 256)},
    }
    rows = []
    for name, (traffic, size, seconds) in kernels.items():
        streaming = limit(int(size))
        rows.append(
            [name, size / 1e6, traffic / seconds / 1e9, streaming / 1e9, f"{traffic / seconds / streaming:.0%}"]
        )
    table(["Kernel", "Working set, MB", "GB/s", "Streaming loop, GB/s", "Share"], rows)
    ours, plain = element_products(100)
    table(
        ["Kernel", "Gflop/s", "Plain loop, Gflop/s", "Share"],
        [["Element products, 100³", ours / 1e9, plain / 1e9, f"{ours / plain:.0%}"]],
    )


if __name__ == "__main__":
    main()
