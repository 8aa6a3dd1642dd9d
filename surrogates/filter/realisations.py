"""Every realisation through the update q_a = φ(y_f) + (q − φ(y_c)), which needs no more of y_f than its draws."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from scalebridge.surrogates.chaos.design import normal_design
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.chaos.from_samples import FINE
from scalebridge.surrogates.chaos.regression import Model
from scalebridge.surrogates.chaos.whitening import Whitening
from scalebridge.surrogates.errors import FilterError
from scalebridge.surrogates.filter.assimilate import FilterRecord, assimilate
from scalebridge.surrogates.filter.pointwise import most_probable
from scalebridge.surrogates.filter.polynomial import centred_gaussian
from scalebridge.surrogates.filter.problem import InverseProblem
from scalebridge.surrogates.quantities import AT_BOUND, Quantities

_TESTED = 32
# A skewed posterior's mean lies some tenths of a deviation from its mode.
_OF_THE_UNKNOWN, _OF_THE_SCATTER = 0.5, 0.003
_NEGLIGIBLE = 0.05
_PARTICLES = 4096
_TOWARDS_A_BOUND = 5.0


@dataclass(frozen=True)
class Updated:
    """On the parameters' unconstrained scale."""

    estimates: np.ndarray
    """(n, p) φ(y_f), whose scatter is that between the realisations."""
    unknown: Expansion
    """q − φ(y_c): what one realisation leaves unknown."""
    record: FilterRecord
    particles: np.ndarray | None = None
    """Draws of the whole posterior, where what is unknown matters and differs from one realisation to the next."""
    loose: np.ndarray | float = 0.0
    """For each parameter, the share of realisations that would fit as well if it were much larger, or much smaller."""
    beyond: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)
    """For a parameter and its lower (0) or upper (1) bound, the realisations that only values beyond it would fit."""


def gaussian_problem(prior: Expansion, model: Model, samples: np.ndarray, noise_std: np.ndarray) -> InverseProblem:
    """With a normal measurement of the samples' mean and covariance, whose germs are the whitened samples."""
    whitening = Whitening.of(samples)
    return InverseProblem(prior, model, Expansion.gaussian(FINE, whitening.mean, whitening.factor), noise_std)


def update_realisations(
    problem: InverseProblem, samples: np.ndarray, parameters: Quantities, method: str = "auto"
) -> Updated:
    """For the `gaussian_problem` of these samples. `auto` goes `pointwise` if no update fits them all at once."""
    if method not in ("auto", "pointwise"):
        return _at_once(problem, samples, method)[0]
    start, tried = None, {}
    if method == "auto":
        with suppress(FilterError, np.linalg.LinAlgError), np.errstate(all="ignore"):
            updated, fits = _at_once(problem, samples, method)
            if fits:
                return updated
            tried = updated.record.inconsistency
            # A wild estimate is no place to call a user's model.
            reach = 6 * problem.prior.std
            start = updated.estimates.clip(problem.prior.mean - reach, problem.prior.mean + reach)
    return _pointwise(problem, samples, parameters, start, tried)


