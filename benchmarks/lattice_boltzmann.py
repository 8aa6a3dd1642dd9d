"""Times lbmpy on one periodic image, in the peers' own environment: lattice_boltzmann.py IMAGE.npy TAU...

Prints, for the relaxation time that needs the fewest steps to stay within 0.1 % of its own limit: the seconds of those
steps on one core, their number, the relaxation time and the limit of k along axis 0. Set-up and checks are not timed.
"""

import json
import sys
import warnings

from harness import best_time, pin

pin(1)

import numpy as np  # noqa: E402
import pystencils  # noqa: E402
from lbmpy import ForceModel, LBMConfig, LBStencil, Method, Stencil  # noqa: E402
from lbmpy.boundaries import NoSlip  # noqa: E402
from lbmpy.lbstep import LatticeBoltzmannStep  # noqa: E402

FORCE, ACCURACY, BETWEEN_CHECKS = 1e-6, 1e-3, 10


class Flow:
    """D3Q19 with two relaxation times and the magic parameter 3/16, in single precision and vectorised."""

    def __init__(self, pores, tau, streaming_stores=False):
        config = pystencils.CreateKernelConfig(target=pystencils.Target.auto_cpu(), default_dtype="float32")
        vectorise = config.cpu.vectorize
        vectorise.enable = vectorise.assume_inner_stride_one = True
        vectorise.assume_aligned = vectorise.use_nontemporal_stores = streaming_stores
        method = LBMConfig(
            stencil=LBStencil(Stencil.D3Q19),
            method=Method.TRT,
            relaxation_rate=1 / tau,
            continuous_equilibrium=False,
            force_model=ForceModel.SIMPLE,
            force=(FORCE, 0, 0),
        )
        self.pores, self.viscosity = pores, (tau - 0.5) / 3
        self.step = LatticeBoltzmannStep(pores.shape, periodicity=True, lbm_config=method, config=config)

        def is_solid(*centres):
            return ~pores[tuple(np.floor(x).astype(int) % n for x, n in zip(centres, pores.shape, strict=True))]

        self.step.boundary_handling.set_boundary(NoSlip(), mask_callback=is_solid)
        self.loop = self.step.get_time_loop()

    def k(self, steps):
        """After so many more steps."""
        self.loop.run(steps)
        velocity = self.step.data_handling.gather_array(self.step.velocity_data_name)[..., 0]
        return self.viscosity * velocity[self.pores].sum(dtype=float) / (FORCE * self.pores.size)


def march(flow):
    """Until the second half of the run has moved k by a fifth of the accuracy. Gives the steps needed, and the limit."""
    history = [flow.k(BETWEEN_CHECKS) for _ in range(10)]
    while np.ptp(history[len(history) * 2 // 3 :]) > ACCURACY / 10 * abs(history[-1]):
        history.append(flow.k(BETWEEN_CHECKS))
    outside = np.flatnonzero(np.abs(np.array(history) / history[-1] - 1) > ACCURACY)
    return int(outside[-1] + 2) * BETWEEN_CHECKS, history[-1]


def main(path, *taus):
    pores, runs = np.load(path), []
    for tau in map(float, taus):
        runs.append((*march(Flow(pores, tau)), tau))
        print(runs[-1], file=sys.stderr)
    steps, limit, tau = min(runs)
    each = [best_time(lambda flow=Flow(pores, tau, stores): flow.loop.run(50))[0] / 50 for stores in (False, True)]
    print(each, file=sys.stderr)
    print(json.dumps([steps * min(each), steps, tau, limit]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
