"""The user's simulator as the fine scale."""

from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from scalebridge.configs.base import StudyError
from scalebridge.configs.custom import COMMAND_SECONDS, OwnFineStudy, OwnStudy
from scalebridge.ensemble.errors import RunError
from scalebridge.ensemble.experiment import Output
from scalebridge.ensemble.isolation import Isolated
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.microstructures.seeds import Seed
from scalebridge.pipelines.physics.base import Physics, Solve, Values, one_by_one
from scalebridge.pipelines.simulators.command import Command
from scalebridge.pipelines.simulators.factory import factory_of, from_factory, is_callers_own
from scalebridge.readers.returned import read_returned

Simulate = Callable[[int, np.random.Generator], Any]
_SECOND_INTERPRETER_BYTES = 100 * 2**20


class UsersPhysics(Physics):
    chunk = 4
    singly = True

    def __init__(self, study: OwnFineStudy | OwnStudy, microstructure: Microstructure) -> None:
        self._simulator, self._names = study.fine, list(study.measured)
        units = ", ".join(dict.fromkeys(study.measured.values()))
        self.outputs = {"value": Output({"measurement": len(self._names)}, units, "what the simulator returned")}
        self.coordinates = {"measurement": self._names}
        self.time_limit = study.fine.timeout or study.hang_after or (COMMAND_SECONDS if study.fine.command else 0)
        if study.fine.factory:
            self.isolated = study.workers != 0 or bool(study.fine.timeout) or not is_callers_own(study.fine)
            self.worker_bytes = _SECOND_INTERPRETER_BYTES

    def prepare(self) -> Solve:
        simulate = self._set_up()(self._simulator.options)
        return one_by_one(lambda seed: self._measured(simulate, seed))

    def prepare_varied(self, make: Callable[[Any], Physics]) -> Solve:
        with_options = self._set_up()
        return one_by_one(lambda each: self._measured(with_options(each.study.fine.options), each.specimen))

    def _set_up(self) -> Callable[[Mapping[str, Any]], Simulate]:
        """From options to the function of one simulation."""
        if self._simulator.factory:
            return factory_of(self._simulator)
        command = Command(self._simulator, self._names, ("realisation", "seed"), self.time_limit)
        return lambda options: (
            lambda number, rng: command({**options, "realisation": number, "seed": int(rng.integers(1, 2**31))})
        )

    def _measured(self, simulate: Simulate, seed: Seed) -> Values:
        return {"value": np.array(read_returned(simulate(*seed), self._names))}

    def check(self) -> None:
        if not self.isolated:
            self.prepare()
            return
        if (self._simulator.factory or "").startswith("__main__:"):
            raise StudyError(
                f"{self._simulator.factory} exists in this process only: move it to a module beside the study, "
                "or set `workers` to 0 and no `fine.timeout`"
            )
        with closing(Isolated(partial(from_factory, self._simulator), self.time_limit)) as process:
            try:
                process.start()
            except RunError as error:
                raise StudyError(f"cannot use {self._simulator.factory}: {error}") from error
