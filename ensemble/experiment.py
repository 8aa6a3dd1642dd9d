"""The description of a fine-scale experiment that the runner fans out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

Arrays = Mapping[str, np.ndarray]
"""For each output, a row for each specimen."""
Solve = Callable[[int, Sequence[int]], Arrays]
"""From a case's index and realisation numbers to each output's values, one row a realisation."""


@dataclass(frozen=True)
class Output:
    """One array of one realisation."""

    dimensions: Mapping[str, int]
    units: str
    description: str
    dtype: str = "float64"
    """A floating-point type, so that what is unfinished can read as NaN."""
    bounds: tuple[float | None, float | None] = (None, None)
    """Physical ones; for a symmetric matrix, of its eigenvalues."""
    expected: tuple[float, float] | None = None
    """A range for a prior to span."""
    resolution: float = 0.0
    """The share of a matrix's largest eigenvalue below which another one is zero. Given where it can be blocked."""
    measured_as: str | None = None
    """What reports call its entries as measurements, if not by the output's own name."""
    is_field: bool = False
    """Stored for users and for training, and never read for a fit."""
    is_note: bool = False
    """It tells how a result came about, and is no property of the specimen."""
    partial: bool = False
    """Entries may be NaN or infinite in a realisation that has not failed."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.dimensions.values())

    def covering(self, others: Sequence[Output]) -> Output:
        """Without the bounds that differ among them, except that what is positive stays so."""
        lowers, uppers = ({each.bounds[end] for each in (self, *others)} for end in (0, 1))
        lower = 0 if all(each is not None and each >= 0 for each in lowers) else None
        return replace(
            self, bounds=(lower if len(lowers) > 1 else self.bounds[0], None if len(uppers) > 1 else self.bounds[1])
        )


@dataclass(frozen=True)
class Layout:
    outputs: Mapping[str, Output]
    chunk: int
    """Realisations that are worth one task: from a fraction of a second to a few seconds of work."""
    case_dimension: str | None = None
    """What the study varies from one ensemble to the next, if anything. It is one of the coordinates."""
    coordinates: Mapping[str, Sequence[str] | Sequence[float]] = field(default_factory=dict)
    worker_bytes: int = 0
    """Memory that one worker needs, beyond the interpreter and its libraries."""
    time_limit: float = 0.0
    """Seconds that one realisation may take, if there is a limit. Unless it is isolated, the experiment enforces it."""
    singly: bool = False
    """Solve one realisation at a time, so that a failure never repeats the others."""
    isolated: bool = False
    """The code may crash or hang, and is run in a process of its own, singly."""
    uneven: bool = False
    """Tasks differ so much that the time of one says nothing of another's."""
    wanted: tuple[int, ...] | None = None
    """Where each case has a set-up of its own, and a store may hold others too: those to solve, one after another."""
    seconds: float = 0.0
    """A guess of one realisation's time. With it, a long job starts its workers before any has been timed."""
    threaded: bool = False
    """Two threads of one process may each prepare it, and solve side by side."""

    @property
    def cases(self) -> int:
        return len(self.coordinates[self.case_dimension]) if self.case_dimension else 1

    @property
    def gathered(self) -> tuple[str, ...]:
        return tuple(name for name, output in self.outputs.items() if not output.is_field)

    def row_bytes(self, names: Sequence[str] | None = None) -> int:
        outputs = [self.outputs[name] for name in (self.outputs if names is None else names)]
        return sum(int(np.prod(each.shape, dtype=object)) * np.dtype(each.dtype).itemsize for each in outputs)

    def checked(self, results: Mapping[str, np.ndarray], count: int) -> dict[str, np.ndarray]:
        checked = {name: np.asarray(results[name], output.dtype) for name, output in self.outputs.items()}
        for name, output in self.outputs.items():
            if checked[name].shape != (count, *output.shape):
                raise ValueError(f"{name} has shape {checked[name].shape[1:]}, not {output.shape}")
            if not (output.partial or np.isfinite(checked[name]).all()):
                raise ValueError(f"{name} is not finite")
        return checked


class Experiment(Protocol):
    """Frozen and picklable. Realisation i of a case depends on the seed and i alone, not on its batch."""

    @property
    def layout(self) -> Layout: ...

    def prepare(self) -> Solve:
        """Do what all realisations share, once a worker."""
        ...


def realisation_rng(seed: int, realisation: int, stream: int = 0) -> np.random.Generator:
    """The random numbers of one realisation. `stream` keeps the cases of a study independent."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, realisation)))
