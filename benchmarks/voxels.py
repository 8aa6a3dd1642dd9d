"""The voxel solver against its peers: equal cores, one axis, from a boolean array to k."""

from harness import best_time, machine, pin, table

CORES = 2
pin(CORES)

import json  # noqa: E402
import subprocess  # noqa: E402
import tempfile  # noqa: E402
import tracemalloc  # noqa: E402
from pathlib import Path  # noqa: E402

import numpy as np  # noqa: E402
import tifffile  # noqa: E402
from matrices import brownian_k, brownian_system  # noqa: E402
from scipy.sparse.linalg import splu  # noqa: E402

import scalebridge  # noqa: E402
from scalebridge.geometry.image import VoxelImage  # noqa: E402
from scalebridge.geometry.shapes import Obstacles  # noqa: E402
from scalebridge.solvers.linear.choice import SolverChoice  # noqa: E402
from scalebridge.solvers.porous import brownian  # noqa: E402
from scalebridge.solvers.voxel.diffusion.flow import Darcy  # noqa: E402

HERE = Path(__file__).resolve().parent
ELECTRODE = HERE.parent.parent / "shared/data/electrode.tiff"


def peer(name, pores):
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/image.npy", pores)
        command = [HERE.parent / ".peers/bin/python", HERE / "peer.py", name, f"{folder}/image.npy", str(CORES)]
        return json.loads(subprocess.run(command, capture_output=True, check=True, text=True).stdout)


def ours(pores, boundary="sealed", repeats=5):
    """Seconds, relative error, and the converged k."""

    def solve(**options):
        return scalebridge.permeability(
            pores, boundary=boundary, axes=[0], threads=CORES, resolution="off", **options
        ).k[0, 0]

    exact = solve(tolerance=1e-10)
    seconds, k = best_time(solve, repeats)
    return seconds, abs(k / exact - 1), exact


def discs(edge, seed):
    return Obstacles.random(np.random.default_rng(seed), 9, (0.06, 0.14), (1, 1)).pores((edge, edge))


def fibre_mat(rng, edge, radius, porosity):
    """A cube of `edge` voxels with straight fibres of `radius` voxels, lying nearly flat across axis 0."""
    pores = np.ones((edge,) * 3, bool)
    grid = np.ogrid[:edge, :edge, :edge]
    while pores.mean() > porosity:
        turn, tilt = rng.uniform(0, np.pi), rng.normal(0, 0.1)
        direction = np.sin(tilt), np.cos(tilt) * np.cos(turn), np.cos(tilt) * np.sin(turn)
        offsets = [axis - through for axis, through in zip(grid, rng.uniform(0, edge, 3), strict=True)]
        along = sum(offset * component for offset, component in zip(offsets, direction, strict=True))
        pores &= sum(offset**2 for offset in offsets) - along**2 > radius**2
    return pores


def volumes(images):
    rows = []
    for name, pores in images.items():
        seconds, error, exact = ours(pores)
        row = [name, seconds, error]
        for peer_seconds, k, own_limit in (peer("taufactor", pores), peer("porespy", pores)):
            row += [peer_seconds, abs(k / (own_limit or exact) - 1)]
        rows.append([*row, min(row[3], row[5]) / seconds])
    table(["100³", "Ours, s", "Error", "TauFactor, s", "Error", "PoreSpy, s", "Error", "Faster peer over ours"], rows)
    print(f"\nGeometric mean: {np.exp(np.mean(np.log([row[-1] for row in rows]))):.3g}")


def planes():
    pores = discs(1000, 0)
    seconds, error, exact = ours(pores, "brownian")
    peer_seconds, k, _ = peer("pyamg", pores)
    matrix, state = brownian.transition_matrix(pores.T.copy()), np.ones(pores.size)
    forward = 100_000 * best_time(lambda: matrix @ state, 30)[0]
    rows = [
        ["1000², ours", seconds, error, 1.0],
        [
            "1000², PyAMG Ruge–Stüben CG at its loosest tolerance",
            peer_seconds,
            abs(k / exact - 1),
            peer_seconds / seconds,
        ],
        ["1000², 100,000 products with the transition matrix (one timed)", forward, "unconverged", forward / seconds],
    ]

    cells, solver = [discs(64, seed) for seed in range(200)], Darcy("brownian", SolverChoice())
    seconds, k = best_time(lambda: [solver.solve(VoxelImage.binary(each), [0]).k[0, 0] for each in cells], 5)
    rows.append(["64², ours as in an ensemble", seconds / len(cells), None, 1.0])
    symmetric = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
    for name, options in (("default options", {}), ("symmetric mode", symmetric)):

        def factorise(options=options):
            systems = map(brownian_system, cells)
            return [brownian_k(each, splu(each.matrix.T, **options).solve(each.right_side)) for each in systems]

        peer_seconds, exact = best_time(factorise)
        rows.append([f"64², `splu`, {name}", peer_seconds / len(cells), "exact", peer_seconds / seconds])
    rows[3][2] = float(np.max(np.abs(np.subtract(k, exact)) / np.maximum(exact, 1e-3)))
    table(["Case", "Seconds", "Error", "Time over ours"], rows)


def growth(images):
    rows = []
    for name, pores in images.items():
        seconds = ours(pores, repeats=3)[0]
        peaks = []
        for boundary in ("sealed", "periodic"):
            scalebridge.permeability(np.ones((4, 4, 4)), boundary=boundary)
            tracemalloc.start()
            scalebridge.permeability(pores, boundary=boundary, threads=CORES, resolution="off")
            peaks.append(tracemalloc.get_traced_memory()[1] / pores.size)
            tracemalloc.stop()
        rows.append([name, 1e9 * seconds / pores.size, *peaks])
    table(["Image", "ns a voxel", "Peak bytes a voxel, sealed", "The same, periodic"], rows)


def main():
    print(machine())
    images = {"fibre mat, 80 % pore": fibre_mat(np.random.default_rng(0), 100, 3.5, 0.8)}
    sizes = dict(images)
    if ELECTRODE.exists():
        whole = tifffile.imread(ELECTRODE)
        images |= {f"electrode, label {label}": whole[78:178, 78:178, 78:178] == label for label in (0, 85, 170)}
        sizes |= {"electrode 100³": images["electrode, label 0"], "electrode 256³": whole == 0}
    else:
        print(f"Skipping the electrode: {ELECTRODE} is absent.")
    volumes(images)
    planes()
    growth(sizes)


if __name__ == "__main__":
    main()
