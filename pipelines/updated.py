"""The result for one group of specimens that have updated a simulated posterior."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from scalebridge.pipelines.case import Outcome, each_as_dict
from scalebridge.pipelines.measurable import Measurable
from scalebridge.surrogates.arrays import Array
from scalebridge.surrogates.distribution import Distribution
from scalebridge.surrogates.population import Population
from scalebridge.surrogates.updating import Agreement, Draws, Simulated

_KEPT = (np.arange(400) + 0.5) / 400


@dataclass(frozen=True)
class Meeting:
    """Simulation and specimens, for one quantity."""

    simulated: float
    """The mean."""
    data: Array
    prior: Population
    """What was expected of the real population, with the model's bias allowed for."""
    result: Population
    bias: tuple[float, ...]
    """Of the model: the real mean less the simulated one, over that; and the ends of its 90 % interval."""
    agreement: Agreement
    curves: dict[str, Array]
    """Evenly spaced quantiles of a further specimen, for the `prior` and the `result`."""

    @classmethod
    def of(
        cls,
        quantity: Measurable,
        simulated: Simulated,
        data: np.ndarray,
        before: Draws,
        after: Draws,
        agreement: Agreement,
    ) -> Self:
        shown = quantity.shown
        mean, (prior, result) = (
            float(shown(np.array(simulated.mean))),
            (each.population(quantity.unit, shown) for each in (before, after)),
        )
        bias = tuple(each / mean - 1 for each in (result.mean, *result.mean_interval))
        curves = {"prior": shown(before.quantiles(_KEPT)), "result": shown(after.quantiles(_KEPT))}
        return cls(mean, shown(data), prior, result, bias, agreement, curves)

    @property
    def conflict(self) -> bool:
        return self.agreement.means_conflict or self.agreement.scatters_conflict

    def conflicts(self, name: str, bias: float) -> Iterator[str]:
        if self.agreement.means_conflict:
            gap = self.data.mean() / self.simulated - 1
            yield (
                f"Simulation and specimens conflict: their {name} differs by {gap:+.0%} from the simulated one, "
                f"which a bias of {100 * bias:g}% makes unlikely (p = {self.agreement.of_mean:.1g}). "
                "Check the units, the study's inputs and the test, or raise --bias."
            )
        if self.agreement.scatters_conflict:
            word = "more" if self.data.std(ddof=1) > self.prior.std else "less"
            yield (
                f"Simulation and specimens conflict: their {name} scatters far {word} than simulated. "
                "Check the study's uncertain inputs and --noise, and separate mixes with --by."
            )

    def summary(self) -> dict[str, Any]:
        data = {"n": len(self.data), "mean": float(self.data.mean())}
        return {
            "simulated": self.simulated,
            "prior": asdict(self.prior),
            "data": data | {"std": float(self.data.std(ddof=1)) if len(self.data) > 1 else None},
            "bias": self.bias[0],
            "bias_interval": self.bias[1:],
            "conflict": self.conflict,
            "p": {"mean": self.agreement.of_mean, "scatter": self.agreement.of_scatter},
        }


@dataclass(frozen=True, kw_only=True, repr=False)
class UpdatedGroup(Outcome):
    """Its posterior is of a further specimen: scatter and uncertainty together."""

    meetings: dict[str, Meeting]
    scatter: Distribution
    """Of the most typical population, which the means and standard deviations are of."""

    def for_means(self) -> Distribution:
        return self.scatter

    @property
    def population(self) -> dict[str, Population]:
        return {name: each.result for name, each in self.meetings.items()}

    @property
    def conflict(self) -> bool:
        return any(each.conflict for each in self.meetings.values())

    def summary(self) -> dict[str, Any]:
        posterior = each_as_dict(self.statistics | self.implied)
        posterior |= {name: posterior.get(name, {}) | asdict(each) for name, each in self.population.items()}
        return {
            "group": self.label,
            "n": self.realisations,
            "posterior": posterior,
            "units": self.units | {name: each.unit for name, each in self.population.items()},
            "update": {name: each.summary() for name, each in self.meetings.items()},
            "conflict": self.conflict,
            "notes": list(self.notes),
        }
