"""What `upscale` and `calibrate` find, and the file that it is kept in."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.runner import RunRecord
from scalebridge.errors import InputError
from scalebridge.formats import VERSIONS, require_readable
from scalebridge.pipelines.case import Case, Group, Label
from scalebridge.pipelines.findings import Picture
from scalebridge.pipelines.migrations import migrated
from scalebridge.surrogates.budget import Budget

if TYPE_CHECKING:
    import pandas as pd

POSTERIOR_FILE = "posterior.json"
_MOST_EXPORTED = 10_000_000


@dataclass(frozen=True, kw_only=True, repr=False)
class Posteriors(ABC):
    kind: str
    configuration: dict[str, Any]
    case_dimension: str | None
    cases: Sequence[Case]
    versions: dict[str, str]
    picture: Picture | None = None
    format_version: int = VERSIONS["posterior"]
    """Of the release that fitted it."""

    def __repr__(self) -> str:
        return "\n  ".join([f"{type(self).__name__} ({self.kind}):", *map(repr, self.cases)])

    def case(self, label: Label) -> Case:
        """The case with this inclusion count, window size or group name."""
        for case in self.cases:
            if case.label == label:
                return case
        raise KeyError(f"no case {label!r}; there are {[case.label for case in self.cases]}")

    def budgets(self) -> dict[str, Budget]:
        return {str(case.label): case.budget for case in self.cases if case.budget}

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
            table = case.sample(count, None if seed is None else seed * len(self.cases) + index)
            if self.case_dimension:
                table.insert(0, self.case_dimension, case.label, allow_duplicates=True)
            tables.append(table)
        return pd.concat(tables, ignore_index=True)

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds and `--json` prints."""

    def save(self, draft: Draft) -> None:
        current = replace(self, format_version=VERSIONS["posterior"])
        draft.write(POSTERIOR_FILE, TypeAdapter(type(self)).dump_json(current))


@dataclass(frozen=True, kw_only=True, repr=False)
class Upscaling(Posteriors):
    run: RunRecord
    fit_seconds: float

    def summary(self) -> dict[str, Any]:
        cases = [
            ({self.case_dimension: case.label} if self.case_dimension else {}) | case.summary() for case in self.cases
        ]
        run = asdict(self.run) | {"fit_seconds": self.fit_seconds}
        return {"format_version": self.format_version, "kind": self.kind, "cases": cases, "run": run}


@dataclass(frozen=True, kw_only=True, repr=False)
class Calibration(Posteriors):
    kind: str = "table"
    cases: Sequence[Group]

    def summary(self) -> dict[str, Any]:
        return {
            "format_version": self.format_version,
            "kind": self.kind,
            "groups": [each.summary() for each in self.cases],
        }


def load(folder: Folder) -> Posteriors:
    content = folder.read(POSTERIOR_FILE)
    if content is None:
        raise RefusedError(f"{folder} holds no posterior: only a finished `upscale` or `calibrate` leaves one")
    try:
        record = json.loads(content)
        require_readable("posterior", record["format_version"], folder)
        schema: type[Posteriors] = Calibration if record["kind"] == Calibration.kind else Upscaling
        return TypeAdapter(schema).validate_python(migrated(record))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise RefusedError(f"{folder}/{POSTERIOR_FILE} is damaged: run the study's command again") from error


def require_exportable(samples: int, seed: int) -> None:
    if not 1 <= samples <= _MOST_EXPORTED or seed < 0:
        raise RefusedError(f"samples must lie between 1 and {_MOST_EXPORTED:,}, and the seed must not be negative")
