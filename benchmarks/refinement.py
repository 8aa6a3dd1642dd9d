"""What the grid adds to the default concrete mix: the same packings at several sizes, cut and labelled."""

import numpy as np
from harness import table

from scalebridge.pipelines.kinds import compose, load_study
from scalebridge.solvers.materials.isotropic import Isotropic
from scalebridge.solvers.voxel.elasticity.solid import Solid

SIZES, PACKINGS = (96, 64, 48, 24, 16), 12
SOLID = Solid([Isotropic.of(25_000, 0.2), Isotropic.of(60_000, 0.25), Isotropic()], "periodic", 1e-5)


def moduli(size, air=0.0):
    """(2, packings) E with cut voxels and with labels."""
    mix = compose(load_study("concrete-mix", {"size": size, "voids.fraction": air})).microstructure
    cubes = [mix.draw(0, number) for number in range(PACKINGS)]
    return np.array([[SOLID.solve_cut(cube.coverage()).E, SOLID.solve(cube.voxels()).E] for cube in cubes]).T


if __name__ == "__main__":
    found = {size: moduli(size) for size in SIZES}
    rows = [
        [
            size,
            *(f"{each.mean():.0f} ± {each.std(ddof=1):.1f}" for each in both),
            np.std(both[0] - found[96][0], ddof=1),
            f"{moduli(size, 0.02)[0].mean():.0f}",
        ]
        for size, both in found.items()
    ]
    table(["Size", "E with cut voxels", "E with labels", "Scatter of the difference from 96", "E with 2 % air"], rows)
