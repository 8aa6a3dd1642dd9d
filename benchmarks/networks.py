"""Images a second: the shipped network with its bounds, against the solver. Both give the whole periodic tensor."""

from harness import best_time, discs, machine, pin, table

pin(1)

import numpy as np  # noqa: E402

from scalebridge.geometry.image import VoxelImage  # noqa: E402
from scalebridge.pipelines.predict import Predictor  # noqa: E402
from scalebridge.solvers.voxel.diffusion.flow import Darcy  # noqa: E402


def row(predictor, edge, batch):
    images = discs(edge, batch)
    network, result = best_time(lambda: predictor.from_network(images))
    solver, _ = best_time(lambda: [Darcy("periodic").solve(VoxelImage.binary(each)) for each in images])
    return [f"{edge}²", batch, batch / network, float(np.median(result.gap)), round(batch / solver), network / solver]


def main():
    print(machine())
    predictor = Predictor(None, 0.01)
    rows = (row(predictor, *case) for case in ((64, 1), (64, 8), (64, 64), (256, 1), (256, 8), (1024, 1)))
    table(["Size", "Batch", "Network, images/s", "Median gap", "Solver, images/s", "Solver is faster by"], rows)


if __name__ == "__main__":
    main()
