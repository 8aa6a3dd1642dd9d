"""Figures of what varies in a study: its sweep, and its uncertain inputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from scalebridge.configs.varying import in_words
from scalebridge.formatting import with_unit
from scalebridge.pipelines.case import Case
from scalebridge.reporting.page import colour, panels

_MOST_OUTPUTS, _MOST_CURVES, _MOST_CASES = 6, 8, 4


def sweep(cases: Sequence[Case]) -> Figure:
    """Against the swept key with the most values, with a curve for each combination of the others."""
    along = max(cases[0].swept, key=lambda key: len({str(case.swept.get(key)) for case in cases}))
    is_numeric = all(isinstance(case.swept.get(along), int | float) for case in cases)
    curves: dict[str, list[Case]] = {}
    for case in sorted(cases, key=lambda case: case.swept[along]) if is_numeric else cases:
        curves.setdefault(in_words({key: value for key, value in case.swept.items() if key != along}), []).append(case)
    names = [name for name in cases[0].units if all(name in case.units for case in cases)][:_MOST_OUTPUTS]
    figure, axes = panels(len(names), 2 if len(names) == 4 else 3, (3.8, 2.9))
    for axis, name in zip(axes, names, strict=True):
        for index, (label, own) in enumerate(list(curves.items())[:_MOST_CURVES]):
            places = [case.swept[along] if is_numeric else str(case.swept.get(along)) for case in own]
            found = [(case.statistics | case.implied)[name] for case in own]
            mean, low, high = np.array([[each.mean, each.q05, each.q95] for each in found]).T
            axis.plot(places, mean, "o-" if is_numeric else "o", color=colour(index), label=label, ms=4)
            if is_numeric and len(own) > 1:
                axis.fill_between(places, low, high, color=colour(index), alpha=0.15, lw=0)
                axis.plot(places, np.transpose([low, high]), color=colour(index), lw=0.6)
            else:
                axis.vlines(places, low, high, color=colour(index), alpha=0.3, lw=8)
        axis.set(xlabel=along, ylabel=with_unit(name, cases[0].units[name]))
    if len(curves) > 1:
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def sensitivity(cases: Sequence[Case], heading: str | None) -> Figure:
    """A row of panels for each of the first cases, or all outputs of the only one."""
    shown = [case for case in cases if case.sensitivity][:_MOST_CASES]
    names = list(shown[0].sensitivity)[: _MOST_OUTPUTS if len(shown) == 1 else 4]
    sources = list(shown[0].sensitivity[names[0]])
    columns = len(names) if len(shown) > 1 or len(names) <= 4 else 3
    figure, axes = panels(len(shown) * len(names), columns, (2.3, 1.3 + 0.4 * len(sources)))
    figure.set_figwidth(figure.get_figwidth() + 0.075 * min(max(map(len, sources)), 48))
    for place, axis in enumerate(axes):
        case, name = shown[place // len(names)], names[place % len(names)]
        if name in case.sensitivity:
            _indices(axis, [case.sensitivity[name][source] for source in sources], sources)
        axis.set(xlim=(0, 1.02), xlabel=f"share of the variance of {name}")
        if heading and not place % columns:
            axis.set_title(in_words(case.swept or {heading: case.label}), loc="left").set_in_layout(False)
            axis.set_title(" ")
        axis.tick_params(labelleft=place % columns == 0)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def _indices(axis: Any, found: Sequence[Any], sources: Sequence[str]) -> None:
    places = np.arange(len(found))
    for index, (kind, label) in enumerate((("first", "alone (first order)"), ("total", "with interactions (total)"))):
        values = np.array([getattr(each, kind) for each in found])
        reach = np.abs(np.array([getattr(each, f"{kind}_interval") for each in found]).T - values)
        axis.barh(places + 0.4 * index - 0.2, values, 0.38, xerr=reach, color=colour(5 * index), label=label)
    axis.set(yticks=places, yticklabels=sources, ylim=(len(found) - 0.4, -0.6))
