"""Which values of an image are which phase."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from scalebridge.readers.errors import ReadError

_MOST_LISTED = 12
_MOST_PHASES = 254


@dataclass(frozen=True)
class Segmentation:
    labels: np.ndarray
    """uint8: 1 for the subject, or 1, 2, … for the named phases in their order; 0 for the rest."""
    description: str
    """The choice that was made, in words."""


def properties_of(phases: Mapping[float, float] | None) -> tuple[float, ...]:
    """For each label of a segmentation by these `phases`: their own; or else 1 for the subject. The rest has 0."""
    return (0.0, *map(float, phases.values())) if phases else (0.0, 1.0)


def segment(
    values: np.ndarray,
    label: float | None = None,
    below: float | None = None,
    above: float | None = None,
    phases: Mapping[float, float] | None = None,
    subject: str = "pore",
) -> Segmentation:
    if values.dtype.kind not in "biuf" or not values.size:
        raise ReadError(f"an image must hold numbers, and this one holds {values.dtype} of shape {values.shape}")
    if (label is not None) + (below is not None or above is not None) + bool(phases) > 1:
        raise ReadError(f"choose the {subject} in one way only: by label, by threshold, or by phases")
    darkest, brightest = values.min(), values.max()
    if not np.isfinite([darkest, brightest]).all():
        raise ReadError("the image holds NaN or infinite values: replace them, or crop them away")
    if phases:
        return _by_phases(values, phases)

    if below is not None or above is not None:
        mask = (values < (np.inf if below is None else below)) & (values > (-np.inf if above is None else above))
        limits = " and ".join(
            f"{word} {limit:g}" for word, limit in (("above", above), ("below", below)) if limit is not None
        )
        if darkest != brightest and (mask.all() or not mask.any()):
            raise ReadError(
                f"taking values {limits} does not divide the image, which runs from {darkest:g} to {brightest:g}"
            )
        description = f"values {limits}"
    elif label is not None:
        mask, description = values == label, f"value {label:g}"
        # A blank image has no second label to be missing; 0 against non-zero is all that it can say.
        if not mask.any() and not (darkest == brightest and 0 in (label, darkest)):
            raise ReadError(f"the image has no value {label:g}; it has {_listed(values)}")
    elif darkest == brightest:
        mask, description = values != 0, f"value {brightest:g}, the only one" if brightest else "none: all values are 0"
    else:
        mask, description = values == brightest, f"value {brightest:g}, the brighter of two"
        if np.count_nonzero(mask) + np.count_nonzero(values == darkest) < values.size:
            how = "--pore LABEL or --below GREY" if subject == "pore" else f"image.{subject} or image.below"
            raise ReadError(f"the image has {_listed(values)}: choose the {subject} with {how}")
    return Segmentation(mask.view(np.uint8), description)


def _by_phases(values: np.ndarray, phases: Mapping[float, float]) -> Segmentation:
    if len(phases) > _MOST_PHASES:
        raise ReadError(f"at most {_MOST_PHASES} phases can have their own permeability")
    index = np.zeros(values.shape, np.uint8)
    for number, label in enumerate(phases, start=1):
        mask = values == label
        if not mask.any():
            raise ReadError(f"the image has no value {label:g}; it has {_listed(values)}")
        index[mask] = number
    description = ", ".join(f"value {label:g} with {value:g}" for label, value in phases.items())
    return Segmentation(index, description + ("" if index.all() else "; the rest solid"))


def _listed(values: np.ndarray) -> str:
    labels, counts = np.unique(values, return_counts=True)
    if len(labels) > _MOST_LISTED:
        return f"{len(labels)} grey levels from {labels[0]:g} to {labels[-1]:g}, and needs a threshold"
    return "the labels " + ", ".join(
        f"{label:g} ({count / values.size:.1%})" for label, count in zip(labels, counts, strict=True)
    )
