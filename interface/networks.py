"""Training neural surrogates and predicting with them."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from scalebridge.errors import translated_errors
from scalebridge.studies import Location, Overrides, generate

if TYPE_CHECKING:
    import numpy as np

    from scalebridge.pipelines.predict import Prediction
    from scalebridge.pipelines.train import Trained


@translated_errors()
def train(
    data: Location,
    out: Location,
    overrides: Overrides = (),
    *,
    model: str | None = None,
    address: str | None = None,
    progress: bool = True,
) -> "Trained":
    """Train a network on the ensemble in `data`, into the folder `out`. The same call resumes."""
    from scalebridge.configs.learning import Training
    from scalebridge.configs.loading import load_settings

    settings = load_settings(Training, overrides, {"model": model} if model else {})

    from scalebridge.ensemble.folder import open_folder
    from scalebridge.pipelines.generate import RunOptions
    from scalebridge.pipelines.train import train
    from scalebridge.progress import progress_bar
    from scalebridge.reporting.learning import publish_training

    folder = open_folder(out)
    with progress_bar("Epochs", progress) as update:
        options = RunOptions(address, progress=update)
        return train(open_folder(data), settings, folder, options, lambda result: publish_training(result, folder))


@translated_errors()
def compare(
    study: Location | Mapping[str, Any],
    out: Location,
    overrides: Overrides = (),
    *,
    address: str | None = None,
    progress: bool = True,
) -> dict[str, "Trained"]:
    """Generate the data and train the network of each variant of a learning study, and report them together."""
    from scalebridge.configs.loading import load_comparison

    variants = load_comparison(study, overrides)

    from scalebridge.ensemble.folder import open_folder
    from scalebridge.pipelines.train import data_name
    from scalebridge.reporting.learning import publish_comparison
    from scalebridge.reporting.outputs import result_folder

    folder = result_folder(out, "compare")
    results = {}
    for name, variant in variants.items():
        model = f"{open_folder(out)}/models/{name}"
        data = f"{open_folder(out)}/data/{data_name(variant.data, open_folder(model))}"
        generate(variant.data.model_dump(mode="json"), data, address=address, progress=progress)
        results[name] = train(data, model, variant.training.model_dump(), address=address, progress=progress)
    publish_comparison(results, folder)
    return results


@translated_errors()
def predict(
    image: "str | os.PathLike[str] | np.ndarray",
    *,
    model: Location | None = None,
    tolerance: float = 0.01,
    pore: float | None = None,
    below: float | None = None,
    above: float | None = None,
) -> "Prediction":
    """The periodic permeability tensor of a 2-D image, with rigorous bounds at most `tolerance` apart.

    The network's answer is kept if its bounds are that close; otherwise the solver finishes from it.
    """
    from scalebridge.ensemble.resources import usable_cores
    from scalebridge.pipelines.predict import Predictor, predict
    from scalebridge.pipelines.scans import PoreChoice

    return predict(image, PoreChoice(pore, below, above), Predictor(model, tolerance, usable_cores()))
