"""Commands about many cores."""

from dataclasses import asdict
from typing import Annotated

import typer

import scalebridge
from scalebridge import reporting
from scalebridge.cli.common import Address, Json, Sets, StudyName, default_folder, print_json, working
from scalebridge.cli.terminal import print_table, say
from scalebridge.errors import InputError

app = typer.Typer()


@app.command()
def scaling(
    study: StudyName,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Default: runs/STUDY-scaling.")] = None,
    sets: Sets = None,
    workers: Annotated[str, typer.Option(metavar="1,2,4", help="Default: doublings up to all cores.")] = "",
    repeats: Annotated[int, typer.Option(help="Take the fastest of this many runs of each size.")] = 1,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Measure strong and weak scaling of a study."""
    out = out or f"{default_folder(study)}-scaling"
    with working():
        counts = workers.replace(",", " ").split()
        if not all(map(str.isdecimal, counts)):
            raise InputError(f"--workers takes whole numbers, as in 1,2,4, not {workers!r}")
        result = scalebridge.scaling(
            study, out, sets or (), workers=list(map(int, counts)), repeats=repeats, address=address
        )
    if as_json:
        print_json(result.summary())
        return
    header, *rows = reporting.scaling.timing_rows(result)
    print_table(header, rows)
    say(*reporting.scaling.projection_lines(result), f"Report: {out}/report.html")


@app.command()
def specimen(study: StudyName = "concrete", sets: Sets = None, realisation: int = 0, as_json: Json = False) -> None:
    """Solve one large concrete specimen, under mpiexec."""
    with working():
        result = scalebridge.specimen(study, sets or (), realisation=realisation)
    if as_json:
        print_json(asdict(result))
        return
    say(f"{result.bars:,} bars, {result.unknowns:,} unknowns; matrix entries by rank: {result.entries_by_rank}")
    rows = [[f"{name} [N·mm]", f"{energy:.10g}"] for name, energy in result.energy.items()]
    print_table(
        ["", "value"], rows + [[f"{name} [MPa]", f"{value:.6g}"] for name, value in (result.moduli or {}).items()]
    )
