"""Whether a training runs on GPUs, and with how many workers."""

import logging
from dataclasses import dataclass

from scalebridge.ensemble.errors import RefusedError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Placement:
    workers: int
    on_gpus: bool
    """One for each worker."""


def place(workers: int | None, gpus: int, device: str, usable: int, can_grow: bool) -> Placement:
    """From the settings and the GPUs that torch can use now. Only GPUs asked for by `gpus` are waited for."""
    if device == "cpu":
        if gpus:
            raise RefusedError(f"device is cpu and gpus is {gpus}: leave one of them out")
        return Placement(workers or 1, False)
    if gpus:
        workers = workers or gpus
        if (needed := max(workers, gpus)) > usable and not can_grow:
            raise RefusedError(
                f"this asks for {needed} GPU{'s' * (needed > 1)}, one a worker, and torch can use {usable} here: "
                "ask for fewer, or leave out `gpus`"
            )
        return Placement(workers, True)
    workers = workers or usable or 1
    if 0 < usable < workers:
        logger.warning("%d workers train on CPUs, since torch can use only %d GPU(s), one a worker", workers, usable)
    return Placement(workers, workers <= usable)
