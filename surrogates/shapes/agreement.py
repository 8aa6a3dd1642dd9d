"""How far draws are from data, and how far they may be."""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy.special import ndtri

from scalebridge.surrogates.distribution import correlation

# How often one comparison may reject a right fit. That costs little in `closeness`: another shape takes over.
_FALSE_ALARMS_UNSEEN, _FALSE_ALARMS_SEEN = 2e-4, 5e-3
_ROUNDING = 1e-9
_FEWEST_APART = 8
_TAIL = 80
_MOST_RANKED = 2**13
_MOST_NEIGHBOURS = 1000


@dataclass(frozen=True)
class Gap:
    """Of the quantity, or the pair of them, that is worst against its limit."""

    value: float
    limit: float

    @classmethod
    def worst(cls, values: np.ndarray | float, limits: np.ndarray | float) -> Gap:
        values, limits = np.broadcast_arrays(np.nan_to_num(np.ravel(values), nan=1e300), np.ravel(limits))
        place = np.argmax(values.clip(0, 1e200) / limits)
        return cls(float(max(values[place], 0)), float(limits[place]))


Gaps = dict[str, Gap]


def exceeded(gaps: Gaps) -> list[str]:
    return [name for name, gap in gaps.items() if gap.value > gap.limit]


def on_unseen(draws: np.ndarray, unseen: np.ndarray, count: int, slack: np.ndarray) -> Gaps:
    """Against those of `count` realisations that the draws were not fitted to. The limits are what chance allows.

    `quantiles` is the Kolmogorov–Smirnov distance, and `dependence` a difference of rank correlations.
    Values of a column that are within its `slack` count as equal.
    """
    chance = np.sqrt(1 / len(unseen) + 1 / (count - len(unseen)))
    columns = [_Column(*each) for each in zip(draws.T, unseen.T, slack, strict=True)]
    limit = chance * np.sqrt(np.log(2 * len(columns) / _FALSE_ALARMS_UNSEEN) / 2)
    gaps = {"quantiles": Gap.worst(np.array([column.distance() for column in columns]), limit)}
    if (ranks := _ranks(columns)) is not None:
        gaps["dependence"] = _dependence(*ranks, chance, _FALSE_ALARMS_UNSEEN)
    return gaps


def closeness(draws: np.ndarray, data: np.ndarray, slack: np.ndarray) -> Gaps:
    """Against the data that the draws were fitted to, which they must follow much more closely.

    `gaps` is the largest share of draws where there are no data, and `5 and 95 % values` is in standard deviations.
    `clusters` is the excess of points that lie nearest to their own set.
    """
    count, size = data.shape
    chance = count**-0.5
    columns = [_Column(*each) for each in zip(draws.T, data.T, slack, strict=True)]
    # Of the n + 1 gaps between sorted values, each holds an exponentially distributed share.
    emptiest = np.maximum(np.log(np.array([2, count]) * size / _FALSE_ALARMS_SEEN) / count, 0.002)
    gaps = {
        "quantiles": Gap.worst(np.array([column.distance() for column in columns]), max(1.13 * chance, 0.015)),
        "gaps": Gap.worst(np.array([column.emptiest() for column in columns]).max(axis=0), emptiest),
        "5 and 95 % values": Gap.worst(
            np.array([column.tail_error() for column in columns]) / _spread(data, slack), max(6 * chance, 0.05)
        ),
    }
    if (ranks := _ranks(columns)) is not None:
        gaps["dependence"] = _dependence(*ranks, max(chance, 0.012), _FALSE_ALARMS_SEEN)
        gaps["clusters"] = _clusters(*ranks)
    return gaps


def in_moments(draws: np.ndarray, data: np.ndarray, slack: np.ndarray) -> Gaps:
    """`mean` is in standard deviations, and limited to 1 % of a mean that cannot cancel too. `spread` is relative."""
    count, spread = len(data), _spread(data, slack)
    slack = slack + _ROUNDING * np.abs(data).mean(axis=0)
    one_signed = (data >= 0).all(axis=0) | (data <= 0).all(axis=0)
    one_per_cent = np.where(one_signed, 0.01 * np.abs(data.mean(axis=0)) / spread, np.inf)
    mean_error = np.abs(draws.mean(axis=0) - data.mean(axis=0)) - slack
    spread_error = np.abs(draws.std(axis=0) - data.std(axis=0, ddof=count > 1)) - slack
    gaps = {
        "mean": Gap.worst(mean_error / spread, one_per_cent.clip(1e-6, 0.05)),
        # The realisations themselves have the variance of a sample, not the estimate for its population.
        "spread": Gap.worst(spread_error / spread, 0.04 + 0.6 / count),
    }
    if (varied := data.std(axis=0) > 10 * slack).sum() > 1:
        gaps["correlation"] = Gap.worst(np.abs(correlation(draws[:, varied]) - correlation(data[:, varied])), 0.04)
    return gaps


