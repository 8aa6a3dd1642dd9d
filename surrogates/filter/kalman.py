"""The Gauss–Markov–Kalman update of expansions (Eqs. 39–41)."""

import numpy as np

from scalebridge.surrogates.chaos.expansion import Expansion, on_joint_basis


def kalman_gain(prior: Expansion, prediction: Expansion) -> np.ndarray:
    """K = cov(q, y) cov(y)⁻¹, where the prediction y includes its noise.

    The basis is orthonormal, so this is a least-squares problem in the coefficients. Solving it as one avoids
    squaring the condition number, which matters when the noise is a millionth of the prior's spread.
    """
    q, y = on_joint_basis([prior, prediction])
    scale = np.where(y.std > 0, y.std, 1)
    return np.linalg.lstsq(y.coefficients[1:] / scale, q.coefficients[1:], rcond=1e-13)[0].T / scale


def kalman_update(prior: Expansion, prediction: Expansion, measurement: Expansion) -> Expansion:
    """q_a = q + K (y_f − y_c), term by term over the joint basis of all germs."""
    return prior + (measurement - prediction).mapped(kalman_gain(prior, prediction))
