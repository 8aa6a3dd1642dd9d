"""The error budget as a figure and a table."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from scalebridge.formatting import budget_remarks, budget_rows
from scalebridge.names import SOURCE_WORDS
from scalebridge.reporting.page import Plot, colour, panels
from scalebridge.surrogates.budget import Budget

_MOST_CASES, _MOST_MEANS = 8, 4
_SMALLEST = 1e-5
"""In per cent; less is drawn as this."""


def budget_plot(budgets: Mapping[str, Budget], heading: str | None) -> Plot:
    caption = "Standard uncertainty of the mean from each source, and from all together. Note the logarithmic scale."
    return Plot("budget", caption, lambda: _bars(dict(islice(budgets.items(), _MOST_CASES)), heading))


def budget_section(budgets: Mapping[str, Budget], heading: str | None) -> dict[str, Any]:
    return {"rows": budget_rows(budgets, heading), "remarks": budget_remarks(budgets, heading)}


def _bars(budgets: Mapping[str, Budget], heading: str | None) -> Figure:
    first = next(iter(budgets.values()))
    worst = sorted(first.means, key=lambda name: -first.means[name].relative)[:_MOST_MEANS]
    names = [name for name in first.means if name in worst]
    figure, axes = panels(len(names), 3 if len(names) == 3 else 2, (4.2, 2.2 + 0.15 * len(budgets)))
    places, height = np.arange(len(SOURCE_WORDS) + 1), 0.8 / len(budgets)
    reference = "mean diagonal" if first.of_matrix else "mean"
    top = max(100 * each.relative for budget in budgets.values() for each in budget.means.values())
    for axis, name in zip(axes, names, strict=True):
        for index, (label, budget) in enumerate(budgets.items()):
            if mean := budget.means.get(name):
                shares = 100 * np.array([*map(mean.share, SOURCE_WORDS), mean.relative], float)
                shown = np.maximum(shares, 1.3 * _SMALLEST)
                axis.barh(places - 0.4 + (index + 0.5) * height, shown, height, color=colour(index), label=label)
        for place, source in enumerate(SOURCE_WORDS):
            if all(source in budget.unmeasured for budget in budgets.values()):
                axis.text(1.3 * _SMALLEST, place, "not measured", va="center", color="grey")
        axis.axhline(places[-1] - 0.5, color="grey", lw=0.6)
        axis.set(xscale="log", xlim=(_SMALLEST, max(2 * top, 1)), ylim=(places[-1] + 0.6, -0.6), title=name)
        axis.set(yticks=places, yticklabels=[*SOURCE_WORDS, "total"], xlabel=f"per cent of the {reference}")
        axis.xaxis.set_major_locator(LogLocator(100, numticks=9))
        axis.xaxis.set_major_formatter("{x:g}")
        axis.minorticks_off()
        axis.grid(axis="x", lw=0.4)
        axis.set_axisbelow(True)
    if heading:
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", title=heading)
    return figure
