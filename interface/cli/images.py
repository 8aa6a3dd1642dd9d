"""The options that all commands on an image share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from scalebridge.errors import InputError
from scalebridge.names import Resolution

FORMATS = "TIFF, PNG, NPY, Zarr, HDF5, MAT, MHD, NRRD, raw, or a folder of slices."
Image = Annotated[str, typer.Argument(metavar="IMAGE", help=FORMATS)]
Pore = Annotated[
    list[float] | None,
    typer.Option(metavar="LABEL", help="The pores' value; repeat it for several. Default: the brighter of two."),
]
Below = Annotated[float | None, typer.Option(metavar="GREY", help="Values below this are pore.")]
Above = Annotated[float | None, typer.Option(metavar="GREY", help="Values above this are pore.")]
ElasticPhases = Annotated[
    list[str] | None,
    typer.Option(metavar="LABEL=E,NU", help="As in 1=25000,0.2 (MPa), 2=60GPa,0.25 or 0=void; for every label."),
]
OneSolid = Annotated[str | None, typer.Option(metavar="E,NU", help="In place of phases: all but the pores.")]
Axes = Annotated[list[int] | None, typer.Option(help="Solve only along this array axis; repeat it.")]
ResolutionWork = Annotated[
    Resolution,
    typer.Option(case_sensitive=False, help="Estimate the value for the true shape; full takes several times as long."),
]
Threads = Annotated[int | None, typer.Option(help="Default: all cores.")]

_READING = {
    "voxel": ("SIZE", "As in 1.3um, or 3,1,1um in array-axis order. Default: from the file."),
    "mask": ("MASK", "The specimen: an image that is 0 outside it, the value outside it, circle, or none."),
    "crop": ("RANGES", "START:STOP for each array axis, as in 0:100,50:150,all."),
    "channel": ("N", "Which channel, from 0; all takes them as slices."),
    "frame": ("N", "Which time frame, from 0; all takes them as slices."),
    "shape": ("Z,Y,X", "Of a raw file, slowest axis first."),
    "dtype": ("TYPE", "Of a raw file, as in uint16, or >uint16 if big-endian. Default: uint8."),
}


def by_label(texts: list[str], example: str, convert: Callable[[str], Any] = str) -> dict[float, Any]:
    """From `LABEL=VALUE` texts."""
    try:
        phases = {float(label): convert(value) for label, value in (text.split("=") for text in texts)}
    except ValueError:
        raise InputError(f"expected labels with their values, as in {example}, not {' '.join(texts)!r}") from None
    if len(phases) < len(texts):
        raise InputError("--phase names the same label twice")
    return phases


def elastic_phases(texts: list[str] | None) -> dict[float, Any]:
    return by_label(texts or [], "--phase 1=25000,0.2 --phase 0=void")


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows the options on how an image is read in place of the command's `**reading`, which gets them."""

    @functools.wraps(command)
    def extended(*arguments: Any, **options: Any) -> None:
        command(*arguments, **options)

    types = {
        name: Annotated[str | None, typer.Option(f"--{name}", metavar=metavar, help=text)]
        for name, (metavar, text) in _READING.items()
    }
    *own, _ = inspect.signature(command).parameters.values()
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=types[name]) for name in types
    ]
    extended.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    extended.__annotations__ = {each.name: each.annotation for each in [*own, *added]}
    return extended