def _at_once(problem: InverseProblem, samples: np.ndarray, method: str) -> tuple[Updated, bool]:
    """The part of the posterior in the measurement's germs is φ. Also says whether it fits the outermost samples."""
    posterior, record = assimilate(problem, method)
    fine = problem.measurement.germs
    estimate, white = posterior.given(fine), Whitening.of(samples).apply(samples)
    estimates = estimate.evaluate(white[:, [fine.index(germ) for germ in estimate.germs]])
    unknown = (posterior - estimate).given(set(posterior.germs) - set(fine))
    if unknown.powers.sum(axis=1).max() <= 1:
        unknown = centred_gaussian(unknown.covariance)

    both = np.hstack([samples, estimates])
    rows = np.unique(np.r_[both.argmin(axis=0), both.argmax(axis=0), : len(samples) : -(-len(samples) // _TESTED)])
    steps, covariances = problem.linearised(estimates[rows], samples[rows])
    local_std = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
    scatter = np.ptp(np.quantile(estimates, [0.16, 0.84], axis=0), axis=0) / 2
    near = np.abs(steps) <= np.maximum(_OF_THE_UNKNOWN * local_std, _OF_THE_SCATTER * scatter)
    alike = np.abs(local_std - unknown.std) <= np.maximum(_OF_THE_UNKNOWN * local_std, _NEGLIGIBLE * scatter)
    return Updated(estimates, unknown, record), bool(near.all() and alike.all())


def _pointwise(
    problem: InverseProblem,
    samples: np.ndarray,
    parameters: Quantities,
    start: np.ndarray | None,
    tried: dict[str, float],
) -> Updated:
    distinct, first, which = np.unique(samples, axis=0, return_index=True, return_inverse=True)
    estimates = most_probable(problem, distinct, None if start is None else start[first])[which]
    on_bounds, beyond = _onto_bounds(problem, samples, estimates, parameters)

    some = np.random.default_rng(0).permutation(len(samples))[: 8 * _TESTED]
    steps, covariances = problem.linearised(estimates[some], samples[some])
    free = (on_bounds == estimates)[some]
    local_std = np.sqrt(covariances.diagonal(axis1=1, axis2=2)) * free
    off = np.sqrt(((steps * free) ** 2).mean(axis=0) / (estimates.var(axis=0) + (local_std**2).mean(axis=0) + 1e-300))
    record = FilterRecord("pointwise", tried | {"pointwise": float(off.max())})
    loose = (_is_loose(problem, estimates[some]) & free).mean(axis=0)
    updated = Updated(on_bounds, centred_gaussian(np.median(covariances, axis=0)), record, None, loose, beyond)

    values = parameters.physical(on_bounds[some])
    blur = np.abs(parameters.physical(on_bounds[some] + np.maximum(local_std, updated.unknown.std)) - values)
    if (blur.mean(axis=0) <= _NEGLIGIBLE * values.std(axis=0) + 1e-5 * np.abs(values).mean(axis=0)).all():
        return updated
    # With a draw of the prior and of the noise for each, as in the update itself.
    rows = np.tile(np.arange(len(samples)), -(-_PARTICLES // len(samples)))
    germs = normal_design(2 ** len(rows).bit_length(), problem.prior.dimensions + samples.shape[1])
    germs = np.random.default_rng(0).permutation(germs[: len(rows)])
    centres = problem.prior.evaluate(germs[:, : problem.prior.dimensions])
    noisy = samples[rows] + problem.noise.evaluate(germs[:, problem.prior.dimensions :])
    particles = most_probable(problem, noisy, estimates[rows], centres)
    unknown = centred_gaussian(np.atleast_2d(np.cov((particles - estimates[rows]).T)))
    return replace(
        updated, unknown=unknown, particles=np.where((on_bounds == estimates)[rows], particles, on_bounds[rows])
    )


def _is_loose(problem: InverseProblem, estimates: np.ndarray) -> np.ndarray:
    """A specimen that never yields only bounds its yield stress from below, which no derivative shows."""
    predicted, loose = problem.model(estimates), np.zeros(estimates.shape, bool)
    for column, shift in enumerate(np.diag(problem.prior.std / 2)):
        for moved in (estimates + shift, estimates - shift):
            loose[:, column] |= (np.abs(problem.model(moved) - predicted) < 0.1 * problem.noise_std).all(axis=1)
    return loose


def _onto_bounds(
    problem: InverseProblem, samples: np.ndarray, estimates: np.ndarray, parameters: Quantities
) -> tuple[np.ndarray, dict[tuple[int, int], np.ndarray]]:
    """A parameter that the data pull towards a bound, and that only the prior holds back, lies on that bound."""
    on_bounds, beyond = estimates.copy(), {}

    def misfit(rows: np.ndarray, column: int, shift: np.ndarray | float) -> np.ndarray:
        moved = estimates[rows]
        moved[:, column] += shift
        return (problem.model(moved) - samples[rows]) / problem.noise_std

    for column, bounds in enumerate(() if parameters.matrix else parameters.bounds):
        for side in np.flatnonzero(np.isfinite(bounds.ends)).tolist():
            way = 2 * side - 1
            distance = estimates[:, column] - problem.prior.mean[column]
            rows = np.flatnonzero(way * distance > _TOWARDS_A_BOUND)
            if not len(rows):
                continue
            there, inwards = misfit(rows, column, way * _TOWARDS_A_BOUND), misfit(rows, column, -distance[rows] / 2)
            here = misfit(rows, column, 0.0)
            direction = (inwards - here) / (np.linalg.norm(inwards - here, axis=1, keepdims=True) + 1e-300)
            left_over = (there * direction).sum(axis=1)
            pulled = np.abs(left_over) <= np.abs((here * direction).sum(axis=1))
            pulled &= direction.any(axis=1)
            on_bounds[rows[pulled], column] = way * AT_BOUND
            if (outside := rows[pulled & (left_over > 3)]).size:
                beyond[column, side] = outside
    return on_bounds, beyond
