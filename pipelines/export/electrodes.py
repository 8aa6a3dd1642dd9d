"""The porosity and transport of a battery's porous layer."""

from dataclasses import dataclass
from math import log

import numpy as np

from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.folder import Folder
from scalebridge.pipelines.export.selection import Selection
from scalebridge.pipelines.results import Upscaling, load


@dataclass(frozen=True)
class Layer:
    porosity: float
    k: float
    """The relative diffusivity, which PyBaMM calls the transport efficiency."""

    def __post_init__(self) -> None:
        if not (self.k > 0 and 0 < self.porosity < 1):
            raise RefusedError(f"with a porosity of {self.porosity:g} and k = {self.k:g} there is no tortuosity")

    @property
    def tortuosity(self) -> float:
        return self.porosity / self.k

    @property
    def bruggeman(self) -> float:
        return log(self.k) / log(self.porosity)


def layer(folder: Folder, selection: Selection, axis: int | None) -> Layer:
    """Along one array axis, or in the mean over those that were solved."""
    if selection.samples:
        raise RefusedError("PyBaMM takes one set of parameters: give the mean or a quantile, or draws as csv")
    if images := selection.images(folder, "diffusion"):
        if len(images) > 1:
            raise RefusedError(f"choose one scan with --case: {', '.join(images)}")
        (image,) = images.values()
        return Layer(image["porosity"], float(_along(np.array(image["k"], float).diagonal()[None], axis)[0]))
    result = load(folder)
    if (
        not isinstance(result, Upscaling)
        or result.kind != "porous"
        or result.configuration.get("physics", "diffusion") != "diffusion"
    ):
        raise RefusedError(f"{folder} holds no diffusion, which this format needs")
    case = result.chosen(selection.case)
    k = _along(case.posterior.even_draws()[:, : case.posterior.quantities.on_diagonal], axis)
    value = k.mean() if selection.quantile is None else np.quantile(k, selection.quantile)
    porosity = case.facts["porosity"]
    assert isinstance(porosity, float)
    return Layer(porosity, float(value))


def _along(diagonals: np.ndarray, axis: int | None) -> np.ndarray:
    solved = np.flatnonzero(np.isfinite(diagonals[0])).tolist()
    if axis is not None and axis not in solved:
        raise RefusedError(f"k is known along axis {' and '.join(map(str, solved))}, not {axis}")
    return diagonals[:, solved if axis is None else [axis]].mean(axis=1)
