"""What every coarse model offers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from scalebridge.ensemble.experiment import Arrays
from scalebridge.pipelines.findings import Engineering, Remarks
from scalebridge.surrogates.budget import Remedy
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.chaos.regression import Model
from scalebridge.surrogates.outliers import Outlier
from scalebridge.surrogates.quantities import Quantities
from scalebridge.surrogates.sensitivity import Inputs

_CLOSER_FIT = Remedy("distribution", "set `distribution=realisations`, and lower `noise`")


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
    engineering: Engineering = None
    """Whether the parameters K and G imply E and ν."""
    remarks: Remarks = field(default_factory=Remarks)
    is_empty: str = ""
    """Why there is nothing to fit, if that is so."""
    named_by_user: bool = False
    """The measurements are results in their own right."""
    inputs: Inputs | None = None
    """What the samples drew for any uncertain keys."""
    remedy: Remedy = _CLOSER_FIT
    """What lowers the model's misfit."""


class CoarseModel(Protocol):
    """Made on the driver from a study, its microstructure and its physics. That refuses a prior that cannot work."""

    def evidence(self, case: int, outputs: Arrays, numbers: np.ndarray) -> Evidence:
        """From the outputs of the realisations that succeeded, and their numbers."""
        ...
