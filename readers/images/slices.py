"""A folder of slices, with whatever else a scanner leaves in it."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from natsort import natsorted, ns

from scalebridge.lengths import Length, stated
from scalebridge.readers.errors import ReadError
from scalebridge.readers.images.stacking import stacked
from scalebridge.readers.images.stored import SPACE, StoredImage

# NRecon's names for its previews end in the short ones.
_PREVIEW = re.compile(r"prev|thumb|overview|scout|_(spr|arc|pp#|pre#)$")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_MOST_LISTED = 3


def open_slices(files: Sequence[Path], open_file: Callable[[Path], StoredImage], is_whole_folder: bool) -> StoredImage:
    """In natural order. A stray slice, a second copy or a missing one would change the answer without any sign."""
    series, others = _series(natsorted(files, key=lambda path: path.stem, alg=ns.IGNORECASE))
    series, numbers = _numbered(series)
    step, log = float(numbers[1] - numbers[0]) if len(numbers) > 1 else 1, _log_of(series[0])
    first, last = log.get("First Section", numbers[0]), log.get("Last Section", numbers[-1])
    if is_whole_folder and numbers[-1] - numbers[0] + step <= last - first:
        raise ReadError(
            f"the log in {series[0].parent} lists the slices {first:.0f} to {last:.0f}, and some at an end are "
            f"missing: if you took them out, give the pattern '{_glob(series[0])}'"
        )
    volume = stacked(list(map(open_file, series)), series)
    notes = [f"The slices are numbered in steps of {step:g}."] * (step > 1)
    for path in others:
        if not _is_aside(path, series[0]) and _plane(open_file(path)) == _plane(volume):
            raise ReadError(
                f"{path} is not named like the other slices: move it out of the folder, or give a pattern such as "
                f"'{_glob(series[0])}'"
            )
    if others:
        listed = ", ".join(path.name for path in others[:_MOST_LISTED]) + ", …" * (len(others) > _MOST_LISTED)
        notes.append(f"Left out {len(others)} image{'s' * (len(others) > 1)} of another name: {listed}.")
    if pixel := stated(log.get("Pixel Size (um)"), "µm"):
        spacing = Length(pixel.value * step, pixel.unit)
        volume = replace(volume, edges=[spacing, *(pixel if role == SPACE else None for role in volume.axes[1:])])
    return replace(volume, notes=tuple(notes))


def _pattern(path: Path) -> str:
    return _NUMBER.sub("#", path.stem.lower())


def _glob(path: Path) -> Path:
    return path.with_name(re.sub(r"\d+(?=\D*$)", "[0-9]*", path.stem) + path.suffix)


def _plane(stored: StoredImage) -> list[int]:
    return [length for length, role in zip(stored.shape, stored.axes, strict=True) if role == SPACE][-2:]


def _is_reconstructed(path: Path) -> bool:
    return _pattern(path).endswith("_rec#")


def _is_aside(path: Path, first: Path) -> bool:
    """A preview, or one of the projections from which SkyScan's slices were reconstructed."""
    name = _pattern(path)
    return bool(_PREVIEW.search(name)) or (_is_reconstructed(first) and "rec#" not in name and "#" in name)


def _series(files: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    groups = defaultdict(list)
    for path in files:
        groups[_pattern(path) if "#" in _pattern(path) else ""].append(path)
    ranked = sorted(
        groups.values(), key=lambda own: (not _is_reconstructed(own[0]), _is_aside(own[0], own[0]), -len(own))
    )
    series, others = ranked[0], [path for own in ranked[1:] for path in own]
    for own in ranked[1:]:
        if 2 * sum(not _is_aside(path, series[0]) for path in own) >= len(series):
            raise ReadError(
                f"{series[0].parent} holds several series, such as {series[0].name} and {own[0].name}: "
                f"choose one by a pattern such as '{_glob(series[0])}'"
            )
    return series, others


def _numbered(series: Sequence[Path]) -> tuple[list[Path], np.ndarray]:
    """In the order of the number in their names that counts the slices, with its values."""
    numbers = np.array([list(map(float, _NUMBER.findall(path.stem))) for path in series])
    if not numbers.size or len(series) == 1:
        return list(series), np.arange(len(series))
    varying = np.flatnonzero(np.ptp(numbers, axis=0))
    counts = numbers[:, varying[0] if len(varying) else 0]
    if len(varying) > 1 and len(set(counts)) < len(counts):
        raise ReadError(
            f"several numbers change between {series[0]} and {series[-1].name}, as with channels or time frames: "
            "choose one series by a pattern with *"
        )
    series, steps = [series[place] for place in np.argsort(counts)], np.diff(np.sort(counts))
    # Positions in the names are rounded.
    for place in np.flatnonzero((steps == 0) | (steps > 1.2 * steps.min())).tolist():
        raise ReadError(f"a slice is missing or repeated between {series[place]} and {series[place + 1].name}")
    return series, np.sort(counts)


def _log_of(first: Path) -> dict[str, float]:
    """The numbers in SkyScan's log, which has the slices' name. Resized slices get one of their own."""
    log = first.with_name(first.stem.rstrip("0123456789") + ".log")
    text = log.read_text(errors="replace") if log.is_file() else ""
    entries = re.findall(r"^(.*?) *= *(\d+(?:[.,]\d+)?)\s*$", text, re.MULTILINE)
    return {key: float(value.replace(",", ".")) for key, value in entries}
