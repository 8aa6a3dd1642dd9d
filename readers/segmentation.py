"""Which values of an image are which phase."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from scalebridge.readers.errors import ReadError
from scalebridge.readers.images.colour import Look, brightness

_MOST_LISTED = 12
_MOST_PHASES = 254
_SAMPLED_VOXELS = 2**17


@dataclass(frozen=True)
class PhaseChoice:
    """Which values are the `subject`: labels, a range, or `phases` with a property for each of several labels."""

    label: float | Sequence[float] | None = None
    below: float | None = None
    above: float | None = None
    phases: Mapping[float, Any] | None = None
    subject: str = "pore"
    names_every_value: bool = False
    """Whether a value that `phases` leaves out is a mistake."""

    @property
    def labels(self) -> list[float]:
        return list(self.phases) if self.phases else [] if self.label is None else sorted(set(np.ravel(self.label)))

    @property
    def is_range(self) -> bool:
        return self.below is not None or self.above is not None

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Which of them lie in its range."""
        below, above = np.inf if self.below is None else self.below, -np.inf if self.above is None else self.above
        return (values < below) & (values > above)

    def widened(self, step: float) -> PhaseChoice:
        """With each end of its range moved outwards."""
        below, above = (None if end is None else end + way for end, way in ((self.below, step), (self.above, -step)))
        return replace(self, below=below, above=above)


@dataclass(frozen=True)
class Segmentation:
    labels: np.ndarray
    """uint8: 1 for the subject, or 1, 2, … for the named phases in their order; 0 for the rest."""
    description: str
    """The choice that was made, in words."""


def properties_of(phases: Mapping[float, float] | None) -> tuple[float, ...]:
    """For each label of a segmentation by these `phases`: their own; or else 1 for the subject. The rest has 0."""
    return (0.0, *map(float, phases.values())) if phases else (0.0, 1.0)


def segment(values: np.ndarray, choice: PhaseChoice, look: Look | None = None) -> Segmentation:
    """By the stored values, however they are shown. Only a palette's indices may give way to its shades."""
    look = look or Look()
    if values.dtype.kind not in "biuf" or not values.size:
        raise ReadError(f"an image must hold numbers, and this one holds {values.dtype} of shape {values.shape}")
    if (choice.label is not None and len(np.ravel(choice.label)) > 0) + choice.is_range + bool(choice.phases) > 1:
        raise ReadError(f"choose the {choice.subject} in one way only: by label, by threshold, or by phases")
    if values.dtype.kind == "f" and not np.isfinite([values.min(), values.max()]).all():
        raise ReadError("the specimen holds NaN or infinite values: replace them, or crop them away")
    if look.palette:
        return _by_palette(values, choice, look)
    if choice.labels and not choice.is_range:
        _require_labelled(values, choice, look.lossy)
    found = _by_values(values, choice, "value", look.inverted)
    return Segmentation(found.labels, found.description + " (as stored: the file shows them inverted)" * look.inverted)


def _by_values(values: np.ndarray, choice: PhaseChoice, noun: str, inverted: bool = False) -> Segmentation:
    if choice.phases:
        return _by_phases(values, choice.phases, noun, choice.names_every_value)
    darkest, brightest = values.min(), values.max()
    if choice.is_range:
        below, above, mask = choice.below, choice.above, choice.holds(values)
        limits = " and ".join(
            f"{word} {limit:g}" for word, limit in (("above", above), ("below", below)) if limit is not None
        )
        if darkest != brightest and (mask.all() or not mask.any()):
            raise ReadError(
                f"taking {noun}s {limits} does not divide the image, which runs from {darkest:g} to {brightest:g}"
            )
        description = f"{noun}s {limits}"
    elif labels := choice.labels:
        # A blank image has no second label to be missing; 0 against non-zero is all that it can say.
        blank = darkest == brightest and 0 in (*labels, darkest)
        mask = reduce(np.logical_or, (values == each if blank else _holding(values, each, noun) for each in labels))
        description = f"{noun}{'s' * (len(labels) > 1)} {', '.join(f'{label:g}' for label in labels)}"
    elif darkest == brightest:
        mask = values != 0
        description = f"{noun} {brightest:g}, the only one" if brightest else f"none: all {noun}s are 0"
    else:
        mask, description = values == brightest, f"{noun} {brightest:g}, the brighter of two"
        if np.count_nonzero(mask) + np.count_nonzero(values == darkest) < values.size:
            raise ReadError(f"the image has {_listed(values)}: {_how_to_choose(choice)}")
        if inverted:
            raise ReadError(
                f"the image has {_listed(values)}, and shows the higher one darker: {_how_to_choose(choice)}"
            )
    return Segmentation(mask.view(np.uint8), description)


