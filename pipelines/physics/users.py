"""The user's simulator as the fine scale."""

import numpy as np

from scalebridge.configs.custom import OwnFineStudy, OwnStudy
from scalebridge.ensemble.experiment import Output
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.microstructures.seeds import Seed
from scalebridge.pipelines.physics.base import Physics, Solve, Values, one_by_one
from scalebridge.pipelines.simulators import Command, from_factory, in_order


class UsersPhysics(Physics):
    chunk = 4

    def __init__(self, study: OwnFineStudy | OwnStudy, microstructure: Microstructure) -> None:
        self._simulator, self._names = study.fine, list(study.measured)
        units = ", ".join(dict.fromkeys(study.measured.values()))
        self.outputs = {"value": Output({"measurement": len(self._names)}, units, "what the simulator returned")}
        self.coordinates = {"measurement": self._names}
        self.time_limit = study.fine.timeout if study.fine.command else 0

    def prepare(self) -> Solve:
        if self._simulator.factory:
            simulate = from_factory(self._simulator)
        else:
            command = Command(self._simulator, self._names, ("realisation", "seed"))

            def simulate(realisation: int, rng: np.random.Generator) -> list[float]:
                return command({"realisation": realisation, "seed": int(rng.integers(1, 2**31))})

        def measure(seed: Seed) -> Values:
            return {"value": np.array(in_order(simulate(*seed), self._names))}

        return one_by_one(measure)

    def check(self) -> None:
        self.prepare()
