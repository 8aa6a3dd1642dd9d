"""The porosity and transport of a battery's porous layer."""

import numpy as np

from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.folder import Folder
from scalebridge.pipelines.export.selection import Selection
from scalebridge.pipelines.results import load
from scalebridge.solvers.materials.transport import Layer


def layer(folder: Folder, selection: Selection, axis: int | None) -> Layer:
    """Along one array axis, or in the mean over those that were solved."""
    if selection.samples:
        raise RefusedError("PyBaMM takes one set of parameters: give the mean or a quantile, or draws as csv")
    if images := selection.images(folder, "diffusion"):
        if len(images) > 1:
            raise RefusedError(f"choose one scan with --case: {', '.join(images)}")
        (image,) = images.values()
        return _conducting(image["porosity"], float(_along(np.array(image["k"], float).diagonal()[None], axis)[0]))
    result = load(folder)
    case = result.chosen(selection.case) if result.cases[0].units.get("k00") == "" else None
    if case is None or not isinstance(porosity := case.facts.get("porosity"), float):
        raise RefusedError(f"{folder} holds no diffusion, which this format needs")
    k = _along(selection.rows(result, case)[:, : case.posterior.quantities.on_diagonal], axis)
    value = k.mean() if selection.quantile is None else np.quantile(k, selection.quantile)
    return _conducting(porosity, float(value))


def _conducting(porosity: float, k: float) -> Layer:
    if not (k > 0 and 0 < porosity < 1):
        raise RefusedError(f"with a porosity of {porosity:g} and k = {k:g} there is no tortuosity")
    return Layer(porosity, k)


def _along(diagonals: np.ndarray, axis: int | None) -> np.ndarray:
    solved = np.flatnonzero(np.isfinite(diagonals[0])).tolist()
    if axis is not None and axis not in solved:
        raise RefusedError(f"k is known along axis {' and '.join(map(str, solved))}, not {axis}")
    return diagonals[:, solved if axis is None else [axis]].mean(axis=1)
