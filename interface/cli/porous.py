"""Commands for images and porous cells."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import scalebridge
from scalebridge.cli.common import (
    Address,
    Json,
    Out,
    RetryFailed,
    Sets,
    StudyName,
    default_folder,
    print_json,
    working,
)
from scalebridge.cli.images import (
    Above,
    Axes,
    Below,
    Image,
    Pore,
    ResolutionWork,
    Threads,
    by_label,
    with_reading_options,
)
from scalebridge.cli.terminal import print_budget, print_table, say
from scalebridge.formatting import number, permeability_rows, resolution_remarks, stokes_rows
from scalebridge.names import Backend, Boundary, StokesBoundary

if TYPE_CHECKING:
    from scalebridge.pipelines.permeability import ImagePermeability
    from scalebridge.pipelines.stokes import ImageStokesFlow

app = typer.Typer()


@app.command()
@with_reading_options
def permeability(
    image: Image,
    pore: Pore = None,
    below: Below = None,
    above: Above = None,
    phase: Annotated[
        list[str] | None, typer.Option(metavar="LABEL=K", help="A phase's permeability; repeat it.")
    ] = None,
    boundary: Annotated[
        Boundary, typer.Option(case_sensitive=False, help="periodic gives the full tensor.")
    ] = "sealed",
    axis: Axes = None,
    tolerance: Annotated[float, typer.Option(help="Relative error of k.")] = 1e-4,
    solver: Annotated[Backend, typer.Option(case_sensitive=False, help="mpi runs under mpiexec.")] = "auto",
    resolution: ResolutionWork = "quick",
    threads: Threads = None,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Write a report, and fields for ParaView and Zarr.")
    ] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Relative Darcy permeability and tortuosity of an image."""
    with working():
        result = scalebridge.permeability(
            image,
            pore=pore,
            below=below,
            above=above,
            phases=by_label(phase or [], "--phase 255=1 --phase 85=0.01", float),
            boundary=boundary,
            axes=axis,
            tolerance=tolerance,
            solver=solver,
            resolution=resolution,
            threads=threads,
            out=out,
            **reading,
        )
    summary = result.summary()
    if as_json:
        print_json(summary)
        return
    _print_flow(image, result, permeability_rows(result))
    if paper := result.diagonal_estimate:
        say(f"k_xy is {paper.k_xy:.4f} from k = {paper.k_45:.4f} at 45°, and {paper.periodic_k_xy:.4f} if periodic.")
    say(summary["meaning"], *([f"Report: {out}/report.html"] if out else []))


@app.command()
@with_reading_options
def stokes(
    image: Image,
    pore: Pore = None,
    below: Below = None,
    above: Above = None,
    boundary: Annotated[
        StokesBoundary,
        typer.Option(case_sensitive=False, help="walled has no slip on the sides; periodic gives the full tensor."),
    ] = "sealed",
    axis: Axes = None,
    tolerance: Annotated[float, typer.Option(help="Relative error of k.")] = 1e-3,
    resolution: ResolutionWork = "quick",
    threads: Threads = None,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Write a report, and fields for ParaView.")] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Permeability of an image in m² and millidarcy, from Stokes flow."""
    with working():
        result = scalebridge.stokes(
            image,
            pore=pore,
            below=below,
            above=above,
            boundary=boundary,
            axes=axis,
            tolerance=tolerance,
            resolution=resolution,
            threads=threads,
            out=out,
            **reading,
        )
    if as_json:
        print_json(result.summary())
        return
    _print_flow(image, result, stokes_rows(result))
    say(result.summary()["meaning"], *([f"Report: {out}/report.html"] if out else []))


def _print_flow(image: str, result: "ImagePermeability | ImageStokesFlow", table: list[list[str]]) -> None:
    say(
        f"{Path(image).name}: {' × '.join(map(str, result.shape))}, {result.boundary} boundary",
        *result.reading.lines(),
        f"Pore is {result.reading.phases}; porosity {number(result.porosity)}",
    )
    print_table(table[0], table[1:])
    for line in resolution_remarks(result.extrapolated):
        say(line)


@app.command()
def cell(
    study: StudyName = "porous",
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Write a report with snapshots of the walk.")] = None,
    sets: Sets = None,
    realisation: int = 0,
    particles: int = 400_000,
    steps: Annotated[int | None, typer.Option(help="Default: three times the square of the edge.")] = None,
    as_json: Json = False,
) -> None:
    """One random cell by Brownian motion and by finite elements."""
    with working():
        result = scalebridge.cell(study, out, sets or (), realisation=realisation, particles=particles, steps=steps)
    if as_json:
        print_json(result.summary())
    else:
        print_table(result.rows()[0], result.rows()[1:])
        say(result.summary()["meaning"], *([f"Report: {out}/report.html"] if out else []))


@app.command()
def fe2(
    study: StudyName,
    out: Out = None,
    sets: Sets = None,
    address: Address = None,
    retry_failed: RetryFailed = False,
    as_json: Json = False,
) -> None:
    """Macroscopic flow with a cell at each Gauss point."""
    out = out or default_folder(study)
    with working():
        result = scalebridge.fe2(study, out, sets or (), address=address, retry_failed=retry_failed)
    summary = result.summary()
    if as_json:
        print_json(summary)
    else:
        say("{cells} cells: discharge {discharge:.5g}, effective k {effective_k:.5g}".format(**summary))
        print_budget({"": result.budget}, None)
        say(summary["meaning"], f"Report: {out}/report.html")
