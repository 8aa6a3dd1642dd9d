"""For a user's simulator, which makes its own specimens: a number and a generator."""

from typing import NamedTuple

import numpy as np

from scalebridge.configs.base import Study
from scalebridge.ensemble.experiment import realisation_rng
from scalebridge.pipelines.microstructures.base import Microstructure


class Seed(NamedTuple):
    realisation: int
    rng: np.random.Generator


class Seeds(Microstructure):
    def __init__(self, study: Study) -> None:
        self._seed = study.seed

    def draw(self, case: int, realisation: int) -> Seed:
        return Seed(realisation, realisation_rng(self._seed, realisation))
