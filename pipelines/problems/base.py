"""What the up-scaling pipeline needs from a kind of study."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from scalebridge.configs.base import LogNormal, StudyError
from scalebridge.ensemble.experiment import Experiment
from scalebridge.pipelines.results import Picture
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.chaos.regression import Model
from scalebridge.surrogates.distribution import Quantities, log_normal

_WIDENING = 0.1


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

    def evidence(self, case: int, outputs: Mapping[str, np.ndarray]) -> Evidence | str:
        """Or, where a case has nothing to fit, a sentence that says why."""
        ...

    def picture(self) -> Picture | None: ...


def check_solver(solver: str, options: Mapping[str, object]) -> None:
    if solver != "petsc":
        if options:
            raise StudyError("the `petsc` options would be ignored: set solver=petsc, or remove them")
        return
    from scalebridge.solvers.petsc import check_options

    check_options(options)


def prior_from_bounds(given: list[LogNormal], low: np.ndarray, high: np.ndarray) -> Expansion:
    """Log-normal priors that hold the bounds within one standard deviation, except where the user says otherwise."""
    log_std = np.log(high / low) / 2 + _WIDENING
    default_means = np.sqrt(low * high) * np.exp(log_std**2 / 2)
    means = np.array([prior.mean or default for prior, default in zip(given, default_means, strict=True)])
    default_stds = means * np.sqrt(np.expm1(log_std**2))
    return log_normal(means, np.array([prior.std or std for prior, std in zip(given, default_stds, strict=True)]))
