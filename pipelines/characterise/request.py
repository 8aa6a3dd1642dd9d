"""What is asked of every scan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from scalebridge.errors import InputError
from scalebridge.names import Resolution, ScanBoundary, require_choice
from scalebridge.pipelines.on_image import OnImage
from scalebridge.pipelines.permeability import ImageFlow
from scalebridge.pipelines.stiffness import ImageSolid
from scalebridge.pipelines.stokes import ImageStokes
from scalebridge.readers.materials import TypedPhase, young_and_poisson
from scalebridge.readers.scans import ImageOptions
from scalebridge.readers.segmentation import PhaseChoice

Property = Literal["diffusion", "stokes", "stiffness"]
Commands = dict[Property, OnImage[Any]]


@dataclass(frozen=True)
class Request:
    pores: PhaseChoice | None
    """None for a solid whose phases are all given, and none of them void."""
    phases: Mapping[float, TypedPhase]
    solid: TypedPhase
    options: ImageOptions
    boundary: ScanBoundary
    axes: Sequence[int] | None
    tolerance: float | None
    """None is each command's own."""
    resolution: Resolution

    @classmethod
    def of(cls, pores: PhaseChoice, phases: Mapping[float, TypedPhase], *others: Any) -> "Request":
        """Unless they are chosen, the pores are the void phases."""
        if phases and not (pores.labels or pores.is_range):
            voids = [label for label, phase in phases.items() if not young_and_poisson(phase)[0]]
            return cls(PhaseChoice(voids) if voids else None, phases, *others)
        return cls(pores, phases, *others)

    def __post_init__(self) -> None:
        require_choice("boundary", self.boundary, ScanBoundary)
        if self.phases and self.solid is not None:
            raise InputError("give either --phase for every label or --solid, not both")
        self.commands(1)

    def commands(self, threads: int) -> Commands:
        commands, tolerance, rest = Commands(), self.tolerance, (threads, False, self.resolution)
        if pores := self.pores:
            flow = pores, self.options, self.boundary, self.axes
            commands["diffusion"] = ImageFlow.of(*flow, "auto", {}, 1e-4 if tolerance is None else tolerance, *rest)
            commands["stokes"] = ImageStokes.of(*flow, 1e-3 if tolerance is None else tolerance, *rest)
        if self.phases or self.solid is not None:
            body = self.phases, self.solid, PhaseChoice() if self.phases or not pores else pores, self.options
            walls: Any = "mixed" if self.boundary == "sealed" else self.boundary
            commands["stiffness"] = ImageSolid.of(*body, walls, 1e-4 if tolerance is None else tolerance, *rest)
        return commands

    def for_blocks(self) -> "Request":
        """A block does not continue on its opposite side."""
        return replace(self, boundary="sealed", resolution="off")

    def with_threshold_moved(self, outwards: float) -> "Request":
        assert self.pores
        return replace(self, pores=self.pores.widened(outwards), resolution="off")
