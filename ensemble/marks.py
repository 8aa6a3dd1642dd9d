"""Units of work, and the record that one has been done."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel


@dataclass(frozen=True)
class Task:
    """Bring one chunk up to `rows` realisations."""

    case: int
    chunk: int
    rows: int
    kept: int = 0
    """Leading rows that an earlier run finished."""
    retried: tuple[int, ...] = ()
    """Realisations among the kept rows that failed and are to be solved again."""
    isolated: bool = False
    """It has cost workers before, so each realisation is solved in a process that the worker can outlive."""
    patience: float = 0.0
    """Seconds after which an idle isolated realisation counts as hung, as far as that has been learned."""

    @property
    def solves(self) -> int:
        return self.rows - self.kept + len(self.retried)


class Mark(BaseModel, frozen=True):
    """Written after a chunk's data. A chunk counts as finished only if its data match the checksums."""

    rows: int
    checksums: dict[str, int]
    failures: dict[int, str]
    """Realisation number to error message. These rows are NaN."""
    patience: float = 0.0
    """What its worker had learned, for the tasks of a later run."""


def checksums(values: Mapping[str, np.ndarray], rows: int) -> dict[str, int]:
    return {name: zlib.crc32(np.ascontiguousarray(array[:rows]).data) for name, array in values.items()}
