"""Each kernel's memory traffic against what a plain streaming loop gets from the same amount of memory, on one core."""

from harness import best_time, machine, pin, table

pin(1)

import numba  # noqa: E402
import numpy as np  # noqa: E402

from scalebridge.geometry.image import VoxelImage  # noqa: E402
from scalebridge.solvers.kernels.lanes import WIDTH, aligned_zeros, fma, load, store  # noqa: E402
from scalebridge.solvers.lattice.mesh import build_lattice  # noqa: E402
from scalebridge.solvers.lattice.truss import Truss  # noqa: E402
from scalebridge.solvers.linear.choice import SolverChoice  # noqa: E402
from scalebridge.solvers.linear.multigrid import cycle, stencils  # noqa: E402
from scalebridge.solvers.voxel.diffusion.grid import Grid  # noqa: E402


@numba.njit
def stream(a, b, c):
    for row in range(len(a)):
        store(a, row, fma(load(b, row), load(c, row), load(a, row)))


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


def main():
    print(machine())
    kernels = {
        "Lattice iteration": lattice_iteration(),
        **{f"Voxel sweep, {edge}³": voxel_sweep(edge) for edge in (100, 256)},
    }
    rows = []
    for name, (traffic, size, seconds) in kernels.items():
        streaming = limit(int(size))
        rows.append(
            [name, size / 1e6, traffic / seconds / 1e9, streaming / 1e9, f"{traffic / seconds / streaming:.0%}"]
        )
    table(["Kernel", "Working set, MB", "GB/s", "Streaming loop, GB/s", "Share"], rows)


if __name__ == "__main__":
    main()
