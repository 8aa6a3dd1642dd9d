"""Figures of priors, posteriors and the fit behind them."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from scipy.ndimage import gaussian_filter
from scipy.special import ndtri

from scalebridge.formatting import with_unit
from scalebridge.pipelines.case import Case
from scalebridge.pipelines.findings import Picture
from scalebridge.pipelines.results import Posteriors
from scalebridge.reporting.page import colour, panels
from scalebridge.surrogates.quantities import Quantities

MOST_CASES = 8
_MOST_QUANTITIES = 6
_MOST_DOTS = 2048
_LETTERS_ACROSS, _INCHES_A_LETTER = 44, 0.08
_MOST_IN_AN_INNER_LEGEND, _LETTERS_IN_AN_INNER_LEGEND = 4, 16
_WIDE_PRIOR = 20
_ENCLOSED = (0.99, 0.9, 0.5)


class PosteriorFigures:
    def __init__(self, result: Posteriors) -> None:
        self._dimension = result.case_dimension
        self._all_cases = result.cases
        self._cases = result.cases[:MOST_CASES]
        self._parameters = result.cases[0].posterior.quantities
        self._shown = range(min(len(self._parameters.names), _MOST_QUANTITIES))
        self._draws = [case.posterior.even_draws() for case in self._cases]

    def _name(self, case: Case) -> str:
        return f"{self._dimension} {case.label}" if self._dimension else "posterior"

    def _legend(self, figure: Figure, axis: Any) -> None:
        longest = min(max(len(self._name(case)) for case in self._cases), _LETTERS_ACROSS)
        if len(self._cases) <= _MOST_IN_AN_INNER_LEGEND and longest <= _LETTERS_IN_AN_INNER_LEGEND:
            axis.legend()
            return
        figure.set_figwidth(figure.get_figwidth() + _INCHES_A_LETTER * longest + 0.6)
        figure.legend(*axis.get_legend_handles_labels(), loc="outside right center")

    def densities(self) -> Figure:
        count = len(self._shown)
        figure, axes = panels(2 * count, count, (4.6, 2.7) if count < 3 else (3.2, 2.6))
        prior = self._cases[0].prior.even_draws()
        for column in self._shown:
            wide, close = axes[column], axes[count + column]
            _prior_density(wide, prior[:, column])
            for index, (case, draws) in enumerate(zip(self._cases, self._draws, strict=True)):
                wide.axvline(draws[:, column].mean(), color=colour(index), lw=1)
                _density(close, draws[:, column], color=colour(index), label=self._name(case))
            wide.set(xlabel=_label(self._parameters, column), title="prior, and posterior means")
            close.set(xlabel=_label(self._parameters, column), title="posterior")
        axes[0].set_ylabel("density")
        axes[count].set_ylabel("density")
        self._legend(figure, axes[-1])
        return figure

    def measurements(self) -> Figure:
        measured = self._cases[0].measurements.quantities
        columns = np.unique(np.linspace(0, len(measured.names) - 1, _MOST_QUANTITIES).round().astype(int))
        figure, axes = panels(len(columns), size=(4.6, 3.0) if len(columns) < 3 else (3.6, 2.8))
        for axis, column in zip(axes, columns, strict=True):
            for index, case in enumerate(self._cases):
                fine = case.measurements.fine[:, column]
                if len(fine) >= 30 and np.ptp(fine) > 1e-9 * np.abs(fine).max():
                    axis.hist(fine, bins=30, density=True, histtype="stepfilled", alpha=0.25, color=colour(index))
                else:
                    axis.plot(fine, np.zeros(len(fine)), "|", ms=20, color=colour(index))
                _density(axis, case.measurements.coarse[:, column], color=colour(index), label=self._name(case))
            axis.set_xlabel(_label(measured, column))
        axes[0].set_ylabel("density")
        self._legend(figure, axes[-1])
        return figure

    def joint(self) -> Figure:
        figure, (before, after) = panels(2, size=(4.6, 3.8))
        _contours(before, self._cases[0].prior.even_draws(), "grey")
        for index, (case, draws) in enumerate(zip(self._cases, self._draws, strict=True)):
            if case.diagnostics.shape.name == "realisations":
                after.plot(*draws[:_MOST_DOTS, :2].T, ".", ms=3, color=colour(index))
            else:
                _contours(after, draws, colour(index))
            after.plot([], [], color=colour(index), label=self._name(case))
        for axis, title in ((before, "prior"), (after, "posterior")):
            axis.set(xlabel=_label(self._parameters, 0), ylabel=_label(self._parameters, 1), title=title)
        after.legend()
        return figure

    def spread(self) -> Figure:
        figure, (means, spreads) = panels(2, size=(4.6, 3.0))
        labels = [case.label for case in self._all_cases]
        style = "o" if isinstance(labels[0], str) else "o-"
        order = np.arange(len(labels)) if style == "o" else np.argsort(np.array(labels))
        positions = [labels[index] for index in order]
        for column in self._shown:
            name = self._parameters.names[column]
            mean, std = np.array(
                [[case.statistics[name].mean, case.statistics[name].std] for case in self._all_cases]
            ).T
            if (np.abs(mean) > std).any():
                means.errorbar(
                    positions, mean[order], std[order], fmt=style, capsize=3, label=_label(self._parameters, column)
                )
                spreads.plot(positions, 100 * (std / mean)[order], style, label=name)
        means.set(xlabel=self._dimension, ylabel="mean ± standard deviation")
        spreads.set(xlabel=self._dimension, ylabel="standard deviation over mean [%]", ylim=(0, None))
        if style == "o" and sum(len(str(label)) + 2 for label in labels) > _LETTERS_ACROSS:
            longest = min(max(len(str(label)) for label in labels), _LETTERS_ACROSS)
            figure.set_figheight(figure.get_figheight() + _INCHES_A_LETTER * longest)
            for axis in (means, spreads):
                axis.tick_params("x", labelrotation=90)
        if means.lines:
            means.legend()
        return figure

    def map_diagnostics(self) -> Figure:
        figure, (quantiles, pairs, orders) = panels(3)
        for index, case in enumerate(self._cases):
            if case.diagnostics.expansion is None:
                continue
            germs = case.diagnostics.expansion.germ_values
            expected = ndtri((np.arange(len(germs)) + 0.5) / len(germs))
            if germs.size:
                quantiles.plot(expected, np.sort(germs[:, :2], axis=0), color=colour(index), lw=1)
            if germs.shape[1] > 1:
                pairs.plot(*germs[:, :2].T, ".", ms=2, alpha=0.4, color=colour(index))
            gains = case.diagnostics.expansion.held_out_gains
            orders.plot(
                list(gains), np.maximum(list(gains.values()), -0.5), "o-", color=colour(index), label=self._name(case)
            )
        quantiles.axline((0, 0), slope=1, color="black", lw=0.6, ls="--")
        quantiles.set(xlabel="normal quantile", ylabel="quantile of mapped samples")
        pairs.set(xlabel="first germ", ylabel="second germ", aspect="equal")
        orders.set(xlabel="order of the map", ylabel="held-out log-likelihood gain", xlim=(0.7, 4.3))
        orders.xaxis.set_major_locator(MaxNLocator(integer=True))
        orders.legend()
        return figure


def specimen(picture: Picture) -> Figure:
    figure, (axis,) = panels(1, size=(5.6, 4.6))
    if picture.segments is None:
        drawn = axis.imshow(picture.values, cmap="cividis", interpolation="nearest")
    else:
        drawn = axis.add_collection(
            LineCollection(list(picture.segments), array=picture.values, cmap="copper_r", lw=0.9)
        )
        axis.autoscale()
        # The layout would cut off the label of a box whose shape is fixed.
        axis.set(xlabel="x [mm]", ylabel="y [mm]", aspect="equal", adjustable="datalim")
    figure.colorbar(drawn, label=picture.label)
    return figure


def _label(quantities: Quantities, column: int) -> str:
    return with_unit(quantities.names[column], quantities.units[column])


def _span(values: np.ndarray) -> tuple[float, float]:
    """It ends where the values do, so that smoothing draws nothing beyond a bound or an edge."""
    low, high = np.quantile(values, [0.001, 0.999])
    margin, least = 0.15 * (high - low), 1e-9 * abs(high) or 1e-100
    return max(low - margin, values.min()) - least, min(high + margin, values.max()) + least


def _density(axis: Any, values: np.ndarray, span: tuple[float, float] | None = None, **style: Any) -> None:
    counts, edges = np.histogram(values, 160, span or _span(values))
    smooth = gaussian_filter(counts / (len(values) * (edges[1] - edges[0])), 2.5)
    axis.plot((edges[1:] + edges[:-1]) / 2, smooth, **style)
    axis.update_datalim([(edges[0], 0)])
    axis.xaxis.set_major_locator(MaxNLocator(5))


def _prior_density(axis: Any, values: np.ndarray) -> None:
    """One that spans decades is drawn over its logarithm or, if it is signed, only where most of it lies."""
    typical, large = np.quantile(np.abs(values), [0.5, 0.97])
    is_wide = large > _WIDE_PRIOR * typical
    if is_wide and values.min() > 0:
        counts, edges = np.histogram(np.log(values), 80, density=True)
        axis.semilogx(np.exp((edges[1:] + edges[:-1]) / 2), gaussian_filter(counts, 1.5), color="grey")
        axis.xaxis.set(major_locator=LogLocator(numticks=4), major_formatter="{x:g}", minor_locator=NullLocator())
    else:
        low, high = np.quantile(values, [0.03 if values.min() < 0 else 0.001, 0.97])
        _density(axis, values, (-typical, typical) if is_wide and low < 0 else (low, high), color="grey")


def _contours(axis: Any, draws: np.ndarray, line_colour: str) -> None:
    pair = draws[:, :2]
    wide = pair.min() > 0 and (np.divide(*np.quantile(pair, [0.99, 0.01], axis=0)) > 8).any()
    first, second = (np.log(pair) if wide else pair).T
    counts, x, y = np.histogram2d(first, second, 90, [_span(first), _span(second)])
    if wide:
        x, y = np.exp(x), np.exp(y)
        axis.loglog()
    density = gaussian_filter(counts, 1.8)
    ranked = np.sort(density.ravel())[::-1]
    levels = np.unique(ranked[np.searchsorted(np.cumsum(ranked) / ranked.sum(), _ENCLOSED)])
    axis.contour((x[1:] + x[:-1]) / 2, (y[1:] + y[:-1]) / 2, density.T, levels, colors=line_colour, linewidths=1)
    axis.update_datalim([(x[0], y[0]), (x[-1], y[-1])])
    axis.autoscale()
    for ruler in (axis.xaxis, axis.yaxis):
        ruler.set_major_locator(LogLocator(subs=(1, 3) if x[-1] < 200 * x[0] else (1,)) if wide else MaxNLocator(5))
        ruler.set_major_formatter("{x:g}")
        ruler.set_minor_locator(NullLocator())
