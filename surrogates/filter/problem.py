"""The inverse problem that every form of the filter solves, and the check that they all face."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scalebridge.surrogates.chaos.design import normal_design
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.chaos.regression import Model

_CHECKED_DRAWS = 32
_DIFFERENCE_STEP = 1e-4


@dataclass(frozen=True)
class InverseProblem:
    """Find q such that model(q) + noise is distributed like the measurement."""

    prior: Expansion
    """Gaussian, in germs of its own."""
    model: Model
    measurement: Expansion
    noise_std: np.ndarray
    """(m,) positive."""

    @cached_property
    def noise(self) -> Expansion:
        return Expansion.gaussian("noise", np.zeros(len(self.noise_std)), np.diag(self.noise_std))

    @cached_property
    def _prior_whitening(self) -> np.ndarray:
        return np.linalg.inv(np.linalg.cholesky(self.prior.covariance))

    def misfit(self, parameters: np.ndarray, measured: np.ndarray, centres: np.ndarray | None = None) -> np.ndarray:
        """(n, m + p) residuals whose squared norm is twice the negative log-posterior of one measurement.

        `centres` stand in for the prior's mean.
        """
        centres = self.prior.mean if centres is None else centres
        data = (self.model(parameters) - measured) / self.noise_std
        return np.hstack([data, (parameters - centres) @ self._prior_whitening.T])

    def misfit_jacobian(self, parameters: np.ndarray) -> np.ndarray:
        """(n, m + p, p), by central differences."""
        count, size = parameters.shape
        steps = _DIFFERENCE_STEP * self.prior.std
        shifted = parameters[:, None, None, :] + np.array([np.diag(steps), -np.diag(steps)])
        values = self.model(shifted.reshape(-1, size)).reshape(count, 2, size, -1)
        data = (values[:, 0] - values[:, 1]) / (2 * steps[:, None] * self.noise_std)
        return np.concatenate(
            [data.swapaxes(1, 2), np.broadcast_to(self._prior_whitening, (count, size, size))], axis=1
        )

    def linearised(self, parameters: np.ndarray, measured: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At each row of parameters, the Gauss–Newton step (n, p) and the posterior's local covariance (n, p, p)."""
        with np.errstate(all="ignore"):
            jacobian, misfit = self.misfit_jacobian(parameters) * self.prior.std, self.misfit(parameters, measured)
        if not (np.isfinite(jacobian).all() and np.isfinite(misfit).all()):
            return np.full(parameters.shape, np.inf), np.tile(self.prior.covariance, (len(parameters), 1, 1))
        inverse = np.linalg.pinv(jacobian, rcond=1e-15) * self.prior.std[:, None]
        return -np.einsum("npr,nr->np", inverse, misfit), inverse @ inverse.swapaxes(1, 2)

    def inconsistency(self, posterior: Expansion) -> float:
        """How far a posterior is from solving the problem, in its own standard deviations.

        For draws of the measurement, the posterior's conditional mean should be a point where a Gauss–Newton step
        on the true model goes nowhere, and its remaining variance should be that of the local linearisation.
        """
        conditional = posterior.given(self.measurement.germs)
        points = normal_design(_CHECKED_DRAWS if self.measurement.germs else 1, len(self.measurement.germs))
        columns = [self.measurement.germs.index(germ) for germ in conditional.germs]
        estimates = conditional.evaluate(points[:, columns])
        steps, covariances = self.linearised(estimates, self.measurement.evaluate(points))
        expected_std = np.sqrt(conditional.std**2 + covariances.mean(axis=0).diagonal())
        shift = np.sqrt((steps**2).mean(axis=0)) / expected_std
        return float(max(shift.max(), np.abs(posterior.std / expected_std - 1).max()))
