"""What an up-scaling run finds, and the file that it is kept in."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.runner import RunRecord
from scalebridge.pipelines.migrations import migrated
from scalebridge.surrogates.arrays import Array
from scalebridge.surrogates.chaos.from_samples import SampleFit
from scalebridge.surrogates.distribution import Distribution, Statistics
from scalebridge.surrogates.filter.assimilate import FilterRecord
from scalebridge.surrogates.knowledge import Comparison, Knowledge
from scalebridge.surrogates.outliers import Outlier
from scalebridge.surrogates.population import Population
from scalebridge.surrogates.quantities import Quantities
from scalebridge.surrogates.shapes.choice import ShapeRecord
from scalebridge.surrogates.shapes.verdict import Check

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 2
POSTERIOR_FILE = "posterior.json"


@dataclass(frozen=True)
class Picture:
    """A specimen: an image of `values`, or, given `segments` (n, 2, 2), bars coloured by them."""

    caption: str
    label: str
    values: Array
    segments: Array | None = None


@dataclass(frozen=True)
class Case:
    """The result for one ensemble, or one group of specimens."""

    label: int | float | str | None
    realisations: int
    failed: int
    failures: dict[int, str]
    """The first few messages; the store has them all."""
    outliers: list[Outlier]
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
    check: Check | None
    comparisons: list[Comparison]
    measured: Quantities
    fine_samples: Array
    coarse_samples: Array
    distribution: ShapeRecord
    fit: SampleFit | None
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
            "outliers": [asdict(each) for each in self.outliers],
            **self.facts,
            "posterior": posterior,
            "correlation": float(self.correlation[0, 1]) if len(self.correlation) > 1 else None,
            "correlation_matrix": self.correlation.tolist(),
            "prior": {name: asdict(each) for name, each in self.prior_statistics.items()},
            "units": dict(zip(self.posterior.quantities.names, self.posterior.quantities.units, strict=True)),
            "check": self.check and _check_summary(self.check),
            "knowledge": {name: asdict(each) for name, each in self.knowledge.items()},
            "sampling_error": self.sampling_error,
            "more_to_halve_error": self.more_to_halve_error,
            "comparisons": [asdict(each) for each in self.comparisons],
            "filter": asdict(self.filter),
            "distribution": self.distribution.name,
            "rejected_distributions": self.distribution.rejected,
            "map_order": self.fit and self.fit.map_order,
            "expansion_order": self.fit and self.fit.expansion_order,
            "notes": list(self.notes),
        }


def _check_summary(check: Check) -> dict[str, Any]:
    moments = {"mean_error": "mean", "std_error": "spread", "correlation_error": "correlation"}
    errors = {key: check.seen[name].value if name in check.seen else None for key, name in moments.items()}
    return {"verdict": check.verdict} | asdict(check) | errors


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
    """Of the release that fitted it."""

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
        folder.write(POSTERIOR_FILE, TypeAdapter(Upscaling).dump_json(replace(self, format_version=FORMAT_VERSION)))


def load_upscaling(folder: Folder) -> Upscaling:
    content = folder.read(POSTERIOR_FILE)
    if content is None:
        raise RefusedError(f"{folder} holds no posterior: finish `scalebridge upscale` or `calibrate` there first")
    try:
        record = json.loads(content)
        if record["format_version"] <= FORMAT_VERSION:
            return TypeAdapter(Upscaling).validate_python(migrated(record))
    except (ValueError, KeyError, TypeError) as error:
        raise RefusedError(f"{folder}/{POSTERIOR_FILE} is damaged: run the study's command again") from error
    raise RefusedError(
        f"{folder} was written by a newer release (format {record['format_version']}): upgrade Scalebridge"
    )
