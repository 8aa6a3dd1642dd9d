"""Algorithm 2: an expansion for a random vector that is known only through samples."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from scalebridge.surrogates.arrays import Array
from scalebridge.surrogates.chaos.expansion import Expansion, germ_names
from scalebridge.surrogates.chaos.regression import regress
from scalebridge.surrogates.chaos.transport import MOST_MAPPED_AXES, fit_transport_map
from scalebridge.surrogates.chaos.whitening import Whitening

FINE = "fine"
_MOST_FITTED_SAMPLES = 4000
_HIGHEST_ORDER = 5
_LARGEST_VARIANCE_MISMATCH = 0.3


@dataclass(frozen=True)
class SampleFit:
    """How the samples were turned into an expansion."""

    map_order: int
    held_out_gains: dict[int, float]
    expansion_order: int
    held_out_errors: dict[int, float]
    germ_values: Array
    """(n, germs) the mapped samples, which should look standard normal."""


def expand_samples(samples: np.ndarray) -> tuple[Expansion, SampleFit]:
    """An expansion in germs `fine.i` with the mean and covariance of the samples (n, size), and their shape.

    Mean and covariance come from all samples, the shape from the first few thousand.
    """
    whitening = Whitening.of(samples)
    if whitening.rank <= MOST_MAPPED_AXES:
        whitening = whitening.triangular()
    white = whitening.apply(samples[:_MOST_FITTED_SAMPLES])
    standard = Expansion.gaussian(FINE, np.zeros(whitening.rank), np.eye(whitening.rank))
    transport = fit_transport_map(white) if whitening.rank else None
    if transport is None or transport.order == 1:
        gains = transport.held_out_gains if transport else {}
        return standard.mapped(whitening.factor, whitening.mean), SampleFit(1, gains, 1, {}, white)

    germ_values = transport.evaluate(white)
    mapped = min(whitening.rank, MOST_MAPPED_AXES)
    # A polynomial map cannot undo a hard edge. Ranks finish its work, and keep it monotone and triangular.
    scores = ndtri((rankdata(germ_values[:, :mapped], axis=0) - 0.5) / len(white))
    fit = regress(germ_names(FINE, mapped), scores, white[:, :mapped], _HIGHEST_ORDER, 0.01, _has_tame_tails)
    leading = np.eye(whitening.rank, mapped)
    shaped = _standardised(fit.expansion).mapped(leading) + standard.mapped(
        np.eye(whitening.rank) - leading @ leading.T
    )
    return shaped.mapped(whitening.factor, whitening.mean), SampleFit(
        transport.order, transport.held_out_gains, fit.order, fit.held_out_errors, germ_values
    )


def _has_tame_tails(white: Expansion) -> bool:
    """A polynomial can fit every sample and still run wild beyond them, which shows in its variance."""
    return bool(np.abs(np.linalg.eigvalsh(white.covariance) - 1).max() < _LARGEST_VARIANCE_MISMATCH)


def _standardised(white: Expansion) -> Expansion:
    """Mapped samples are only nearly normal, so the regression misses their moments slightly. Restore them."""
    variances, axes = np.linalg.eigh(white.covariance)
    correction = axes / np.sqrt(variances) @ axes.T
    return white.mapped(correction, -correction @ white.mean)
