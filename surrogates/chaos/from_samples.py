"""Algorithm 2: an expansion for a random vector that is known only through samples."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from scalebridge.surrogates.arrays import Array
from scalebridge.surrogates.chaos.expansion import Expansion, germ_names
from scalebridge.surrogates.chaos.regression import regress
from scalebridge.surrogates.chaos.transport import MOST_MAPPED_AXES, fit_transport_map
from scalebridge.surrogates.chaos.whitening import Whitening
from scalebridge.surrogates.shapes.empirical import normal_scores

FINE = "fine"
_MOST_FITTED_SAMPLES = 4000
_FEWEST_FOR_A_SHAPE = 50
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


@dataclass(frozen=True, eq=False)
class SampleExpansion:
    """An expansion that goes on linearly beyond the samples that it was fitted to, where its polynomials run wild."""

    expansion: Expansion
    curved: tuple[tuple[int, ...], ...] = ()
    """The groups of germs that enter above the first order."""
    fitted: int = 0
    """Of that many samples, one lies outside the ball in which a group's polynomials hold."""

    @property
    def dimensions(self) -> int:
        return self.expansion.dimensions

    def evaluate(self, germs: np.ndarray) -> np.ndarray:
        inside = germs.copy()
        for axes in self.curved:
            radius = np.sqrt(chdtri(len(axes), 1 / self.fitted))
            inside[:, axes] *= radius / np.maximum(np.linalg.norm(germs[:, axes], axis=1, keepdims=True), radius)
        powers = self.expansion.powers
        slopes = (powers.T * (powers.sum(axis=1) == 1)) @ self.expansion.coefficients
        return self.expansion.evaluate(inside) + (germs - inside) @ slopes


def expand_samples(samples: np.ndarray) -> tuple[SampleExpansion, SampleFit]:
    """An expansion in germs `fine.i` for samples (n, size) in random order.

    All samples set the axes and their scale, and the first few thousand the shape. Axes that the map leaves alone
    are taken as independent, each with its own shape if it is clearly not normal.
    """
    from scipy.stats import normaltest

    some = samples[:_MOST_FITTED_SAMPLES]
    principal = Whitening.of(samples)
    if not principal.rank:
        return SampleExpansion(Expansion.constant(principal.mean)), SampleFit(1, {}, 1, {}, np.empty((len(some), 0)))
    # What a triangular map can express depends on the axes: try the outputs' own, and the principal ones.
    rank = principal.rank
    frames = [principal, principal.triangular()] if 1 < rank <= MOST_MAPPED_AXES else [principal]
    candidates = [(frame, frame.apply(some), fit_transport_map(frame.apply(some))) for frame in frames]
    # Where neither map gains anything, take the axes along which there is most shape to find.
    whitening, white, transport = max(
        candidates, key=lambda each: (each[2].held_out_gains[each[2].order], _non_normality(each[1]))
    )
    germ_values = transport.evaluate(white)
    # A polynomial map cannot undo a hard edge. Ranks finish its work, and keep it monotone and triangular.
    scores = normal_scores(germ_values)

    jointly = min(rank, MOST_MAPPED_AXES) if transport.order > 1 else 0
    groups = [list(range(jointly))] * bool(jointly) + [[axis] for axis in range(jointly, rank)]
    germs, shaped, fits = germ_names(FINE, rank), Expansion.constant(np.zeros(rank)), {}
    for axes in groups:
        names = tuple(germs[axis] for axis in axes)
        part = Expansion(names[:1], np.array([[0], [1]]), np.array([[0.0], [1.0]]))
        if axes[0] < jointly or (len(white) >= _FEWEST_FOR_A_SHAPE and normaltest(white[:, axes[0]]).pvalue < 0.01):
            fits[tuple(axes)] = regress(names, scores[:, axes], white[:, axes], _HIGHEST_ORDER, 0.01, _has_tame_tails)
            part = fits[tuple(axes)].expansion
        shaped += part.mapped(np.eye(rank)[:, axes])
    orders = [(fit.order, fit.held_out_errors) for fit in fits.values()]
    order, errors = max(orders, key=lambda pair: pair[0], default=(1, {}))
    record = SampleFit(transport.order, transport.held_out_gains, order, errors, germ_values)
    curved = tuple(axes for axes, fit in fits.items() if fit.order > 1)
    return SampleExpansion(shaped.mapped(whitening.factor, whitening.mean), curved, len(white)), record


def _non_normality(white: np.ndarray) -> float:
    """Jarque and Bera's measure, summed over the axes."""
    return float(((white**3).mean(axis=0) ** 2 + ((white**4).mean(axis=0) - 3) ** 2 / 4).sum())


def _has_tame_tails(white: Expansion) -> bool:
    """A polynomial can fit every sample and still run wild between and beyond them, which shows in its variance."""
    return bool(np.abs(np.linalg.eigvalsh(white.covariance) - 1).max() < _LARGEST_VARIANCE_MISMATCH)
