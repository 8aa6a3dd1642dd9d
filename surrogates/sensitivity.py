"""Sobol indices from one set of realisations, with the microstructure as a further, unobserved input.

A result is taken to be m(x) + s(x) ε: its mean and its scatter at the inputs x are chaos expansions, and ε is the
microstructure's doing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from scalebridge.surrogates.chaos.sparse import Basis

MICROSTRUCTURE = "microstructure"
FEW_FOR_CURVES, MOST_SAMPLES, _DRAWS = 100, 5000, 1000


class Inputs(NamedTuple):
    names: Sequence[str]
    uniform: Sequence[bool]
    germs: np.ndarray
    """(n, inputs) standard normal."""


@dataclass(frozen=True)
class Sobol:
    """Shares of the variance, with 90 % intervals."""

    first: float
    total: float
    first_interval: tuple[float, float]
    total_interval: tuple[float, float]


class _Squares(NamedTuple):
    """Of an expansion's coefficients: their estimate in the first row, and then draws of what they may be."""

    values: np.ndarray
    involved: np.ndarray
    """(terms, inputs)."""
    residuals: np.ndarray

    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        """(rows, inputs) the variance from each alone, and from all that it takes part in."""
        return self.values @ (self.involved & (self.involved.sum(axis=1) == 1)[:, None]), self.values @ self.involved


def fewest_realisations(inputs: int) -> int:
    return 3 * (inputs + 1)


def sensitivities(inputs: Inputs, outputs: Mapping[str, np.ndarray]) -> dict[str, dict[str, Sobol]]:
    """Of the outputs that vary, and that have enough finite values."""
    germs, found = inputs.germs[:MOST_SAMPLES], {}
    for name, values in outputs.items():
        usable = np.isfinite(values := values[:MOST_SAMPLES])
        values = values[usable]
        if len(values) >= fewest_realisations(len(inputs.names)) and values.std() > 1e-12 * np.abs(values).max():
            values = (values - values.mean()) / values.std()
            indices = _indices(_best_basis(germs[usable], inputs.uniform, values), germs[usable], values)
            found[name] = dict(zip((*inputs.names, MICROSTRUCTURE), indices, strict=True))
    return found


def _best_basis(germs: np.ndarray, uniform: Sequence[bool], values: np.ndarray) -> Basis:
    """A normal input that needs high powers, as for a step, may do better as its probability."""
    kinds, best = np.array(uniform), Basis.at(germs, uniform)
    terms, score = best.chosen(values, 1 + len(kinds))
    for strained in np.flatnonzero(~kinds & (best.powers[terms].max(axis=0) > 2)):
        other = Basis.at(germs, (trying := kinds | (np.arange(len(kinds)) == strained)).tolist())
        if (own := other.chosen(values, 1 + len(kinds))[1]) < score:
            kinds, best, score = trying, other, own
    return best


def _missed(germs: np.ndarray, residuals: np.ndarray) -> float:
    """At most this share of the residual is the expansion's own error, which neighbours in the inputs share."""
    nearest = scipy.spatial.KDTree(germs).query(germs, [2])[1][:, 0]
    alike = residuals @ residuals[nearest] / (residuals @ residuals + 1e-300)
    return min(3 * alike, 1.0) if alike > 3 / np.sqrt(len(germs)) else 0.0


def _indices(basis: Basis, germs: np.ndarray, values: np.ndarray) -> list[Sobol]:
    rng = np.random.default_rng(0)
    mean = _fitted(basis, values, rng)
    scatter, squares = _fitted(basis, np.abs(mean.residuals), rng), mean.residuals**2
    freedom = float(len(values) - len(mean.involved))
    # Heavy tails make a variance less certain.
    freedom = min(2 * freedom / max((squares**2).mean() / (squares.mean() ** 2 + 1e-300) - 1, 1e-9), freedom)
    noise = squares.mean() * np.r_[1, freedom / rng.chisquare(freedom, _DRAWS)][:, None]
    in_noise = noise / (scatter.values.clip(0).sum(axis=1, keepdims=True) + 1e-300)
    first, total = mean.shares()
    first = np.hstack([first, np.minimum(in_noise * scatter.values[:, :1], noise)])
    total = np.hstack([total + in_noise * scatter.shares()[1].clip(0), noise])
    variance = mean.values[:, 1:].sum(axis=1, keepdims=True).clip(0) + noise
    first, total = (first / variance).clip(0, 1), (np.maximum(total, first) / variance).clip(0, 1)
    missed = _missed(germs, mean.residuals) * total[0, -1]
    doubts = [(0.0, missed)] * germs.shape[1] + [(-missed, 0.0)]
    return [
        Sobol(float(alone[0]), float(together[0]), _interval(alone, doubt), _interval(together, doubt))
        for alone, together, doubt in zip(first.T, total.T, doubts, strict=True)
    ]


def _interval(values: np.ndarray, widening: tuple[float, float]) -> tuple[float, float]:
    low, high = (np.quantile(values[1:], [0.05, 0.95]) + widening).clip(0, 1)
    return float(min(low, values[0])), float(max(high, values[0]))


def _fitted(basis: Basis, values: np.ndarray, rng: np.random.Generator) -> _Squares:
    terms, _ = basis.chosen(values, always=1 + basis.powers.shape[1])
    design = basis.values[:, terms]
    inverse = np.linalg.pinv(design)
    coefficients, leverage = inverse @ values, np.einsum("nt,tn->n", design, inverse)
    residuals = (values - design @ coefficients) / np.sqrt(np.maximum(1 - leverage, 1e-6))
    covariance = (inverse * residuals**2) @ inverse.T
    freedom = len(values) - len(terms)
    errors = rng.multivariate_normal(np.zeros(len(terms)), covariance, _DRAWS, method="eigh", check_valid="ignore")
    draws = coefficients + errors * np.sqrt(freedom / rng.chisquare(freedom, (_DRAWS, 1)))
    # A coefficient's square is too large by its variance, and a draw's by twice that.
    squares = np.vstack([coefficients**2, draws**2 - covariance.diagonal()]) - covariance.diagonal()
    return _Squares(squares, basis.powers[terms] > 0, residuals)
