"""The iterated update of each measurement on its own, for models that no one polynomial inverts over all of them."""

from dataclasses import replace

import numpy as np
import scipy

from scalebridge.surrogates.chaos.design import normal_design
from scalebridge.surrogates.errors import FilterError
from scalebridge.surrogates.filter.problem import InverseProblem

_STARTS = 512
_FIRST_RADIUS = 2.0
# A fall in χ² that amounts to a hundredth of the posterior's standard deviation.
_SETTLED = 1e-4
_PATIENCE, _MOST_STEPS = 60, 400
_RELAXED_NOISE = (0.1, 0.01, 1e-3, 1e-4)
_ENTRIES_AT_ONCE = 2**22


def most_probable(
    problem: InverseProblem, measured: np.ndarray, start: np.ndarray | None = None, centres: np.ndarray | None = None
) -> np.ndarray:
    """(n, p) the parameters that best fit each row of `measured` (n, m) and the prior, or the prior about `centres`.

    The search begins at `start` or at a draw of the prior, whichever fits better.
    """
    prior = problem.prior
    centres = np.broadcast_to(prior.mean if centres is None else centres, (len(measured), prior.size))
    draws = prior.evaluate(normal_design(_STARTS, prior.dimensions))
    predicted = problem.model(draws)
    found = draws[scipy.spatial.KDTree(predicted / problem.noise_std).query(measured / problem.noise_std)[1]]
    if start is not None:
        better = _cost(problem, start, measured, centres) < _cost(problem, found, measured, centres)
        found[better] = start[better]

    for rows in blocks(problem, len(measured)):
        slow = _descend(problem, found, measured, centres, rows, _PATIENCE)
        # With little noise, the fits to one measurement form a narrow curved valley. Widen it, and narrow it again.
        for share in _RELAXED_NOISE:
            relaxed = replace(problem, noise_std=np.maximum(problem.noise_std, share * predicted.std(axis=0)))
            _descend(relaxed, found, measured, centres, slow, _PATIENCE)
        if len(_descend(problem, found, measured, centres, slow, _MOST_STEPS)):
            raise FilterError(
                "no form of the filter fits this model to every realisation. "
                "Narrow the prior, raise `noise`, or add measurements that determine every parameter"
            )
    return found


def blocks(problem: InverseProblem, count: int) -> list[np.ndarray]:
    """Row numbers, so few at a time that their Jacobians are small."""
    entries = problem.prior.size * (problem.prior.size + len(problem.noise_std))
    return np.array_split(np.arange(count), -(-count * entries // _ENTRIES_AT_ONCE))


def _cost(problem: InverseProblem, parameters: np.ndarray, measured: np.ndarray, centres: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.nan_to_num((problem.misfit(parameters, measured, centres) ** 2).sum(axis=1), nan=np.inf)


def _descend(
    problem: InverseProblem, found: np.ndarray, measured: np.ndarray, centres: np.ndarray, rows: np.ndarray, steps: int
) -> np.ndarray:
    """Levenberg–Marquardt on these rows of `found`, in place and all at once. Gives the rows that have not settled."""
    if not len(rows):
        return rows
    scale, radius = problem.prior.std, np.full(len(rows), _FIRST_RADIUS)
    misfit = problem.misfit(found[rows], measured[rows], centres[rows])
    jacobian = problem.misfit_jacobian(found[rows])
    for _ in range(steps):
        cost = (misfit**2).sum(axis=1)
        step, promised = _trusted_step(jacobian * scale, misfit, radius)
        going = promised > _SETTLED + 1e-13 * cost
        # The last step is too small to need checking, and squares the error.
        found[rows[~going]] += scale * step[~going]
        rows, radius, misfit, jacobian, cost, step, promised = (
            each[going] for each in (rows, radius, misfit, jacobian, cost, step, promised)
        )
        if not len(rows):
            break
        trial = found[rows] + scale * step
        with np.errstate(all="ignore"):
            trial_misfit = problem.misfit(trial, measured[rows], centres[rows])
            kept = (cost - (trial_misfit**2).sum(axis=1)) / promised
        length, better = np.linalg.norm(step, axis=1), kept > 0
        radius = np.where(kept > 0.7, np.maximum(radius, 2 * length), np.where(kept > 0.2, radius, length / 4))
        if better.any():
            found[rows[better]], misfit[better] = trial[better], trial_misfit[better]
            jacobian[better] = problem.misfit_jacobian(trial[better])
    return rows


def _trusted_step(jacobian: np.ndarray, misfit: np.ndarray, radius: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best step of the linearised problem that is no longer than `radius`, and the fall in χ² that it promises."""
    left, singular, right = np.linalg.svd(jacobian, full_matrices=False)
    along = np.einsum("nrp,nr->np", left, misfit)
    damping = np.zeros((len(misfit), 1))
    for _ in range(8):
        # Newton's method on 1/length, which is nearly linear in the damping.
        step = singular * along / (singular**2 + damping)
        length = np.linalg.norm(step, axis=1, keepdims=True)
        slope = (step**2 / (singular**2 + damping)).sum(axis=1, keepdims=True) + 1e-300
        damping += np.maximum(length / radius[:, None] - 1, 0) * length**2 / slope
    promised = (singular * step * (2 * along - singular * step)).sum(axis=1)
    return -np.einsum("np,npq->nq", step, right), promised
