"""When k is known well enough."""

from collections.abc import Iterable
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from scalebridge.solvers.errors import NotConvergedError

_MOST_STEPS = 300
_ROUNDING = 3e-7
_SAFETY_ON_PRESSURE, _SAFETY_ON_VELOCITY = 1.25, 2.0
_SLOWEST = 0.95
_SETTLED = 0.1


class Progress(NamedTuple):
    dissipation: float
    """In its stationary form, which a wrong velocity lowers and a wrong pressure raises, by their errors' squares."""
    gain: float
    """By how much the last cycle on the velocity raised it."""
    norm: float
    """Of the cells' net inflow, squared and preconditioned: about how much the pressure's error raises it."""
    tortuosity: float


class Estimate(NamedTuple):
    dissipation: float
    error: float
    """Relative."""
    tortuosity: float
    steps: int


def estimate(history: list[Progress]) -> Estimate:
    """The more slowly the norm falls, the more the preconditioner misses, and the further the error exceeds it."""
    dissipation, gain, norm, tortuosity = history[-1]
    rates = [later.norm / earlier.norm for earlier, later in pairwise(history[-3:]) if earlier.norm > 0]
    rate = min(max([0.0, *rates]), _SLOWEST)
    value, doubt = dissipation - norm, _SAFETY_ON_PRESSURE * abs(norm) / (1 - rate) + _SAFETY_ON_VELOCITY * gain
    return Estimate(value, doubt / (value - doubt) + _ROUNDING if doubt < value else np.inf, tortuosity, len(history))


def converge(steps: Iterable[Progress], tolerance: float) -> Estimate:
    history = []
    for progress in islice(steps, _MOST_STEPS):
        history.append(progress)
        found, moved = estimate(history), abs(progress.tortuosity - history[-2:][0].tortuosity)
        # Eddies in a wide pore between narrow throats cost k next to nothing, but count in the mean speed.
        if found.error <= tolerance and moved <= _SETTLED * np.sqrt(tolerance) * found.tortuosity < np.inf:
            return found
    raise NotConvergedError(
        f"the flow reached a relative error of {found.error:.1e} in k, not {tolerance:.1e}: "
        "raise the tolerance, and ask for no fields, which tighten it"
    )
