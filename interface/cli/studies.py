"""Commands that run studies and read their folders."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

import scalebridge
from scalebridge.cli.common import (
    Address,
    Json,
    Out,
    RetryFailed,
    RunFolder,
    Sets,
    StudyName,
    default_folder,
    print_json,
    working,
)
from scalebridge.cli.terminal import print_budget, print_table, say
from scalebridge.formatting import number, sensitivity_rows, spread, with_unit

if TYPE_CHECKING:
    from scalebridge.ensemble.views import Status
    from scalebridge.pipelines.results import Upscaling

app = typer.Typer()
_MOST_COLUMNS = 4


@app.command()
def upscale(
    study: StudyName,
    out: Out = None,
    sets: Sets = None,
    address: Address = None,
    retry_failed: RetryFailed = False,
    as_json: Json = False,
) -> None:
    """Solve an ensemble, and up-scale it to a posterior with a report. The same command resumes."""
    out = out or default_folder(study)
    with working():
        result = scalebridge.upscale(study, out, sets or (), address=address, retry_failed=retry_failed)
    if as_json:
        print_json(result.summary())
    else:
        print_posterior(result)
        say(f"Solved {result.run.solved} realisations and reused {result.run.reused}.", f"Report: {out}/report.html")


@app.command()
def generate(
    study: StudyName,
    out: Out = None,
    sets: Sets = None,
    address: Address = None,
    retry_failed: RetryFailed = False,
    as_json: Json = False,
) -> None:
    """Solve the ensemble alone, for example a training set. The same command resumes."""
    out = out or default_folder(study)
    with working():
        state = scalebridge.generate(study, out, sets or (), address=address, retry_failed=retry_failed)
    _print_status(state, out, as_json)


@app.command()
def status(folder: RunFolder, as_json: Json = False) -> None:
    """Show how far a run has come, also while it is going."""
    with working():
        state = scalebridge.status(folder)
    _print_status(state, folder, as_json)


@app.command()
def report(folder: RunFolder, as_json: Json = False) -> None:
    """Draw the report of a finished run again."""
    with working():
        path = scalebridge.report(folder)
    print_json({"report": path}) if as_json else say(f"Report: {path}")


@app.command()
def preset(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="A preset. Default: list them.")] = None,
    as_json: Json = False,
) -> None:
    """List the presets, or print one as a starting point for a study file."""
    with working():
        texts = scalebridge.preset(name)
    if as_json:
        print_json(texts)
    elif name:
        say(*(text.rstrip() for text in texts.values()))
    else:
        say(*(f"{name:<24}{text.splitlines()[0].lstrip('# ')}" for name, text in texts.items()))


def print_posterior(result: "Upscaling") -> None:
    cases = result.cases
    units = {name: unit for case in cases for name, unit in case.units.items()}
    columns = [[result.case_dimension, *(str(case.label) for case in cases)]] if result.case_dimension else []
    columns.append(["n", *(str(case.realisations) for case in cases)])
    for name, unit in units.items():
        found = [(case, (case.statistics | case.implied).get(name)) for case in cases]
        cells = (f"{number(each.mean)} ± {spread(case, name)}" if each else "–" for case, each in found)
        columns.append([with_unit(name, unit), *cells])
    if len(cases[0].statistics) == 2:
        columns.append(["correlation", *(f"{case.correlation[0, 1]:.2f}" for case in cases)])
    columns.append(
        ["check", *(case.check.verdict.replace("failed", "FAILED") if case.check else "–" for case in cases)]
    )
    header, *rows = columns if len(units) > _MOST_COLUMNS else zip(*columns, strict=True)
    print_table(header, rows)
    say("Each is a mean ± the scatter between specimens. The means are uncertain by:")
    print_budget(result.budgets(), result.case_dimension)
    if indices := sensitivity_rows(result):
        print_table(indices[0], indices[1:])
        say("These are Sobol indices: shares of the scatter's variance. The report has their intervals.", "")
    say(*result.notes())


def _print_status(state: "Status", folder: str, as_json: bool) -> None:
    if as_json:
        print_json(asdict(state))
        return
    say(f"{folder}: {state.kind} study, {state.state}")
    rows = [[case.case or "", f"{case.finished}/{state.realisations}", len(case.failures)] for case in state.cases]
    print_table([state.case_dimension or "", "finished", "failed"], rows)
    failures = [failure for case in state.cases for failure in case.failures.items()]
    say(*(f"realisation {realisation} failed: {message}" for realisation, message in failures[:5]))
