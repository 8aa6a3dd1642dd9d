"""What the up-scaling pipeline needs from a kind of study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from scalebridge.configs.base import StudyError
from scalebridge.ensemble.experiment import Experiment
from scalebridge.pipelines.results import Picture
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.chaos.regression import Model
from scalebridge.surrogates.outliers import Outlier
from scalebridge.surrogates.quantities import Quantities


@dataclass(frozen=True)
class Unseen:
    """Fine-scale results that the fit does not use, to judge the coarse model by."""

    names: tuple[str, ...]
    values: np.ndarray
    """(n, names) physical values."""
    model: Model
    """From unconstrained parameters to the same physical values."""


@dataclass(frozen=True)
class Evidence:
    """One case, as the filter sees it. Prior, model and samples are on the quantities' unconstrained scales."""

    parameters: Quantities
    prior: Expansion
    measured: Quantities
    model: Model
    samples: np.ndarray
    noise_std: np.ndarray
    numbers: np.ndarray
    """(n,) what users know each sample by."""
    prior_key: str | None = None
    """The one key under `prior` for all of the parameters, if they are a tensor's entries."""
    noun: str = "realisation"
    left_out: Sequence[Outlier] = ()
    as_measured: np.ndarray | None = None
    """(n, measured) physical values, if the samples have had noise taken out of them, or were put on a bound."""
    exact: np.ndarray | None = None
    """(n, parameters) physical values from inverting each realisation in closed form, where that is possible."""
    unseen: Unseen | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


class Problem(Protocol):
    """Its constructor refuses a study that cannot work, before any long work."""

    @property
    def experiment(self) -> Experiment: ...

    @property
    def gathered(self) -> tuple[str, ...]:
        """The outputs that the fit reads from the store."""
        ...

    def evidence(self, case: int, outputs: Mapping[str, np.ndarray], numbers: np.ndarray) -> Evidence:
        """From the outputs of the realisations that succeeded, and their numbers."""
        ...

    def picture(self) -> Picture | None: ...


def check_solver(solver: str, options: Mapping[str, object]) -> None:
    if solver != "petsc":
        if options:
            raise StudyError("the `petsc` options would be ignored: set solver=petsc, or remove them")
        return
    from scalebridge.solvers.petsc import check_options

    check_options(options)
