"""What `upscale` and `calibrate` find, and the file that it is kept in."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from pydantic import TypeAdapter

from scalebridge.configs.varying import in_words, typed_number
from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.runner import RunRecord
from scalebridge.errors import InputError
from scalebridge.formats import VERSIONS, require_readable
from scalebridge.pipelines.case import Case, Group, Label, Outcome
from scalebridge.pipelines.findings import Picture
from scalebridge.pipelines.migrations import migrated
from scalebridge.pipelines.updated import UpdatedGroup
from scalebridge.surrogates.budget import Budget

if TYPE_CHECKING:
    import pandas as pd

POSTERIOR_FILE = "posterior.json"
_MOST_LISTED = 8


@dataclass(frozen=True, kw_only=True, repr=False)
class Results[AnyOutcome: Outcome](ABC):
    kind: str
    configuration: dict[str, Any]
    case_dimension: str | None
    cases: Sequence[AnyOutcome]
    versions: dict[str, str]
    format_version: int = VERSIONS["posterior"]
    """Of the release that fitted it."""

    def __repr__(self) -> str:
        return "\n  ".join([f"{type(self).__name__} ({self.kind}):", *map(repr, self.cases)])

    def case(self, label: Label) -> AnyOutcome:
        """The case with this inclusion count, window size, swept value or group name."""
        for case in self.cases:
            if case.label == label:
                return case
        raise KeyError(f"no case {label!r}; there are {[case.label for case in self.cases]}")

    def has(self, label: Label) -> bool:
        return any(_is_named(case, label) for case in self.cases)

    def chosen(self, label: Label) -> AnyOutcome:
        """By its label as a user types it; without one, the only case."""
        found = [case for case in self.cases if label is None or _is_named(case, label)]
        if len(found) != 1:
            labels = "; ".join(str(case.label) for case in self.cases[:_MOST_LISTED])
            problem = f"there is no case {label!r}" if not found else f"there are {len(found)} cases"
            raise RefusedError(
                f"{problem}: " + (f"choose one with --case, as in {labels}" if self.case_dimension else "remove --case")
            )
        return found[0]

    def only(self, cases: Sequence[Any]) -> Self:
        return replace(self, cases=cases)

    def place_of(self, case: Outcome) -> int:
        return next(place for place, each in enumerate(self.cases) if each is case)

    def seed_of(self, case: Outcome, seed: int) -> int:
        """So that the cases' draws are independent."""
        return seed * len(self.cases) + self.place_of(case)

    def name_of(self, case: Outcome) -> str:
        """In words, where there are several."""
        return str(case.label) if self.case_dimension == "case" else f"{self.case_dimension} {case.label}"

    def labels_of(self, case: Outcome) -> dict[str, Any]:
        """The columns that tell its draws from the other cases'."""
        labels = case.swept or ({self.case_dimension: case.label} if self.case_dimension else {})
        return {key: str(label) if isinstance(label, list | dict) else label for key, label in labels.items()}

    def notes(self) -> list[str]:
        """The cases' notes, those that all share only once."""
        shared = [note for note in self.cases[0].notes if all(note in case.notes for case in self.cases)]
        own = [(self.name_of(case), note) for case in self.cases for note in case.notes if note not in shared]
        return shared + [f"{name}: {note}" for name, note in own]

    def sample(self, count: int, seed: int | None = None) -> "pd.DataFrame":
        """`count` posterior draws of every case, one under the other."""
        import pandas as pd

        tables = []
        for case in self.cases:
            table = case.sample(count, None if seed is None else self.seed_of(case, seed))
            for place, (key, label) in enumerate(self.labels_of(case).items()):
                table.insert(place, key, label, allow_duplicates=True)
            tables.append(table)
        return pd.concat(tables, ignore_index=True)

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds and `--json` prints."""

    def save(self, draft: Draft) -> None:
        current = replace(self, format_version=VERSIONS["posterior"])
        draft.write(POSTERIOR_FILE, TypeAdapter(type(self)).dump_json(current))


def _is_named(case: Outcome, label: Label) -> bool:
    """`0.30` names 0.3, and the keys of a sweep may come in any order."""

    def parts(text: object) -> set[object]:
        words = (part.rpartition("=") for part in re.split(r",\s*(?=[\w.]+=)", str(text).strip()))
        return {(key, typed_number(value)) for key, _, value in words}

    return label is not None and parts(label) in (parts(case.label), parts(in_words(case.swept)))


@dataclass(frozen=True, kw_only=True, repr=False)
class Posteriors(Results[Case]):
    """Fitted by the filter."""

    cases: Sequence[Case]
    picture: Picture | None = None

    def budgets(self) -> dict[str, Budget]:
        return {str(case.label): case.budget for case in self.cases if case.budget}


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
        return _of_groups(self)


@dataclass(frozen=True, kw_only=True, repr=False)
class Update(Results[UpdatedGroup]):
    """A simulated posterior, after a table's specimens."""

    kind: str = "update"
    cases: Sequence[UpdatedGroup]

    def summary(self) -> dict[str, Any]:
        return _of_groups(self)


def _of_groups(result: Calibration | Update) -> dict[str, Any]:
    groups = [each.summary() for each in result.cases]
    return {"format_version": result.format_version, "kind": result.kind, "groups": groups}


def load(folder: Folder) -> Upscaling | Calibration | Update:
    content = folder.read(POSTERIOR_FILE)
    if content is None:
        raise RefusedError(f"{folder} holds no posterior: only a finished `upscale` or `calibrate` leaves one")
    try:
        record = json.loads(content)
        require_readable("posterior", record["format_version"], folder)
        schema: Any = {each.kind: each for each in (Calibration, Update)}.get(record["kind"], Upscaling)
        return TypeAdapter(schema).validate_python(migrated(record))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise RefusedError(f"{folder}/{POSTERIOR_FILE} is damaged: run the study's command again") from error
