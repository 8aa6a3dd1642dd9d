"""Commands for the stiffness of an image."""

from pathlib import Path
from typing import Annotated, Any

import typer

import scalebridge
from scalebridge.cli.common import Json, print_json, working
from scalebridge.cli.images import (
    Above,
    Below,
    ElasticPhases,
    Image,
    OneSolid,
    Pore,
    ResolutionWork,
    Threads,
    elastic_phases,
    with_reading_options,
)
from scalebridge.cli.terminal import print_table, say
from scalebridge.formatting import resolution_remarks, stiffness_tables
from scalebridge.names import ElasticBoundary

app = typer.Typer()


@app.command()
@with_reading_options
def stiffness(
    image: Image,
    phase: ElasticPhases = None,
    solid: OneSolid = None,
    pore: Pore = None,
    below: Below = None,
    above: Above = None,
    boundary: Annotated[
        ElasticBoundary, typer.Option(case_sensitive=False, help="mixed suits a scan; displacement overestimates.")
    ] = "mixed",
    tolerance: Annotated[float, typer.Option(help="Error of every entry, over the largest.")] = 1e-4,
    resolution: ResolutionWork = "quick",
    threads: Threads = None,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Write a report, and fields for ParaView.")] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Elastic tensor and moduli of an image, with their bounds."""
    with working():
        result = scalebridge.stiffness(
            image,
            elastic_phases(phase),
            solid=solid,
            pore=pore,
            below=below,
            above=above,
            boundary=boundary,
            tolerance=tolerance,
            resolution=resolution,
            threads=threads,
            out=out,
            **reading,
        )
    if as_json:
        print_json(result.summary())
        return
    say(
        f"{Path(image).name}: {' × '.join(map(str, result.shape))}, {result.boundary} boundary", *result.reading.lines()
    )
    say(f"{'Pore is' if solid else 'The phases are'} {result.reading.phases}.")
    for header, *rows in stiffness_tables(result):
        say("")
        print_table(header, rows)
    say(
        "",
        *result.remarks(),
        *resolution_remarks(result.extrapolated),
        *([f"Report: {out}/report.html"] if out else []),
    )
