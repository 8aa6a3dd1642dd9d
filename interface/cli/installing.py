"""The command that finishes an installation."""

from typing import Annotated

import typer

import scalebridge
from scalebridge.cli.common import Json, print_json, working
from scalebridge.cli.terminal import say

app = typer.Typer()


@app.command()
def precompile(
    solvers: Annotated[
        list[str] | None,
        typer.Argument(metavar="SOLVER", help="diffusion, stokes, stiffness or lattice. Default: all."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Compile the kernels now, so that no later command waits for that."""
    with working():
        seconds = scalebridge.precompile(solvers or ())
    print_json({"seconds": seconds}) if as_json else say(f"Compiled: {', '.join(seconds)}")
