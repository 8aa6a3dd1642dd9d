"""Solving realisations that may crash or hang, and telling those that hang from those that are slow."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from scalebridge.ensemble.experiment import Experiment, Solve
from scalebridge.ensemble.isolation import CallFailed, Isolated

Outcome = Mapping[str, np.ndarray] | str
"""A realisation's outputs, or why it failed."""

SHORTEST_PATIENCE_SECONDS = 120.0
_PATIENCE_FACTOR = 20
_TRIAL_GROWTH = 30
_REMEDY = "If it is only slow, set a longer `hang_after` and add --retry-failed"


class Supervisor:
    """Without a time limit, a realisation has hung when it takes many times as long as the slowest that was solved.

    Until one has been solved there is nothing to compare with. One that takes long is then stopped and set aside, the
    next is given much longer, and the first is judged, or solved again, when the pace is known.
    """

    def __init__(self, experiment: Experiment) -> None:
        self._process = Isolated(partial(_checking, experiment))
        self._time_limit = experiment.layout.time_limit
        self._trial = SHORTEST_PATIENCE_SECONDS
        self._waited: dict[tuple[int, int], float] = {}
        self.patience = 0.0

    def start(self) -> None:
        self._process.start()

    def close(self) -> None:
        self._process.close()

    def solve(self, case: int, numbers: Sequence[int], patience: float) -> dict[int, Outcome] | None:
        """None if some were set aside, and cannot be judged yet. `patience` is what others have learned."""
        self.patience = max(self.patience, patience)
        first_round = {number: self._one(case, number) for number in numbers}
        outcomes = {}
        for number, outcome in first_round.items():
            if (judged := outcome or (self._one(case, number) if self.patience else None)) is None:
                return None
            outcomes[number] = judged
        return outcomes

    def _one(self, case: int, number: int) -> Outcome | None:
        limit = self._time_limit or self.patience or self._trial
        try:
            if self._waited.get((case, number), 0) >= limit:
                raise TimeoutError
            results, seconds = self._process.call((case, [number]), limit)
        except CallFailed as error:
            return str(error)
        except TimeoutError:
            if self._time_limit:
                return f"no result within the time limit of {limit:g} s"
            if self.patience:
                return f"it hung: no result in {limit:.0f} s, far longer than the others took. {_REMEDY}"
            self._waited[case, number], self._trial = limit, limit * _TRIAL_GROWTH
            return None
        self.patience = max(self.patience or SHORTEST_PATIENCE_SECONDS, math.ceil(_PATIENCE_FACTOR * seconds))
        return results


def _checking(experiment: Experiment) -> Solve:
    solve, layout = experiment.prepare(), experiment.layout
    return lambda case, numbers: layout.checked(solve(case, numbers), len(numbers))
