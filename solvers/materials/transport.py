"""The usual ways to state a porous layer's relative diffusivity k."""

from math import log
from typing import NamedTuple


class Layer(NamedTuple):
    porosity: float
    k: float

    @property
    def tortuosity(self) -> float:
        return self.porosity / self.k

    @property
    def bruggeman(self) -> float:
        """The power of the porosity that is k."""
        return log(self.k) / log(self.porosity)
