"""What an up-scaling run finds, and the file that it is kept in."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.runner import RunRecord
from scalebridge.surrogates.arrays import Array
from scalebridge.surrogates.chaos.from_samples import SampleFit
from scalebridge.surrogates.distribution import Distribution, Quantities, Statistics
from scalebridge.surrogates.filter.assimilate import FilterRecord

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
POSTERIOR_FILE = "posterior.json"


@dataclass(frozen=True)
class Picture:
    """A specimen: an image of `values`, or, given `segments` (n, 2, 2), bars coloured by them."""

    caption: str
    label: str
    values: Array
    segments: Array | None = None


@dataclass(frozen=True)
class ClosedFormCheck:
    """The posterior against inverting every realisation by hand. Each figure is the worst over the parameters."""

    exact: dict[str, Statistics]
    mean_error: float
    """In standard deviations."""
    std_error: float | None
    """Relative. None, like the next, when the realisations do not scatter above the noise."""
    correlation_error: float | None
    passed: bool


@dataclass(frozen=True)
class Knowledge:
    """How well the data pin one parameter down."""

    determined: bool
    prior_variance_removed: float
    mean_error: float | None
    """Standard error of the mean, in the parameter's units, from having finitely many realisations."""
    std_error: float | None


@dataclass(frozen=True)
class Comparison:
    """One measurement on the fine scale, and as the calibrated coarse model predicts it."""

    name: str
    fitted: bool
    fine: Statistics
    coarse: Statistics
    relative_gap: float | None


@dataclass(frozen=True)
class Population:
    """One quantity in the population that a table's specimens come from. The intervals hold 90 %."""

    unit: str
    mean: float
    mean_interval: tuple[float, ...]
    """The uncertainty from having few specimens."""
    std: float
    """The scatter between specimens, measurement noise taken out."""
    std_interval: tuple[float, ...]
    next_specimen_interval: tuple[float, ...]
    """Scatter and uncertainty together."""
    characteristic: float
    """The value that 5 % of further specimens are expected to fall below."""


@dataclass(frozen=True)
class Case:
    """The result for one ensemble, or one group of specimens."""

    label: int | float | str | None
    realisations: int
    failed: int
    failures: dict[int, str]
    """The first few messages; the store has them all."""
    facts: dict[str, Any]
    notes: tuple[str, ...]
    prior: Distribution
    posterior: Distribution
    prior_statistics: dict[str, Statistics]
    statistics: dict[str, Statistics]
    correlation: Array
    knowledge: dict[str, Knowledge]
    sampling_error: float | None
    """The largest relative standard error of a posterior mean."""
    check: ClosedFormCheck | None
    comparisons: list[Comparison]
    measured: Quantities
    fine_samples: Array
    coarse_samples: Array
    fit: SampleFit
    filter: FilterRecord
    population: dict[str, Population] = field(default_factory=dict)

    def __repr__(self) -> str:
        values = (f"{name} = {each.mean:.5g} ± {each.std:.3g}" for name, each in self.statistics.items())
        return f"Case({self.label!r}, n = {self.realisations}: {', '.join(values)})"

    @property
    def more_to_halve_error(self) -> int:
        return 3 * self.realisations

    def noted(self, *notes: str) -> "Case":
        return replace(self, notes=(*self.notes, *notes))

    def summary(self) -> dict[str, Any]:
        posterior = {name: asdict(each) for name, each in self.statistics.items()}
        posterior |= {name: posterior.get(name, {}) | asdict(each) for name, each in self.population.items()}
        return {
            "realisations": self.realisations,
            "failed": self.failed,
            "failures": self.failures,
            **self.facts,
            "posterior": posterior,
            "correlation": float(self.correlation[0, 1]) if len(self.correlation) > 1 else None,
            "correlation_matrix": self.correlation.tolist(),
            "prior": {name: asdict(each) for name, each in self.prior_statistics.items()},
            "units": dict(zip(self.posterior.quantities.names, self.posterior.quantities.units, strict=True)),
            "check": asdict(self.check) if self.check else None,
            "knowledge": {name: asdict(each) for name, each in self.knowledge.items()},
            "sampling_error": self.sampling_error,
            "more_to_halve_error": self.more_to_halve_error,
            "comparisons": [asdict(each) for each in self.comparisons],
            "filter": asdict(self.filter),
            "map_order": self.fit.map_order,
            "expansion_order": self.fit.expansion_order,
            "notes": list(self.notes),
        }


@dataclass(frozen=True)
class Upscaling:
    kind: str
    configuration: dict[str, Any]
    case_dimension: str | None
    cases: list[Case]
    picture: Picture | None
    run: RunRecord
    fit_seconds: float
    versions: dict[str, str]
    format_version: int = FORMAT_VERSION

    def __repr__(self) -> str:
        return "\n  ".join([f"Upscaling of a {self.kind} study:", *map(repr, self.cases)])

    def case(self, label: int | float | str) -> Case:
        """The case with this inclusion count, window size or group name."""
        for case in self.cases:
            if case.label == label:
                return case
        raise KeyError(f"no case {label!r}; there are {[case.label for case in self.cases]}")

    def notes(self) -> list[str]:
        """The cases' notes, those that all share only once."""
        shared = [note for note in self.cases[0].notes if all(note in case.notes for case in self.cases)]
        own = [(case.label, note) for case in self.cases for note in case.notes if note not in shared]
        return shared + [f"{self.case_dimension} {label}: {note}" for label, note in own]

    def sample(self, count: int, seed: int | None = None) -> "pd.DataFrame":
        """`count` posterior draws of every case, one under the other."""
        import pandas as pd

        tables = []
        for index, case in enumerate(self.cases):
            table = case.posterior.sample(count, None if seed is None else seed * len(self.cases) + index)
            if self.case_dimension:
                table.insert(0, self.case_dimension, case.label, allow_duplicates=True)
            tables.append(table)
        return pd.concat(tables, ignore_index=True)

    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds and `--json` prints."""
        if self.kind == "table":
            groups = [{"group": case.label, "n": case.realisations} | case.summary() for case in self.cases]
            return {"format_version": self.format_version, "kind": self.kind, "groups": groups}
        cases = [
            ({self.case_dimension: case.label} if self.case_dimension else {}) | case.summary() for case in self.cases
        ]
        run = asdict(self.run) | {"fit_seconds": self.fit_seconds}
        return {"format_version": self.format_version, "kind": self.kind, "cases": cases, "run": run}

    def save(self, folder: Folder) -> None:
        folder.write(POSTERIOR_FILE, TypeAdapter(Upscaling).dump_json(self))


def load_upscaling(folder: Folder) -> Upscaling:
    content = folder.read(POSTERIOR_FILE)
    if content is None:
        raise RefusedError(f"{folder} holds no posterior: finish `scalebridge upscale` or `calibrate` there first")
    try:
        record = json.loads(content)
        if record["format_version"] <= FORMAT_VERSION:
            return TypeAdapter(Upscaling).validate_python(record)
    except (ValueError, KeyError, TypeError) as error:
        raise RefusedError(f"{folder}/{POSTERIOR_FILE} is damaged: run the study's command again") from error
    raise RefusedError(
        f"{folder} was written by a newer release (format {record['format_version']}): upgrade Scalebridge"
    )
