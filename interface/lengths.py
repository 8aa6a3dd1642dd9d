"""Lengths with units, as files state them and as users type them."""

import re
import unicodedata
from collections.abc import Sequence
from math import isclose
from typing import NamedTuple

from scalebridge.errors import InputError

VoxelSize = str | float | Sequence[float | str]
"""One edge or one for each array axis: `1.3um`, `0.3,0.1,0.1 µm`, `2x1x1`, or numbers."""

METRES = {"Å": 1e-10, "nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "in": 0.0254}
DARCY = 9.869233e-13
"""In m²."""
_SPELLINGS = {
    "Å": "å|a|angstrom|ångström",
    "nm": "nm|nanomet(er|re)",
    # ImageJ writes the micro sign as an escape.
    "µm": r"[uμ]m?|\\u00b5m|micron|micromet(er|re)",
    "mm": "mm|millimet(er|re)",
    "cm": "cm|centimet(er|re)",
    "m": "m|met(er|re)",
    "in": "in|inch(es)?",
}
_TYPED = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) *([^\W\dx]*)(?:[ ,;x×*]+|$)", re.IGNORECASE)


class Length(NamedTuple):
    value: float
    unit: str | None = None


def stated(value: object, unit: object = None) -> Length | None:
    """A file's length. Where its unit is none that we know, as with `pixel`, only ratios count."""
    number = float(value) if isinstance(value, str) or hasattr(value, "__float__") else 0.0
    return Length(number, _unit(str(unit or ""))) if 0 < number < float("inf") else None


def typed(voxel: VoxelSize) -> list[Length]:
    """A unit also holds for the numbers before it."""
    parts = [voxel] if isinstance(voxel, str) or not hasattr(voxel, "__iter__") else voxel
    text = " ".join(map(str, parts)).strip("[]() ")
    lengths: list[Length] = []
    for number, name in reversed(_TYPED.findall(text)):
        lengths.insert(0, Length(float(number), _unit(name) if name else lengths[0].unit if lengths else None))
        if name and not lengths[0].unit:
            raise InputError(f"the voxel size has the unit {name!r}: use one of {', '.join(METRES)}")
    if not lengths or _TYPED.sub("", text) or len({length.unit is None for length in lengths}) > 1:
        raise InputError(f"give the voxel size as in 1.3um, 0.3,0.1,0.1um or 2,1,1, not as {text!r}")
    return lengths


def in_one_unit(lengths: Sequence[Length]) -> tuple[tuple[float, ...], str | None]:
    """That of the last. Edges that differ only by a file's rounding become equal."""
    unit = next((length.unit for length in reversed(lengths) if length.unit), None)
    edges = [each.value * (METRES[each.unit] / METRES[unit] if unit and each.unit else 1) for each in lengths]
    edges = [edges[-1] if isclose(edge, edges[-1], rel_tol=1e-5) else edge for edge in edges]
    return tuple(float(f"{edge:.12g}") for edge in edges), unit


def in_metres(value: float, unit: str) -> float:
    """The same number from whichever unit."""
    return float(f"{value * METRES[unit]:.12g}")


def _unit(name: str) -> str | None:
    plain = unicodedata.normalize("NFKC", name).strip().lower()
    if plain == "ms":
        return None
    return next((unit for unit, pattern in _SPELLINGS.items() if re.fullmatch(f"({pattern})s?", plain)), None)
