"""What is to be exported, and from which results."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.folder import Folder
from scalebridge.pipelines.case import Outcome
from scalebridge.pipelines.results import POSTERIOR_FILE, Results, load

_MOST_DRAWS = 10_000_000
_OPTIONS = {
    "quantile": (None, ("abaqus", "pybamm")),
    "symmetry": ("auto", ("abaqus",)),
    "unit": ("MPa", ("abaqus",)),
    "layer": ("positive", ("pybamm",)),
    "axis": (None, ("pybamm",)),
}
"""The default of each, and the formats that take it."""


def require_options_of(format: str, **given: object) -> None:
    for name, (default, formats) in _OPTIONS.items():
        if given[name] != default and format not in formats:
            raise RefusedError(f"--{name} is for the format {' or '.join(formats)}, not {format}")


@dataclass(frozen=True)
class Selection:
    """The mean, unless there is a `quantile` or a number of `samples`; of every case, unless one is named."""

    case: Any
    quantile: float | None
    samples: int | None
    seed: int

    def __post_init__(self) -> None:
        if (self.samples is not None and not 1 <= self.samples <= _MOST_DRAWS) or self.seed < 0:
            raise RefusedError(f"samples must lie between 1 and {_MOST_DRAWS:,}, and the seed must not be negative")
        if self.quantile is not None and not 0 < self.quantile < 1:
            raise RefusedError(
                f"a quantile lies between 0 and 1, as 0.05 does for the 5 % value, not {self.quantile:g}"
            )
        if self.quantile is not None and self.samples is not None:
            raise RefusedError("give either a quantile or a number of samples")

    def cases(self, result: Results) -> Sequence[Outcome]:
        return result.cases if self.case is None else [result.chosen(self.case)]

    def rows(self, result: Results, case: Outcome) -> np.ndarray:
        """Of a case's parameters: the draws, or else what its mean or quantile is taken from."""
        if self.samples:
            return case.posterior.random_draws(self.samples, result.seed_of(case, self.seed))
        return (case.for_means() if self.quantile is None else case.posterior).even_draws()

    def images(self, folder: Folder, name: str) -> dict[str, dict[str, Any]] | None:
        """By scan, the JSON of a property that a command on images has left there. None if it holds a posterior."""
        if folder.read(POSTERIOR_FILE) is not None:
            return None
        summary = {}
        with suppress(ValueError):
            summary = json.loads(folder.read("summary.json") or b"")
        if "scans" in summary:
            found = {scan["name"]: scan | scan[name] for scan in summary["scans"] if scan.get(name)}
        elif "shape" in summary:
            found = (
                {"": summary} if {"stiffness": "stiffness", "diffusion": "formation_factor"}[name] in summary else {}
            )
        else:
            load(folder)
        if self.case is not None and found:
            if str(self.case) not in found:
                raise RefusedError(f"{folder} has no scan {self.case!r}; it has {', '.join(found) or 'one image'}")
            found = {str(self.case): found[str(self.case)]}
        if not found:
            raise RefusedError(f"{folder} holds no {name}, which this format needs")
        if self.quantile is not None or self.samples is not None:
            raise RefusedError(
                "an image has one value, and no quantile or draws: for those, run a study of its windows"
            )
        return found
