"""Commands that take in a laboratory's table, and hand results to other programs."""

from pathlib import Path
from typing import Annotated

import typer

import scalebridge
from scalebridge import pipelines
from scalebridge.cli.common import Json, RunFolder, Sets, default_folder, print_json, working
from scalebridge.cli.terminal import print_table, say
from scalebridge.exporting import DRAWS_IN_A_TABLE, format_of
from scalebridge.formatting import meeting_rows, population_rows
from scalebridge.names import CellLayer, ExportFormat, Symmetry
from scalebridge.tables import publish_beside_others

app = typer.Typer()
OneCase = Annotated[str | None, typer.Option(metavar="LABEL", help="One of the run's cases.")]


@app.command()
def calibrate(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="CSV or a workbook, with a row for each specimen.")],
    out: Annotated[str | None, typer.Option(metavar="DIR", help="The report's folder. Default: runs/TABLE.")] = None,
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Any positive quantity. Default: the elastic moduli.")
    ] = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Treat each value of this column apart.")] = None,
    noise: Annotated[float, typer.Option(help="Relative standard deviation of one measurement.")] = 0.0,
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet, if several hold specimens.")] = None,
    prior: Annotated[str | None, typer.Option(metavar="DIR", help="Update the posterior of this run.")] = None,
    bias: Annotated[float | None, typer.Option(help="Relative standard deviation of its bias. Default: 0.1.")] = None,
    case: OneCase = None,
    parameter: Annotated[str | None, typer.Option(metavar="NAME", help="Which of its results was measured.")] = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Distributions and characteristic values from a lab table, alone or with a simulation as the prior."""
    with working():
        result = scalebridge.calibrate(
            table,
            out,
            sets or (),
            column=column,
            by=by,
            noise=noise,
            sheet=sheet,
            prior=prior,
            bias=bias,
            case=case,
            parameter=parameter,
        )
        out = out or publish_beside_others(result, default_folder(table))
    if as_json:
        print_json(result.summary())
        return
    if isinstance(result, pipelines.results.Update):
        header, *rows = meeting_rows(result)
        print_table(header, rows)
        say("")
    header, *rows = population_rows(result)
    print_table(header, rows)
    say(*result.notes(), f"Report: {out}/report.html")


@app.command()
def export(
    folder: RunFolder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A file that does not exist yet.")],
    format: Annotated[
        ExportFormat | None,
        typer.Option(case_sensitive=False, help="Default: abaqus for .inp, pybamm for .json, else csv."),
    ] = None,
    case: OneCase = None,
    quantile: Annotated[float | None, typer.Option(help="In place of the mean, as in 0.05.")] = None,
    samples: Annotated[int | None, typer.Option(help="Draws for each case. Default: 10,000 for csv.")] = None,
    seed: int = 0,
    symmetry: Annotated[Symmetry, typer.Option(case_sensitive=False, help="For abaqus.")] = "auto",
    unit: Annotated[str, typer.Option(help="For abaqus: of moduli and stresses.")] = "MPa",
    layer: Annotated[CellLayer, typer.Option(case_sensitive=False, help="For pybamm.")] = "positive",
    axis: Annotated[int | None, typer.Option(help="For pybamm: through the layer. Default: the mean of all.")] = None,
    as_json: Json = False,
) -> None:
    """Write results as draws in a CSV file, as Abaqus material cards, or as PyBaMM's parameters."""
    format = format_of(out, format)
    with working():
        scalebridge.export(
            folder,
            out,
            samples,
            seed,
            format=format,
            case=case,
            quantile=quantile,
            symmetry=symmetry,
            unit=unit,
            layer=layer,
            axis=axis,
        )
    samples = samples or (DRAWS_IN_A_TABLE if format == "csv" else None)
    print_json({format: str(out), "samples": samples}) if as_json else say(f"Wrote {out}")
