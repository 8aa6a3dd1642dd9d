"""What a microstructure, a physics or a coarse model adds to a report besides numbers to fit."""

from dataclasses import dataclass, field
from typing import Literal

from scalebridge.surrogates.arrays import Array

Fact = bool | int | float | str | list[float]
Engineering = Literal["stated", "drawn"] | None
"""E and ν are `stated` beside K and G, and may be `drawn` with them too."""


@dataclass(frozen=True)
class Remarks:
    facts: dict[str, Fact] = field(default_factory=dict)
    """Keys of a case's JSON."""
    notes: tuple[str, ...] = ()

    def __add__(self, other: Remarks) -> Remarks:
        return Remarks(self.facts | other.facts, self.notes + other.notes)


@dataclass(frozen=True)
class Picture:
    """A specimen: an image of `values`, or, given `segments` (n, 2, 2), bars coloured by them."""

    caption: str
    label: str
    values: Array
    segments: Array | None = None
