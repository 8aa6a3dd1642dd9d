"""What is asked of every scan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from scalebridge.errors import InputError
from scalebridge.names import ElasticBoundary, Resolution, ScanBoundary, require_choice
from scalebridge.pipelines.on_image import OnImage
from scalebridge.pipelines.permeability import ImageFlow
from scalebridge.pipelines.stiffness import ImageSolid
from scalebridge.pipelines.stokes import ImageStokes
from scalebridge.readers.materials import TypedPhase, young_and_poisson
from scalebridge.readers.scans import ImageOptions
from scalebridge.readers.segmentation import PhaseChoice
from scalebridge.solvers.voxel.diffusion.flow import Darcy
from scalebridge.solvers.voxel.elasticity.solid import Solid
from scalebridge.solvers.voxel.stokes.flow import Stokes

Property = Literal["diffusion", "stokes", "stiffness"]
Commands = dict[Property, OnImage[Any]]


def pores_of(chosen: PhaseChoice, phases: Mapping[float, TypedPhase]) -> PhaseChoice | None:
    """Unless they are chosen, the void phases."""
    if not phases or chosen.labels or chosen.is_range:
        return chosen
    voids = [label for label, phase in phases.items() if not young_and_poisson(phase)[0]]
    return PhaseChoice(voids) if voids else None


@dataclass(frozen=True, kw_only=True)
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

    def __post_init__(self) -> None:
        require_choice("boundary", self.boundary, ScanBoundary)
        if self.phases and self.solid is not None:
            raise InputError("give either --phase for every label or --solid, not both")
        self.commands(1)

    def commands(self, threads: int) -> Commands:
        commands, pores, options, resolution = Commands(), self.pores, self.options, self.resolution

        def tolerance(usual: float) -> float:
            return usual if self.tolerance is None else self.tolerance

        if pores:
            commands["diffusion"] = ImageFlow.of(
                pores,
                options,
                self.boundary,
                self.axes,
                "auto",
                {},
                tolerance(Darcy().solver.tolerance),
                threads,
                False,
                resolution,
            )
            commands["stokes"] = ImageStokes.of(
                pores, options, self.boundary, self.axes, tolerance(Stokes.tolerance), threads, False, resolution
            )
        if self.phases or self.solid is not None:
            voids = PhaseChoice() if self.phases or not pores else pores
            walls: ElasticBoundary = "periodic" if self.boundary == "periodic" else "mixed"
            commands["stiffness"] = ImageSolid.of(
                self.phases, self.solid, voids, options, walls, tolerance(Solid.tolerance), threads, False, resolution
            )
        return commands

    def for_blocks(self) -> Request:
        """A block does not continue on its opposite side."""
        return replace(self, boundary="sealed", resolution="off")

    def with_threshold_moved(self, outwards: float) -> Request:
        if not (outwards and self.pores):
            return self
        return replace(self, pores=self.pores.widened(outwards), resolution="off")
