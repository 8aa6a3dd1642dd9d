"""A network's answer where its bounds are close enough, and the solver's where they are not."""

import os
from dataclasses import dataclass, field, replace
from importlib import resources
from math import prod
from typing import Any, Literal

import numpy as np
import torch

from scalebridge.ensemble.locations import open_folder
from scalebridge.ensemble.resources import usable_cores
from scalebridge.geometry.image import VoxelImage
from scalebridge.pipelines.scans import read_image
from scalebridge.readers.errors import ReadError
from scalebridge.readers.scans import ImageOptions, ImageSource, ScanReading
from scalebridge.readers.segmentation import PhaseChoice
from scalebridge.solvers.errors import ProblemError
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.voxel.diffusion.flow import Darcy
from scalebridge.solvers.voxel.diffusion.results import MEANING
from scalebridge.surrogates.networks.bounds import PeriodicCells
from scalebridge.surrogates.networks.catalogue import load_network
from scalebridge.surrogates.networks.guarantee import Bounded, bounded
from scalebridge.surrogates.networks.training import usable_gpus

_BYTES_PER_PIXEL = 1_500
_TIGHTEST = 1e-8


@dataclass(frozen=True)
class Prediction:
    """For the image taken as periodic, in array-axis order."""

    k: np.ndarray
    lower: np.ndarray
    """Rigorous bounds on the diagonal of k, for the image as it is pixelated."""
    upper: np.ndarray
    source: Literal["surrogate", "solver"]
    network_gap: float
    """The widest relative gap between the network's own bounds."""
    flux: np.ndarray = field(repr=False)
    """(direction, component, H, W) at the pixels' centres, under unit mean gradients."""
    reading: ScanReading | None = None

    def summary(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in ("k", "lower", "upper")}
        gap = self.network_gap if np.isfinite(self.network_gap) else None
        return arrays | {
            "source": self.source,
            "network_gap": gap,
            "boundary": "periodic",
            "shape": self.flux.shape[2:],
            **({"pore": self.reading.phases, **self.reading.summary()} if self.reading else {}),
            "meaning": MEANING,
        }


class Predictor:
    """Loads a model once, for many images."""

    def __init__(
        self, model: str | os.PathLike[str] | None, tolerance: float, threads: int = 1, use_gpu: bool = True
    ) -> None:
        if not _TIGHTEST <= tolerance < np.inf:
            raise ProblemError(
                f"the tolerance is a relative gap of {_TIGHTEST:g} or more, such as 0.01, not {tolerance:g}"
            )
        folder = open_folder(model or str(resources.files("scalebridge.surrogates.networks") / "shipped"))
        self._device = torch.device("cuda" if use_gpu and usable_gpus() else "cpu")
        self.network = load_network(folder.read, str(folder))[0].to(self._device)
        self._tolerance = tolerance
        self._solver = Darcy(
            "periodic", SolverChoice(tolerance=min(max(tolerance / 1e4, 1e-12), 1e-6), threads=threads)
        )

    @torch.no_grad()
    def from_network(self, pores: np.ndarray) -> Bounded:
        """For a batch (n, H, W) of boolean images."""
        cells = self._cells(pores)
        return bounded(cells, self.network.potentials(cells))

    def __call__(self, pores: np.ndarray) -> Prediction:
        guess = self.from_network(pores[None])
        gap = float(guess.gap.max())
        if gap <= self._tolerance:
            return Prediction(guess.k[0], guess.lower[0], guess.upper[0], "surrogate", gap, guess.flux[0])

        linear = [
            length - 0.5 - position for length, position in zip(pores.shape, np.indices(pores.shape), strict=True)
        ]
        start = {axis: linear[axis] + guess.pressure[0, axis] for axis in (0, 1)}
        flow = self._solver.solve(VoxelImage.binary(pores), fields=True, start=start)
        # The solver's k is an upper bound too, and its fluxes give a stream function for the lower one.
        cells = self._cells(pores[None])
        faces = np.array([[fields.flux[0][:-1], fields.flux[1][:, :-1]] for fields in flow.fields.values()])
        upper = np.diag(flow.k) * (1 + 1e-11)
        lower = bounded(cells, cells.nearest_potentials(torch.from_numpy(faces[None]).to(self._device))).lower[0]
        flux = np.array([fields.centred_flux() for fields in flow.fields.values()])
        return Prediction(
            flow.k, np.minimum(np.maximum(lower, guess.lower[0]), np.diag(flow.k)), upper, "solver", gap, flux
        )

    def _cells(self, pores: np.ndarray) -> PeriodicCells:
        return PeriodicCells(torch.from_numpy(pores.astype(float)).to(self._device))


def predict(
    source: ImageSource,
    choice: PhaseChoice,
    options: ImageOptions,
    model: str | os.PathLike[str] | None,
    tolerance: float,
) -> Prediction:
    predictor = Predictor(model, tolerance, usable_cores())

    def bytes_needed(shape: tuple[int, ...], voxel: tuple[float, ...]) -> int:
        if len(shape) == 3:
            raise ReadError("the networks are for 2-D images: use `scalebridge permeability` for a volume")
        if len(set(voxel)) > 1:
            raise ReadError("the networks are for square pixels: use `scalebridge permeability` for this image")
        return prod(shape) * _BYTES_PER_PIXEL

    image, reading = read_image(source, choice, options, bytes_needed)
    if image.mask is not None:
        raise ReadError("a network takes an image as periodic, which one with a mask is not")
    return replace(predictor(image.labels.view(bool)), reading=reading)
