"""Commands for neural surrogates."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

import scalebridge
from scalebridge.cli.common import (
    Address,
    Json,
    Out,
    RunFolder,
    Sets,
    StudyName,
    default_folder,
    print_json,
    working,
)
from scalebridge.cli.images import Above, Below, Image, Pore, with_reading_options
from scalebridge.cli.terminal import print_table, say
from scalebridge.formatting import number, percent

if TYPE_CHECKING:
    from scalebridge.pipelines.train import Trained

app = typer.Typer()


@app.command()
def train(
    data: RunFolder,
    out: Annotated[str, typer.Option(metavar="MODEL", help="The model's folder.")],
    model: Annotated[
        str | None, typer.Option(help="potentials (default), uresnet, fno-dft, fno-dct or direct-k.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="Default: 100.")] = None,
    workers: Annotated[int | None, typer.Option(help="More than one trains on Ray. Default: one for each GPU.")] = None,
    device: Annotated[str | None, typer.Option(help="auto (default), or cpu to leave the GPUs alone.")] = None,
    sets: Sets = None,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Train a network on a generated ensemble."""
    options = {"epochs": epochs, "workers": workers, "device": device}
    given = [f"{key}={value}" for key, value in options.items() if value is not None]
    with working():
        result = scalebridge.train(data, out, [*(sets or ()), *given], model=model, address=address)
    print_json(result.summary()) if as_json else _print_models({result.description.architecture: result}, out)


@app.command()
def compare(
    study: StudyName, out: Out = None, sets: Sets = None, address: Address = None, as_json: Json = False
) -> None:
    """Train the variants of a learning study."""
    out = out or default_folder(study)
    with working():
        results = scalebridge.compare(study, out, sets or (), address=address)
    if as_json:
        print_json({"variants": {name: result.summary() for name, result in results.items()}})
    else:
        _print_models(results, out)


@app.command()
@with_reading_options
def predict(
    image: Image,
    model: Annotated[str | None, typer.Option(help="A folder written by `train`. Default: the shipped model.")] = None,
    tolerance: Annotated[float, typer.Option(metavar="REL", help="Largest relative gap between the bounds.")] = 0.01,
    pore: Pore = None,
    below: Below = None,
    above: Above = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Permeability of a 2-D image from a network, with bounds."""
    with working():
        result = scalebridge.predict(
            image, model=model, tolerance=tolerance, pore=pore, below=below, above=above, **reading
        )
    if as_json:
        print_json(result.summary())
        return
    kept = (
        "The network's answer is kept"
        if result.source == "surrogate"
        else "The solver finished from the network's answer"
    )
    assert result.reading
    say(*result.reading.lines(), f"Pore is {result.reading.phases}; periodic boundary.")
    say(f"{kept}: its bounds were {percent(result.network_gap)} apart.")
    rows = {
        "tensor, row 0": result.k[0],
        "tensor, row 1": result.k[1],
        "lower bound": result.lower,
        "upper bound": result.upper,
    }
    print_table(["axis", "0", "1"], ([name, *map(number, values)] for name, values in rows.items()))
    say(result.summary()["meaning"])


def _print_models(results: Mapping[str, "Trained"], out: str) -> None:
    rows = []
    for name, result in results.items():
        metrics = result.description.metrics
        nmse, along, across, error, gap = (
            metrics.get(key) or {} for key in ("nmse", "pcc_along", "pcc_across", "k_error", "gap")
        )
        correlations = f"{number(along.get('mean'))}, {number(across.get('mean'))}"
        rows.append(
            [name, percent(nmse.get("mean")), correlations, percent(error.get("median")), percent(gap.get("median"))]
        )
    print_table(["on the test set", "mean NMSE", "mean PCC", "median k error", "median gap"], rows)
    say(f"Report: {out}/report.html")
