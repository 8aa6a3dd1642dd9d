"""Times lbmpy on one periodic image, in the peers' own environment: lattice_boltzmann.py IMAGE.npy TAU...

Prints the fewest steps after which it stays within 0.1 % of its own limit, the relaxation time for that, and the limit
of k along axis 0. Then, for each line that it reads, the seconds of a step on one core, without set-up and checks.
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

FORCE, ACCURACY, BETWEEN_CHECKS = 1e-6, 1e-3, 20
# It then has no limit yet, and needs more than the steps that are printed.
GIVEN_UP = 2000


class Flow:
    """D3Q19 with two relaxation times and the magic parameter 3/16, in single precision and vectorised."""

    def __init__(self, pores, tau, streaming_stores=True):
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
        # The stored populations have just had this step's force, which the velocity must not count.
        return self.viscosity * (velocity[self.pores].astype(float) / FORCE - 1).sum() / self.pores.size


def march(flow, most_steps):
    """Until the last third of the run has moved k by a tenth of the accuracy. Gives the steps needed, and the limit."""
    history = [flow.k(BETWEEN_CHECKS) for _ in range(5)]
    while np.ptp(recent := history[len(history) * 2 // 3 :]) > ACCURACY / 10 * abs(history[-1]):
        if len(history) * 2 // 3 * BETWEEN_CHECKS > most_steps and np.ptp(recent) > 2 * ACCURACY * abs(history[-1]):
            return np.inf, np.nan
        if len(history) * BETWEEN_CHECKS >= GIVEN_UP:
            return last_outside(history), np.nan
        history.append(flow.k(BETWEEN_CHECKS))
    return last_outside(history), history[-1]


def last_outside(history):
    return int(np.flatnonzero(np.abs(np.array(history) / history[-1] - 1) > ACCURACY)[-1] + 2) * BETWEEN_CHECKS


def main(path, *taus):
    pores, best = np.load(path), (np.inf,)
    for tau in map(float, taus):
        steps, limit = march(Flow(pores, tau), best[0])
        print(f"τ = {tau}: {steps} steps, k = {limit:.5g}", file=sys.stderr)
        best = min(best, (steps, tau, limit))
    loops = [Flow(pores, best[1], streaming_stores).loop for streaming_stores in (False, True)]
    print(json.dumps(best), flush=True)
    for _ in sys.stdin:
        print(min(best_time(lambda loop=loop: loop.run(30), 1)[0] for loop in loops) / 30, flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
