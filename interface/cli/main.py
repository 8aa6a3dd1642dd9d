"""The `scalebridge` program."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from scalebridge import ensemble
from scalebridge.cli import clusters, exchange, installing, networks, porous, scans, solids, studies

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for commands in (studies, exchange, scans, porous, solids, networks, clusters, installing):
    app.add_typer(commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"scalebridge {ensemble.provenance.build()}")
        raise typer.Exit


@app.callback()
def scalebridge(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """From random microstructures to calibrated distributions of their effective properties."""


def main() -> None:
    # A terminal or log in a legacy encoding cannot take every label.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports and figures make millions of objects that stay, and the collector would walk them again and again.
    gc.set_threshold(100_000, 50)
    atexit.register(gc.freeze)
    app(prog_name="scalebridge")


def submitted_upscale() -> None:
    """`scalebridge upscale` for `pipelines/upscale.py`, where the study may be left out."""
    arguments = sys.argv[1:]
    if not arguments or arguments[0].startswith("-"):
        arguments.insert(0, "concrete")
    app(["upscale", *arguments], prog_name="scalebridge")
