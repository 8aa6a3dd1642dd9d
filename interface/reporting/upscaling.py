"""The report of an up-scaling or calibration run."""

from scalebridge.ensemble.draft import Draft
from scalebridge.formatting import population_rows, sensitivity_rows
from scalebridge.pipelines.results import Calibration, Posteriors, Update
from scalebridge.reporting.budget import budget_plot, budget_section
from scalebridge.reporting.distributions import MOST_CASES, PosteriorFigures, specimen
from scalebridge.reporting.page import Plot, write_report, write_summary
from scalebridge.reporting.spreadsheet import DRAWS_IN_A_REPORT, draws_as_csv
from scalebridge.reporting.studies import sensitivity, sweep
from scalebridge.reporting.updates import publish_update


def publish_any(result: Posteriors | Update, draft: Draft) -> None:
    publish_update(result, draft) if isinstance(result, Update) else PosteriorReport().publish(result, draft)


class PosteriorReport:
    def __init__(self) -> None:
        self._plots: list[Plot] = []

    def draw_ahead(self, result: Posteriors) -> None:
        """All figures but that of the error budget, which the result need not have yet."""
        self._plots = _plots(result)
        for plot in self._plots:
            _ = plot.drawn

    def publish(self, result: Posteriors, draft: Draft) -> None:
        """Write `summary.json`, `report.html`, `figures/` and `posterior.csv`."""
        write_summary(draft, result.summary())
        plots, budgets = self._plots or _plots(result), result.budgets()
        write_report(
            draft,
            "upscaling.html.jinja",
            [*plots, budget_plot(budgets, result.case_dimension)] if budgets else plots,
            result=result,
            sensitivity=sensitivity_rows(result),
            budget=budgets and budget_section(budgets, result.case_dimension),
            population=population_rows(result) if isinstance(result, Calibration) else None,
        )
        draft.write("posterior.csv", draws_as_csv(result, DRAWS_IN_A_REPORT, seed=0))


def _plots(result: Posteriors) -> list[Plot]:
    figures, first = PosteriorFigures(result), result.cases[0]
    some = f" (the first {MOST_CASES} of {len(result.cases)} cases)" if len(result.cases) > MOST_CASES else ""
    plots = [
        Plot("densities", f"Prior and posterior densities{some}.", figures.densities),
        Plot("energies", "Measurements (shaded or ticks) against the coarse model (lines).", figures.measurements),
    ]
    if picture := result.picture:
        plots.append(Plot("specimen", f"{picture.caption}.", lambda: specimen(picture)))
    if len(first.statistics) > 1:
        plots.append(Plot("joint", "Joint contours that enclose 50, 90 and 99 %, or the draws as dots.", figures.joint))
    if first.swept:
        plots.append(
            Plot("sweep", "Each mean, and the band that holds 90 % of the specimens.", lambda: sweep(result.cases))
        )
    elif len(result.cases) > 1:
        plots.append(Plot("spread", f"Mean and spread against {result.case_dimension}.", figures.spread))
    if any(
        case.diagnostics.expansion and case.diagnostics.expansion.germ_values.size for case in result.cases[:MOST_CASES]
    ):
        caption = "Mapped samples should follow the dashed line and form a round cloud."
        plots.append(Plot("map", caption, figures.map_diagnostics))
    if any(case.sensitivity for case in result.cases):
        caption = "Sobol indices, with their 90 % intervals."
        plots.append(Plot("sensitivity", caption, lambda: sensitivity(result.cases, result.case_dimension)))
    return plots
