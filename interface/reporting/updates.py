"""The report of a simulated posterior that specimens have updated."""

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

from scalebridge.ensemble.draft import Draft
from scalebridge.formatting import meeting_rows, population_rows, with_unit
from scalebridge.pipelines.results import Update
from scalebridge.reporting.page import Plot, colour, panels, write_report, write_summary
from scalebridge.reporting.spreadsheet import DRAWS_IN_A_REPORT, draws_as_csv

_MOST_PANELS, _ENDS = 12, slice(3, -3)
_MEANING = (
    "The prior is the simulation with its own uncertainty and an unknown bias of the model. The scatter is that "
    "between specimens. One further specimen in twenty is expected to fall below the 5 % value."
)


def publish_update(result: Update, draft: Draft) -> None:
    write_summary(draft, result.summary())
    settings = result.configuration
    plot = Plot("update", "A further specimen before and after the measurements.", lambda: _together(result))
    write_report(
        draft,
        "table.html.jinja",
        [plot],
        title=f"The {settings['study']} study, updated with {settings['table']}",
        notes=result.notes(),
        lines=[_MEANING, f"The bias was given a standard deviation of {100 * settings['bias']:g} %."],
        tables=[meeting_rows(result), population_rows(result)],
    )
    draft.write("posterior.csv", draws_as_csv(result, DRAWS_IN_A_REPORT, seed=0))


def _together(result: Update) -> Figure:
    shown = [(group, *each) for group in result.cases for each in group.meetings.items()][:_MOST_PANELS]
    figure, axes = panels(len(shown), 3 if len(shown) > 4 else 2, (3.8, 2.6) if len(shown) > 1 else (6.5, 3.4))
    for axis, (group, name, meeting) in zip(axes, shown, strict=True):
        for (label, quantiles), style in zip(meeting.curves.items(), ("grey", colour(0)), strict=True):
            spacing = np.exp(gaussian_filter1d(np.log(np.gradient(quantiles).clip(1e-300)), 8, mode="nearest"))
            axis.plot(quantiles[_ENDS], 1 / len(quantiles) / spacing[_ENDS], color=style, label=label)
        axis.axvline(meeting.simulated, color="grey", ls="--", lw=1, label="simulated mean")
        axis.axvspan(
            *meeting.result.mean_interval, color=colour(0), alpha=0.15, lw=0, label="90 % interval of the mean"
        )
        axis.plot(meeting.data, np.zeros(len(meeting.data)), "|", ms=22, mew=1.5, color=colour(1), label="specimens")
        title = ", ".join(filter(None, [str(group.label or ""), "conflict" * meeting.conflict]))
        axis.set(
            xlabel=with_unit(name, meeting.result.unit),
            yticks=[],
            ylim=(0, None),
            title=title,
        )
        axis.locator_params("x", nbins=4)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
