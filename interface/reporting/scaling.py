"""The report of a scaling study."""

import numpy as np
from matplotlib.figure import Figure

from scalebridge.ensemble.draft import Draft
from scalebridge.formatting import percent
from scalebridge.pipelines.scaling import PROJECTED_SECONDS, Scaling
from scalebridge.reporting.page import Plot, panels, write_report, write_summary

_PHASES = ("startup", "solve", "write", "other", "fit")


def timing_rows(result: Scaling) -> list[list[str]]:
    rows = [
        [
            each.mode,
            str(each.workers),
            str(each.realisations),
            *(f"{getattr(each, phase):.2f}" for phase in _PHASES),
            percent(each.efficiency, 3),
        ]
        for each in result.timings
    ]
    return [["scaling", "workers", "realisations", *(f"{phase} [s]" for phase in _PHASES), "efficiency"], *rows]


def projection_lines(result: Scaling) -> list[str]:
    return [
        f"A task costs the driver {result.dispatch_ms:.2f} ms to hand out and {result.gather_ms:.2f} ms to read back.",
        *(
            f"Projection, not a measurement: {PROJECTED_SECONDS // 60} minutes of work on {each.cores:,} cores is "
            f"{each.tasks:,} tasks, at most {percent(each.efficiency)} efficient."
            for each in result.projections
        ),
    ]


def publish_scaling(result: Scaling, draft: Draft) -> None:
    write_summary(draft, result.summary())
    plots = [Plot("scaling", "Efficiency, start-up and fit apart, and where the time goes.", lambda: _figure(result))]
    write_report(
        draft, "table.html.jinja", plots, title="Scaling", lines=projection_lines(result), tables=[timing_rows(result)]
    )


def _figure(result: Scaling) -> Figure:
    figure, (efficiency, *splits) = panels(3)
    for mode, axis in zip(("strong", "weak"), splits, strict=True):
        timings = [each for each in result.timings if each.mode == mode]
        workers, bottom = [str(each.workers) for each in timings], np.zeros(len(timings))
        efficiency.plot(workers, [100 * each.efficiency for each in timings], "o-", label=mode)
        for phase in _PHASES:
            seconds = np.array([getattr(each, phase) for each in timings])
            axis.bar(workers, seconds, bottom=bottom, label=phase)
            bottom = bottom + seconds
        axis.set(xlabel="workers", ylabel="seconds", title=f"{mode} scaling")
    efficiency.set(xlabel="workers", ylabel="efficiency [%]", ylim=(0, 115))
    efficiency.legend()
    splits[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure
