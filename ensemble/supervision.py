"""Solving realisations that may crash or hang, and telling those that hang from those that are slow."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from scalebridge.ensemble.experiment import Experiment, Solve
from scalebridge.ensemble.isolation import CallFailed, Isolated
from scalebridge.ensemble.patience import Limit, hung, limit_for, patience_after

Outcome = Mapping[str, np.ndarray] | str
"""A realisation's outputs, or why it failed."""

_TRIAL_GROWTH = 30


class Supervisor:
    """Without a time limit, the slowest realisation that was solved sets the patience with the others.

    Until one has been solved there is nothing to compare with. One that takes long is then stopped and set aside, the
    next is given much longer, and the first is judged, or solved again, when the pace is known.
    """

    def __init__(self, experiment: Experiment) -> None:
        self._process = Isolated(partial(_checking, experiment), experiment.layout.time_limit)
        self._time_limit = experiment.layout.time_limit
        self._trial = patience_after(0)
        self._waited: dict[tuple[int, int], tuple[float, str]] = {}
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
        waited, cause = self._waited.get((case, number), (0, ""))
        if waited >= self.patience > 0:
            return hung(cause)
        try:
            results, seconds = self._process.call((case, [number]), self._limit())
        except CallFailed as error:
            return str(error)
        except TimeoutError as error:
            if self._time_limit:
                return f"no result within the time limit of {self._time_limit:g} s"
            if self.patience:
                return hung(str(error))
            self._waited[case, number] = self._trial, str(error)
            self._trial *= _TRIAL_GROWTH
            return None
        self.patience = max(self.patience, math.ceil(patience_after(seconds)))
        return results

    def _limit(self) -> Limit:
        if self._time_limit:
            return Limit(self._time_limit)
        return limit_for(self.patience) if self.patience else Limit(self._trial * _TRIAL_GROWTH, self._trial)


def _checking(experiment: Experiment) -> Solve:
    solve, layout = experiment.prepare(), experiment.layout
    return lambda case, numbers: layout.checked(solve(case, numbers), len(numbers))
