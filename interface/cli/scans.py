"""The command that characterises scans."""

import sys
from typing import Annotated, Any

import typer

import scalebridge
from scalebridge.cli.common import Address, Json, default_folder, print_json, working
from scalebridge.cli.images import (
    FORMATS,
    Above,
    Axes,
    Below,
    ElasticPhases,
    OneSolid,
    Pore,
    ResolutionWork,
    Threads,
    elastic_phases,
    with_reading_options,
)
from scalebridge.cli.terminal import print_table, say
from scalebridge.formatting import printable
from scalebridge.names import ScanBoundary

app = typer.Typer()


@app.command()
@with_reading_options
def characterise(
    images: Annotated[list[str], typer.Argument(metavar="IMAGE", help=FORMATS)],
    out: Annotated[str | None, typer.Option(metavar="DIR", help="For the report. Default: runs/IMAGE.")] = None,
    pore: Pore = None,
    below: Below = None,
    above: Above = None,
    phase: ElasticPhases = None,
    solid: OneSolid = None,
    boundary: Annotated[
        ScanBoundary, typer.Option(case_sensitive=False, help="periodic suits an image that repeats.")
    ] = "sealed",
    axis: Axes = None,
    tolerance: Annotated[float | None, typer.Option(help="Of every solve. Default: each command's own.")] = None,
    resolution: ResolutionWork = "quick",
    workers: Annotated[int | None, typer.Option(help="Default: all that memory allows. 0 needs no Ray.")] = None,
    threads: Threads = None,
    address: Address = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Porosity, surface, diffusivity, permeability and stiffness of scans, on one page. The same command resumes."""
    from scalebridge.scan_tables import comparison, warnings_of

    out = out or default_folder(images[0])
    with working():
        result = scalebridge.characterise(
            images,
            out,
            pore=pore,
            below=below,
            above=above,
            phases=elastic_phases(phase),
            solid=solid,
            boundary=boundary,
            axes=axis,
            tolerance=tolerance,
            resolution=resolution,
            workers=workers,
            threads=threads,
            address=address,
            **reading,
        )
    if as_json:
        print_json(result.summary())
    else:
        header, *rows = comparison(result)
        print_table(header, rows)
        say(*(f"{scan.name}: {line}" for scan in result.scans for line in warnings_of(scan)))
        say(f"Report: {out}/report.html, and {out}/comparison.csv")
    for what, failure in result.failures:
        print(printable(f"error: {what}: {failure.message}"), file=sys.stderr)
    if result.failures:
        raise typer.Exit(2 if all(failure.is_bad_input for _, failure in result.failures) else 1)
