"""A study's uncertain inputs: what each realisation draws for them."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from scalebridge.configs.base import Study, StudyError
from scalebridge.configs.varying import mean_of, range_of, with_values
from scalebridge.ensemble.experiment import Output, realisation_rng
from scalebridge.surrogates.priors import Marginal
from scalebridge.surrogates.quantities import Bounds
from scalebridge.surrogates.sensitivity import Inputs

STORED_AS = "input"
# These only save time: for any other key, both microstructure and physics are made again.
_OF_THE_SPECIMEN = (
    "fraction",
    "grading.",
    "voids.",
    "obstacles.",
    "fibres.",
    "porosity",
    "rotation",
    "image.below",
    "image.above",
)
_OF_THE_PHYSICS = ("material.", "bar_modulus.", "plasticity.", "image.phases.", "fine.")
# Specimens draw from streams below this.
_FIRST_STREAM = 2**32
_FAR_GERM, _STRATA = 3.0, 32


def may_shape_specimens(key: str) -> bool:
    return not key.startswith(_OF_THE_PHYSICS)


def may_change_physics(key: str) -> bool:
    return not key.startswith(_OF_THE_SPECIMEN)


@dataclass(frozen=True)
class _Input:
    key: str
    spread: Marginal | tuple[float, float]
    """Or the ends of a uniform one."""
    whole: bool

    @classmethod
    def of(cls, study: Study, key: str) -> Self:
        scatter, (lower, upper, whole), mean = study.uncertain[key], range_of(study, key), mean_of(study, key)
        whole = whole or bool(scatter.whole)
        for end in (scatter.low, scatter.high):
            if end is not None and (scatter.std is None or end not in (lower, upper)):
                with_values(study, {key: end})
        if scatter.std is None:
            return cls(key, (scatter.low or 0, scatter.high or 0), whole)
        bounds = Bounds(lower if scatter.low is None else scatter.low, upper if scatter.high is None else scatter.high)
        low, high = bounds.ends
        if not low < mean < high:
            raise StudyError(f"{key} lies between {low:g} and {high:g}, so it cannot scatter about {mean:g}")
        marginal = Marginal.with_moments(bounds, mean, scatter.std)
        if not np.isclose(marginal.moments()[1], scatter.std, rtol=0.01):
            raise StudyError(
                f"{key} lies between {low:g} and {high:g}, which leaves no room for a std of {scatter.std:g}"
            )
        return cls(key, marginal, whole)

    def at(self, germ: float) -> float:
        if isinstance(spread := self.spread, Marginal):
            value = float(spread.bounds.physical(np.array(spread.centre + spread.width * germ)))
            return round(value) if self.whole else value
        value = spread[0] + (spread[1] - spread[0] + self.whole) * float(ndtr(germ))
        return int(min(value, spread[1])) if self.whole else value

    def ends(self) -> tuple[float, float]:
        far = _FAR_GERM if isinstance(self.spread, Marginal) else np.inf
        return self.at(-far), self.at(far)


class Uncertain:
    """A key's germ depends on the seed, the realisation and its name alone, so all cases and sweeps share it."""

    def __init__(self, study: Study) -> None:
        self._seed, self._inputs = study.seed, [_Input.of(study, key) for key in study.uncertain]
        self.keys = list(study.uncertain)

    @property
    def outputs(self) -> dict[str, Output]:
        drawn = Output({"key": len(self.keys)}, "", "what was drawn for each uncertain key", is_note=True)
        return {STORED_AS: drawn} if self.keys else {}

    def values(self, realisation: int) -> dict[str, float]:
        return {each.key: each.at(self._germ(each.key, realisation)) for each in self._inputs}

    def inputs(self, realisations: Sequence[int]) -> Inputs:
        germs = np.array([[self._germ(key, number) for key in self.keys] for number in realisations])
        return Inputs(self.keys, [not isinstance(each.spread, Marginal) for each in self._inputs], germs)

    def extremes(self) -> Iterator[dict[str, float]]:
        """Each key at either end of what is likely to be drawn."""
        return ({each.key: end} for each in self._inputs for end in each.ends())

    def _germ(self, key: str, realisation: int) -> float:
        return float(_germs(self._seed, key, realisation // _STRATA)[realisation % _STRATA])


@lru_cache(maxsize=64)
def _germs(seed: int, key: str, block: int) -> np.ndarray:
    """A Latin hypercube for each block of realisations, so that even a few have nearly the right mean and spread."""
    rng = realisation_rng(seed, block, _FIRST_STREAM + zlib.crc32(key.encode()))
    return ndtri((rng.permutation(_STRATA) + rng.uniform(1e-12, 1, _STRATA)) / _STRATA)