def in_extremes(draws: np.ndarray, data: np.ndarray) -> Gaps:
    """How far the rarest draws reach beyond the data, over the length of the data's own tail. An edge has none."""
    ordered, tail = np.sort(data, axis=0), min(len(data) // 2, _TAIL)
    beyond = np.r_[ordered[0] - draws.min(axis=0), draws.max(axis=0) - ordered[-1]]
    lengths = np.r_[ordered[tail] - ordered[0], ordered[-1] - ordered[-1 - tail]]
    return {"extremes": Gap.worst(beyond / (lengths + np.tile(_ROUNDING * (1 + np.abs(ordered[-1])), 2)), 4.0)}


def _spread(data: np.ndarray, slack: np.ndarray) -> np.ndarray:
    return data.std(axis=0, ddof=len(data) > 1) + slack + _ROUNDING * np.abs(data).mean(axis=0) + 1e-300


class _Column:
    """One quantity's draws and data."""

    def __init__(self, draws: np.ndarray, data: np.ndarray, slack: float) -> None:
        self._draws, self._data, self._slack = draws, data, slack
        self._sorted_draws, self._sorted_data = np.sort(draws), np.sort(data)
        self._drawn_below, self._drawn_up_to = self._shares(self._sorted_draws, self._sorted_data)
        below, up_to = self._shares(self._sorted_data, self._sorted_data[:: max(len(data) // 1000, 1)])
        self.varies = len(data) * (1 - (up_to - below).max()) >= _FEWEST_APART and data.std() > 10 * slack

    def _shares(self, ordered: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of `ordered`: the share that is clearly below each value, and the share that is not clearly above it."""
        reach = self._slack + _ROUNDING * np.abs(values)
        below, up_to = ordered.searchsorted(values - reach), ordered.searchsorted(values + reach, "right")
        return below / len(ordered), up_to / len(ordered)

    def distance(self) -> float:
        steps = np.linspace(0, 1, len(self._data) + 1)
        return max((steps[1:] - self._drawn_up_to).max(), (self._drawn_below - steps[:-1]).max())

    def emptiest(self) -> tuple[float, float]:
        """The largest share of draws beyond either end of the data, and between any two neighbours."""
        shares = np.r_[self._drawn_below, 1] - np.r_[0, self._drawn_up_to]
        return shares[[0, -1]].max(), shares.max()

    def tail_error(self) -> float:
        """From the data's neighbouring values, since a quantile between two peaks may lie anywhere between them."""
        drawn = np.quantile(self._sorted_draws, [0.05, 0.95])
        places = np.array([0.05, 0.95]) * len(self._data)
        low, high = (self._sorted_data.take((places + way).astype(int), mode="clip") for way in (-1, 1))
        return (np.maximum(low - drawn, drawn - high) - self._slack - _ROUNDING * np.abs(drawn)).max()

    def ranks(self) -> tuple[np.ndarray, np.ndarray]:
        """Of draws and data, both among the draws, between −1 and 1. Equal values share their rank."""
        drawn, seen = (self._shares(self._sorted_draws, each[:_MOST_RANKED]) for each in (self._draws, self._data))
        return np.add(*drawn) - 1, np.add(*seen) - 1


def _ranks(columns: list[_Column]) -> tuple[np.ndarray, np.ndarray] | None:
    pairs = [column.ranks() for column in columns if column.varies]
    drawn, seen = (np.array([pair[side] for pair in pairs]).T for side in (0, 1))
    return (drawn, seen) if len(pairs) > 1 else None


def _dependence(drawn: np.ndarray, seen: np.ndarray, chance: float, false_alarms: float) -> Gap:
    """Correlations of the ranks and of their squares. The squares show curves, and extremes that coincide."""
    fitted, found = (correlation(np.hstack([ranks, ranks**2])) for ranks in (drawn, seen))
    quantity = np.tile(np.arange(drawn.shape[1]), 2)
    pairs = np.less.outer(quantity, quantity)
    # A rank's square goes with its sign, so the strong link between two ranks also makes their mixed terms vary.
    link = np.maximum(np.abs(fitted), np.abs(found))[quantity[:, None], quantity]
    errors = chance * (1 - np.maximum(fitted * found, 0)) * (1 + link**2 / 2)
    return Gap.worst(np.abs(fitted - found)[pairs], 0.02 - ndtri(false_alarms / (2 * pairs.sum())) * errors[pairs])


def _clusters(drawn: np.ndarray, seen: np.ndarray) -> Gap:
    """Sees what no pair of quantities shows, such as a constraint on three of them."""
    rng, count = np.random.default_rng(0), min(len(seen), _MOST_NEIGHBOURS)
    points = np.vstack([rng.choice(drawn, count, replace=False), rng.choice(seen, count, replace=False)])
    points += 1e-6 * rng.standard_normal(points.shape)
    nearest = scipy.spatial.KDTree(points).query(points, [2])[1][:, 0]
    own = (nearest < count) == (np.arange(2 * count) < count)
    return Gap.worst(own.mean() - 0.5, -ndtri(_FALSE_ALARMS_SEEN) * 0.45 / np.sqrt(count))
