"""Algorithm 2: an expansion for a random vector that is known only through samples."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from scalebridge.surrogates.arrays import Array
from scalebridge.surrogates.chaos.design import normal_design
from scalebridge.surrogates.chaos.expansion import Expansion, germ_names
from scalebridge.surrogates.chaos.regression import Model, regress
from scalebridge.surrogates.chaos.transport import MOST_MAPPED_AXES, fit_transport_map
from scalebridge.surrogates.chaos.whitening import Whitening

FINE = "fine"
_MOST_FITTED_SAMPLES = 4000
_FEWEST_FOR_A_SHAPE = 50
_MOMENT_DRAWS = 2**13
_MOST_CORRECTIONS = 12
_CLOSE_ENOUGH = 0.01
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

    Mean and covariance come from all samples, the shape from the first few thousand. Axes that the map leaves alone
    are taken as independent, each with its own shape if it is clearly not normal.
    """
    from scipy.stats import normaltest, rankdata

    some = samples[:_MOST_FITTED_SAMPLES]
    principal = Whitening.of(samples)
    if not principal.rank:
        return Expansion.constant(principal.mean), SampleFit(1, {}, 1, {}, np.empty((len(some), 0)))
    # What a triangular map can express depends on the axes: try the outputs' own, and the principal ones.
    rank = principal.rank
    frames = [principal, principal.triangular()] if 1 < rank <= MOST_MAPPED_AXES else [principal]
    candidates = [(frame, frame.apply(some), fit_transport_map(frame.apply(some))) for frame in frames]
    whitening, white, transport = max(candidates, key=lambda each: each[2].held_out_gains[each[2].order])
    germ_values = transport.evaluate(white)
    # A polynomial map cannot undo a hard edge. Ranks finish its work, and keep it monotone and triangular.
    scores = ndtri((rankdata(germ_values, axis=0) - 0.5) / len(white))

    jointly = min(rank, MOST_MAPPED_AXES) if transport.order > 1 else 0
    groups = [list(range(jointly))] * bool(jointly) + [[axis] for axis in range(jointly, rank)]
    germs, shaped, fits = germ_names(FINE, rank), Expansion.constant(np.zeros(rank)), []
    for axes in groups:
        names = tuple(germs[axis] for axis in axes)
        part = Expansion(names[:1], np.array([[0], [1]]), np.array([[0.0], [1.0]]))
        if axes[0] < jointly or (len(white) >= _FEWEST_FOR_A_SHAPE and normaltest(white[:, axes[0]]).pvalue < 0.01):
            fits.append(regress(names, scores[:, axes], white[:, axes], _HIGHEST_ORDER, 0.01, _has_tame_tails))
            part = _standardised(fits[-1].expansion)
        shaped += part.mapped(np.eye(rank)[:, axes])
    order, errors = max(((fit.order, fit.held_out_errors) for fit in fits), key=lambda pair: pair[0], default=(1, {}))
    record = SampleFit(transport.order, transport.held_out_gains, order, errors, germ_values)
    return shaped.mapped(whitening.factor, whitening.mean), record


def with_moments_of(values: np.ndarray, expansion: Expansion, transform: Model) -> Expansion:
    """Shift and stretch each output until transform(expansion) has the means and spreads of `values`.

    An exponential magnifies small faults in the tails, and it is the transformed values that users read.
    """
    mean, std = values.mean(axis=0), values.std(axis=0, ddof=len(values) > 1)
    if len(values) < _FEWEST_FOR_A_SHAPE or not expansion.std.all():
        return expansion
    points = normal_design(_MOMENT_DRAWS, len(expansion.germs))
    for _ in range(_MOST_CORRECTIONS):
        draws = transform(expansion.evaluate(points))
        stretch, shift = std / draws.std(axis=0), (mean - draws.mean(axis=0)) / std
        if max(np.abs(stretch - 1).max(), np.abs(shift).max()) < _CLOSE_ENOUGH:
            break
        stretch = stretch.clip(0.8, 1.25)
        expansion = expansion.mapped(
            np.diag(stretch), (1 - stretch) * expansion.mean + shift.clip(-0.3, 0.3) * expansion.std
        )
    return expansion


def _has_tame_tails(white: Expansion) -> bool:
    """A polynomial can fit every sample and still run wild beyond them, which shows in its variance."""
    return bool(np.abs(np.linalg.eigvalsh(white.covariance) - 1).max() < _LARGEST_VARIANCE_MISMATCH)


def _standardised(white: Expansion) -> Expansion:
    """Mapped samples are only nearly normal, so the regression misses their moments slightly. Restore them."""
    variances, axes = np.linalg.eigh(white.covariance)
    correction = axes / np.sqrt(variances) @ axes.T
    return white.mapped(correction, -correction @ white.mean)