def _how_to_choose(choice: PhaseChoice) -> str:
    return f"choose the {choice.subject} with --{choice.subject} LABEL or --below GREY"


def _holding(values: np.ndarray, label: float, noun: str) -> np.ndarray:
    # As a Python number, so that 0.1 is compared in the image's own precision.
    if not (mask := values == float(label)).any():
        raise ReadError(f"the image has no {noun} {label:g}; it has {_listed(values)}")
    return mask


def _by_phases(values: np.ndarray, phases: Mapping[float, Any], noun: str, all_named: bool) -> Segmentation:
    if len(phases) > _MOST_PHASES:
        raise ReadError(f"at most {_MOST_PHASES} phases can be told apart")
    index = np.zeros(values.shape, np.uint8)
    for number, label in enumerate(phases, start=1):
        index[_holding(values, label, noun)] = number
    if all_named and not index.all():
        raise ReadError(f"no phase is given for {noun} {values[index == 0][0]:g}; the image has {_listed(values)}")
    description = ", ".join(
        f"{noun} {label:g} with {'a void' if value is None else f'{value:g}'}" for label, value in phases.items()
    )
    return Segmentation(index, description + ("" if index.all() else "; the rest solid"))


def _by_palette(indices: np.ndarray, choice: PhaseChoice, look: Look) -> Segmentation:
    """A palette may colour a program's labels, or merely make a grey picture small: the choice can mean either."""
    colours = look.colours[:, :3]
    used = colours[np.unique(indices)]
    is_grey = not np.ptp(used, axis=1).any()
    readings = {"value": indices, "shade": brightness(colours)[indices]}
    if len(np.unique(brightness(used))) < len(np.unique(used, axis=0)):
        del readings["shade"]
    elif is_grey and not choice.labels:
        del readings["value"]
    found, errors = [], []
    for noun, values in readings.items():
        try:
            found.append(_by_values(values, choice, noun))
        except ReadError as error:
            errors.append(error)
    if not found:
        raise errors[-1 if is_grey else 0]
    if len(found) == 1 or np.array_equal(found[0].labels, found[1].labels) or (choice.labels and not is_grey):
        return found[0]
    shown = ", ".join(f"{index} as {brightness(colours[index])}" for index in np.unique(indices)[:_MOST_LISTED])
    remedy = "choose by shade with --below or --above" if is_grey else f"name labels with --{choice.subject}"
    raise ReadError(f"the palette shows the stored values {shown}, so this choice could mean either: {remedy}")


def _require_labelled(values: np.ndarray, choice: PhaseChoice, lossy: bool) -> None:
    """After JPEG or interpolation, a label holds only part of its phase, and values just beside it the rest."""
    step = int((values.size / _SAMPLED_VOXELS) ** (1 / (values.ndim - 1))) + 1
    sample = values[(slice(None, None, step),) * (values.ndim - 1)]
    if sample.dtype == bool or len(levels := np.unique(sample).astype(float)) <= len(choice.labels) + 1:
        return
    distances, many = np.abs(levels[:, None] - np.array(choice.labels)).min(axis=1), len(levels) > _MOST_LISTED
    named = distances <= 1e-6 * np.abs(levels)
    near = np.isin(sample, levels[~named & (distances < (0.1 if many else 0.02) * np.ptp(levels))])
    # Numbered grains have close values too, but in patches; and of a few labels, a close one is not rare.
    alike = (sample[..., 1:] == sample[..., :-1])[near[..., 1:]]
    scattered = near.mean() > 1e-3 and alike.size and alike.mean() < 0.5
    if lossy or (scattered and (many or near.sum() < 0.3 * np.isin(sample, levels[named]).sum())):
        cause = "JPEG's noise" if lossy else "noise or interpolation"
        raise ReadError(
            f"the image has {len(levels)} grey levels, as from {cause}, so a label would miss part of its phase: "
            "choose a threshold with --below or --above"
        )


def _listed(values: np.ndarray) -> str:
    labels, counts = np.unique(values, return_counts=True)
    if len(labels) > _MOST_LISTED:
        return f"{len(labels)} grey levels from {labels[0]:g} to {labels[-1]:g}, and needs a threshold"
    return "the labels " + ", ".join(
        f"{label:g} ({count / values.size:.1%})" for label, count in zip(labels, counts, strict=True)
    )
