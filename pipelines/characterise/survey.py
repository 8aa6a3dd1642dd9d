"""What a scan shows before anything is solved: its slices, porosity, surfaces and grey values."""

from dataclasses import dataclass, replace

import numpy as np

from scalebridge.geometry.extent import Extent, divided
from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.surface import Surfaces, surfaces_of
from scalebridge.pipelines.characterise.request import Request
from scalebridge.pipelines.scans import open_within_memory
from scalebridge.readers.scans import ImageSource, ScanReading
from scalebridge.readers.segmentation import PhaseChoice

DIVISORS = (2, 4, 8)
_LARGEST_SECTION, _SAMPLED, _BINS = 600, 2**21, 128
# Of the greys' median distance from the threshold, which is about half the contrast between pore and solid.
_STEP = 0.1


@dataclass(frozen=True)
class Section:
    across: int | None
    """The axis that it is the middle of; None for a 2-D image."""
    lengths: tuple[int, ...]
    """In voxels, of which a large section shows only some."""
    grey: np.ndarray
    labels: np.ndarray
    """NaN outside the specimen, like `grey`."""


@dataclass(frozen=True)
class Greys:
    """Of a scan that a threshold divides."""

    edges: np.ndarray
    shares: np.ndarray
    """Of the specimen, between each two edges."""
    thresholds: list[float]
    step: float
    porosities: tuple[float, float]
    """With the threshold one step towards less pore, and one towards more."""


@dataclass(frozen=True)
class Survey:
    reading: ScanReading
    shape: tuple[int, ...]
    porosity: float
    surfaces: Surfaces
    """Of the pores; in a solid without any, between its phases."""
    sections: list[Section]
    legend: list[str]
    """What each label of the sections is."""
    greys: Greys | None
    block_porosities: dict[int, np.ndarray]
    """For each of the DIVISORS that leaves blocks."""
    extent: Extent


def survey(source: ImageSource, request: Request) -> Survey:
    scan, named = open_within_memory(source, request.options), PhaseChoice(phases=dict.fromkeys(request.phases, 1))
    values = scan.values()
    whole, reading = scan.segmented(values, request.pores or named)
    image, shown, legend = whole.cropped(), whole, ["solid", "pore"]
    if request.phases:
        shown = scan.segmented(values, named)[0]
        legend = ["other", *(f"{label:g}: {_typed(phase)}" for label, phase in request.phases.items())]
        reading = reading if request.pores else replace(reading, phases="none: no phase is void")
    grey, pores = values.grey, image if request.pores else replace(image, labels=np.zeros_like(image.labels))
    porosities = {each: np.array([part.share(1) for part in divided(pores, each)]) for each in DIVISORS}
    return Survey(
        reading,
        image.shape,
        pores.share(1),
        surfaces_of(image),
        _sections(grey, shown),
        legend,
        _greys(grey if whole.mask is None else grey[whole.mask], request.pores),
        {divisor: each for divisor, each in porosities.items() if len(each) > 1},
        Extent.of(image, DIVISORS),
    )


def _typed(phase: object) -> str:
    return ", ".join(map(str, phase)) if isinstance(phase, list | tuple) else str(phase or "void")


def _sections(grey: np.ndarray, image: VoxelImage) -> list[Section]:
    def middle(values: np.ndarray, axis: int | None) -> np.ndarray:
        section = values if axis is None else values.take(values.shape[axis] // 2, axis)
        step = -(-max(section.shape) // _LARGEST_SECTION)
        return section[::step, ::step]

    def inside(values: np.ndarray, axis: int | None) -> np.ndarray:
        return np.where(image.mask is None or middle(image.mask, axis), middle(values, axis), np.nan).astype(np.float32)

    axes = [None] if grey.ndim == 2 else [axis for axis in range(3) if min(np.delete(grey.shape, axis)) > 1]
    return [
        Section(
            axis,
            tuple(n for own, n in enumerate(grey.shape) if own != axis),
            inside(grey, axis),
            inside(image.labels, axis),
        )
        for axis in axes
    ]


def _greys(grey: np.ndarray, pores: PhaseChoice | None) -> Greys | None:
    if not (pores and pores.is_range):
        return None
    thresholds = [each for each in (pores.above, pores.below) if each is not None]
    sample = grey.ravel()[np.random.default_rng(0).integers(grey.size, size=_SAMPLED)] if grey.size > _SAMPLED else grey
    step = float(f"{_STEP * np.median(np.abs(sample.reshape(-1, 1) - np.array(thresholds, float)).min(axis=1)):.2g}")
    # A few hot pixels would squeeze all others into one bar.
    low, high = map(float, np.quantile(sample.astype(np.float32), [0.0005, 0.9995], method="nearest"))
    low, high = min(low, *thresholds), max(high, *thresholds)
    edges = np.linspace(low, high + (high == low), _BINS + 1)
    if grey.dtype.kind != "f":
        step, width = max(round(step), 1), np.ceil((high - low + 1) / _BINS)
        edges = np.arange(np.floor(low) - 0.5, high + width, width)
    less, more = (np.count_nonzero(pores.widened(way * step).holds(grey)) / grey.size for way in (-1, 1))
    return Greys(edges, np.histogram(sample, edges)[0] / sample.size, thresholds, step, (less, more))
