"""Training neural surrogates and predicting with them."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from scalebridge import configs, ensemble, pipelines, reporting
from scalebridge.progress import progress_bar
from scalebridge.studies import Location, Overrides, generate
from scalebridge.translation import translated_errors

if TYPE_CHECKING:
    import numpy as np

    from scalebridge.readers.scans import ImageOptions


@translated_errors()
def train(
    data: Location,
    out: Location,
    overrides: Overrides = (),
    *,
    model: str | None = None,
    address: str | None = None,
    progress: bool = True,
) -> "pipelines.train.Trained":
    """Train a network on the ensemble in `data`, into the folder `out`. The same call resumes."""
    settings = configs.loading.load_settings(configs.learning.Training, overrides, {"model": model} if model else {})
    examples, folder = ensemble.locations.open_folder(data), ensemble.locations.open_folder(out)
    with progress_bar("Epochs", progress) as update:
        options = pipelines.workers.RunOptions(address, progress=update)
        return pipelines.train.train(examples, settings, folder, options, reporting.learning.publish_training)


@translated_errors()
def compare(
    study: Location | Mapping[str, Any],
    out: Location,
    overrides: Overrides = (),
    *,
    address: str | None = None,
    progress: bool = True,
) -> dict[str, "pipelines.train.Trained"]:
    """Generate the data and train the network of each variant of a learning study, and report them together."""
    variants, data_name = configs.loading.load_comparison(study, overrides), pipelines.train.data_name
    folder = ensemble.locations.open_folder(out)
    destination = pipelines.inputs.for_comparison(folder, variants)
    destination.reserve()
    results = {}
    for name, variant in variants.items():
        model = f"{folder}/models/{name}"
        data = f"{folder}/data/{data_name(variant.data, ensemble.locations.open_folder(model))}"
        generate(variant.data.settings(), data, address=address, progress=progress)
        results[name] = train(data, model, variant.training.model_dump(), address=address, progress=progress)
    with destination.drafted() as draft:
        reporting.learning.publish_comparison(results, draft)
    return results


@translated_errors()
def predict(
    image: "str | os.PathLike[str] | np.ndarray",
    *,
    model: Location | None = None,
    tolerance: float = 0.01,
    pore: float | Sequence[float] | None = None,
    below: float | None = None,
    above: float | None = None,
    **reading: "Unpack[ImageOptions]",
) -> "pipelines.predict.Prediction":
    """The periodic permeability tensor of a 2-D image, with rigorous bounds at most `tolerance` apart.

    The network's answer is kept if its bounds are that close; otherwise the solver finishes from it. The image is
    read as by `permeability`.
    """
    return pipelines.predict.predict(image, pipelines.scans.PhaseChoice(pore, below, above), reading, model, tolerance)
