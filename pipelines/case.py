"""The result for one ensemble, or for one group of specimens."""

from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from scalebridge.pipelines.findings import Fact
from scalebridge.solvers.materials.elasticity import engineering_constants
from scalebridge.surrogates.arrays import Array
from scalebridge.surrogates.budget import Budget
from scalebridge.surrogates.chaos.from_samples import SampleFit
from scalebridge.surrogates.distribution import Distribution, Statistics
from scalebridge.surrogates.filter.assimilate import FilterRecord
from scalebridge.surrogates.knowledge import Comparison, Knowledge
from scalebridge.surrogates.outliers import Outlier
from scalebridge.surrogates.population import Population
from scalebridge.surrogates.quantities import Quantities
from scalebridge.surrogates.sensitivity import Sobol
from scalebridge.surrogates.shapes.choice import ShapeRecord
from scalebridge.surrogates.shapes.verdict import Check

if TYPE_CHECKING:
    import pandas as pd

Label = int | float | str | None


@dataclass(frozen=True)
class Irregular:
    """The realisations that failed or stand apart."""

    failed: int
    failures: dict[int, str]
    """The first few messages; the store has them all."""
    outliers: list[Outlier]


@dataclass(frozen=True)
class Measurements:
    """On the fine scale, and as the calibrated coarse model predicts them."""

    quantities: Quantities
    fine: Array
    coarse: Array
    comparisons: list[Comparison]


@dataclass(frozen=True)
class Diagnostics:
    """How the posterior came about, and how well it is known."""

    prior_statistics: dict[str, Statistics]
    knowledge: dict[str, Knowledge]
    sampling_error: float | None
    """The largest relative standard error of a posterior mean."""
    filter: FilterRecord
    shape: ShapeRecord
    expansion: SampleFit | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Outcome:
    """A posterior, and what it is of."""

    label: Label
    realisations: int
    facts: dict[str, Fact]
    notes: tuple[str, ...]
    posterior: Distribution
    statistics: dict[str, Statistics]
    implied: dict[str, Statistics] = field(default_factory=dict)
    """E and ν, of a solid whose parameters are K and G."""
    draws_implied: bool = False
    swept: dict[str, Any] = field(default_factory=dict)
    """Its values of the keys of a sweep."""

    def __repr__(self) -> str:
        values = (f"{name} = {each.mean:.5g} ± {each.std:.3g}" for name, each in self.statistics.items())
        return f"Case({self.label!r}, n = {self.realisations}: {', '.join(values)})"

    @property
    def units(self) -> dict[str, str]:
        quantities = self.posterior.quantities
        own = dict(zip(quantities.names, quantities.units, strict=True))
        return own | {name: own["K"] if name == "E" else "" for name in self.implied}

    def sample(self, count: int, seed: int | None = None) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.draws(count, seed))

    def draws(self, count: int, seed: int | None) -> dict[str, np.ndarray]:
        columns = dict(zip(self.posterior.quantities.names, self.posterior.random_draws(count, seed).T, strict=True))
        if self.draws_implied:
            columns |= engineering_constants(columns["K"], columns["G"], self.statistics["G"].mean)
        return columns

    def for_means(self) -> Distribution:
        return self.posterior

    def noted(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))


@dataclass(frozen=True, kw_only=True, repr=False)
class Case(Outcome):
    prior: Distribution
    correlation: Array
    check: Check | None
    irregular: Irregular
    measurements: Measurements
    diagnostics: Diagnostics
    budget: Budget | None = None
    """Of a study's means."""
    sensitivity: dict[str, dict[str, Sobol]] = field(default_factory=dict)
    """For each output, of each uncertain key and of the microstructure."""

    @property
    def more_to_halve_error(self) -> int:
        return 3 * self.realisations

    def summary(self) -> dict[str, Any]:
        diagnostics = self.diagnostics
        return {
            "realisations": self.realisations,
            **asdict(self.irregular),
            **self.facts,
            **(self.swept and {**self.swept, "sweep": self.swept}),
            **(
                self.sensitivity
                and {"sensitivity": {name: each_as_dict(each) for name, each in self.sensitivity.items()}}
            ),
            "posterior": each_as_dict(self.statistics | self.implied),
            "correlation": float(self.correlation[0, 1]) if len(self.correlation) > 1 else None,
            "correlation_matrix": self.correlation.tolist(),
            "prior": each_as_dict(diagnostics.prior_statistics),
            "units": self.units,
            "check": self.check and _check_summary(self.check),
            "knowledge": each_as_dict(diagnostics.knowledge),
            "error_budget": self.budget and self.budget.summary(),
            "sampling_error": diagnostics.sampling_error,
            "more_to_halve_error": self.more_to_halve_error,
            "comparisons": [asdict(each) for each in self.measurements.comparisons],
            "filter": asdict(diagnostics.filter),
            "distribution": diagnostics.shape.name,
            "rejected_distributions": diagnostics.shape.rejected,
            "map_order": diagnostics.expansion and diagnostics.expansion.map_order,
            "expansion_order": diagnostics.expansion and diagnostics.expansion.expansion_order,
            "notes": list(self.notes),
        }


@dataclass(frozen=True, kw_only=True, repr=False)
class Group(Case):
    """Specimens from a table, with what they say about their population."""

    population: dict[str, Population]

    def summary(self) -> dict[str, Any]:
        summary = super().summary()
        for name, each in self.population.items():
            summary["posterior"][name] = summary["posterior"].get(name, {}) | asdict(each)
        return {"group": self.label, "n": self.realisations} | summary


def implied_statistics(draws: np.ndarray) -> dict[str, Statistics]:
    """By the first two parameters, K and G. ν is of the draws that have any stiffness."""
    constants = engineering_constants(draws[:, 0], draws[:, 1], draws[:, 1].mean())
    return {name: Statistics.of(each[np.isfinite(each)]) for name, each in constants.items() if np.isfinite(each).any()}


def each_as_dict(records: dict[str, Any]) -> dict[str, Any]:
    return {name: asdict(each) for name, each in records.items()}


def _check_summary(check: Check) -> dict[str, Any]:
    moments = {"mean_error": "mean", "std_error": "spread", "correlation_error": "correlation"}
    errors = {key: check.seen[name].value if name in check.seen else None for key, name in moments.items()}
    return {"verdict": check.verdict} | asdict(check) | errors
