"""Principal axes of samples, scaled to unit variance."""

from dataclasses import dataclass

import numpy as np

_ROUNDING = 1e-13
_DEPENDENT = 1e-7


@dataclass(frozen=True)
class Whitening:
    """x = mean + factor z, with z uncorrelated. Constant and linearly dependent outputs get no axis of their own."""

    mean: np.ndarray
    factor: np.ndarray
    """(size, rank), the axis of largest variance first."""
    inverse: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray) -> Whitening:
        mean = samples.mean(axis=0)
        spread = samples.std(axis=0)
        varies = spread > _ROUNDING * np.abs(mean)
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
        _, singular, axes = np.linalg.svd((samples - mean) * scale, full_matrices=False)
        kept = singular > _DEPENDENT * singular[0]
        lengths = singular[kept] / np.sqrt(max(len(samples) - 1, 1))
        axes = axes[kept] * np.where(axes[kept].sum(axis=1) < 0, -1, 1)[:, None]
        return cls(mean, (spread * varies)[:, None] * axes.T * lengths, axes * scale / lengths[:, None])

    @property
    def rank(self) -> int:
        return self.factor.shape[1]

    def triangular(self) -> Whitening:
        """Turned so that the first axis is the first output, the second what is new in the second, and so on."""
        rotation, upper = np.linalg.qr(self.factor.T)
        rotation = rotation * np.where(np.diag(upper) < 0, -1, 1)
        return Whitening(self.mean, self.factor @ rotation, rotation.T @ self.inverse)

    def apply(self, samples: np.ndarray) -> np.ndarray:
        return (samples - self.mean) @ self.inverse.T
