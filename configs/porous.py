"""Studies of porous media. Lengths are in units of the cell's first edge."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from scalebridge.configs.base import (
    AnyCase,
    ByContent,
    Distinct,
    FittedStudy,
    Image,
    Labels,
    Listed,
    Prior,
    Section,
    Solving,
    Study,
)
from scalebridge.lengths import in_metres, typed
from scalebridge.names import Boundary, StokesBoundary

MOST_OBSTACLES = 100_000
Length = Annotated[int, Field(ge=1, le=100_000)]
Shape = Annotated[list[Length], Field(min_length=1, max_length=3), Listed]
Positive = Annotated[float, Field(gt=0)]
Radii = Annotated[list[Annotated[float, Field(gt=0, le=0.5)]], Field(min_length=1, max_length=2), Listed]


class _Round(Section):
    radii: Radii

    @property
    def radius_range(self) -> tuple[float, float]:
        return min(self.radii), max(self.radii)

    @classmethod
    def spelled_out(cls, dump: dict[str, Any]) -> dict[str, Any]:
        return dump | {"radii": cls.model_construct(**dump).radius_range}


class RandomObstacles(_Round):
    """Discs in 2-D, spheres in 3-D. They may overlap."""

    count: int = Field(9, ge=0, le=MOST_OBSTACLES)
    radii: Radii = [0.06, 0.14]
    wrapped: bool = True


class RandomFibres(_Round):
    """Straight and solid, in a 3-D cell that repeats. They may overlap."""

    radii: Radii = [0.05]
    length: float | None = Field(None, gt=0, le=100)
    """None is the cell's edge along the axis or, from a spread of 60 on, the shorter across it."""
    axis: int = Field(0, ge=0, le=2)
    spread: float = Field(60, ge=0, le=90)
    """The median angle to the axis, in degrees: 0 is aligned, 60 isotropic, and 90 a flat mat."""


class Scan(Image):
    pore: Labels | None = None

    needs_every_phase: ClassVar[bool] = False


class PermeableScan(Scan):
    phases: dict[float, Annotated[float, Field(ge=0)]] = {}

    @property
    def own_phases(self) -> dict[float, float]:
        return self.phases

    @classmethod
    def spelled_out(cls, dump: dict[str, Any]) -> dict[str, Any]:
        permeable = {label: value for label, value in dump["phases"].items() if value}
        return super().spelled_out(dump) | {"phases": permeable or dump["phases"]}


class MeasuredScan(Scan):
    needs_unit: ClassVar[bool] = True


class Surrogate(Section):
    model: Annotated[Path | None, ByContent] = None
    """None is the model that ships with the package."""
    tolerance: float = Field(0.01, gt=0, lt=1)


class PermeabilityPrior(Section):
    k: Prior = Prior()


class VoxelStudy(FittedStudy):
    """Generated cells of obstacles or fibres, or windows of a scan, for any physics on voxels."""

    size: Shape = [64, 64]
    obstacles: RandomObstacles = RandomObstacles()
    fibres: RandomFibres | None = None
    porosity: float | None = Field(None, gt=0, lt=1)
    rotation: float = 0
    image: Scan | None = None
    windows: Annotated[list[Length], Field(max_length=100), Distinct, Listed] = []

    unordered_keys: ClassVar[frozenset[str]] = frozenset({"windows"})
    case_keys: ClassVar[frozenset[str]] = frozenset({"windows"})
    obstacles_are_pores: ClassVar[bool] = False

    @classmethod
    def spelled_out(cls, dump: dict[str, Any]) -> dict[str, Any]:
        return dump | {"size": cls.model_construct(**dump).shape}

    @property
    def shape(self) -> tuple[int, ...]:
        """One number is a square; with fibres, a cube."""
        if self.fibres and len(self.size) < 3:
            return (self.size[0],) * 3
        return tuple(self.size * 2 if len(self.size) == 1 else self.size)

    @property
    def needs_solid(self) -> bool:
        """Whether a specimen that is all pore has no result."""
        return False

    def unused(self) -> dict[str, str]:
        generating = ("size", "obstacles", "fibres", "porosity", "rotation") if self.image else ()
        replaced = {"obstacles": "the cells hold fibres"} if self.fibres else {}
        return super().unused() | replaced | dict.fromkeys(generating, "the specimens are windows of the scan")

    @model_validator(mode="after")
    def _one_kind_of_specimen(self) -> Self:
        if self.windows and not self.image:
            raise ValueError("windows are cut from a scan: set image to its path")
        if self.fibres and len(self.size) == 2 and self.size != VoxelStudy.model_fields["size"].default:
            raise ValueError("fibres need a size of three numbers; in a 2-D section across them, they are obstacles")
        if self.porosity and self.obstacles.count != RandomObstacles().count:
            raise ValueError("give either porosity or obstacles.count")
        if self.rotation and self.shape != self.shape[:1] * 2:
            raise ValueError("rotation applies to square 2-D cells only")
        return self


class PorousStudy(Solving, VoxelStudy):
    kind: Literal["porous"] = "porous"
    physics: Annotated[Literal["diffusion"], AnyCase] = "diffusion"
    image: PermeableScan | None = None
    boundary: Annotated[Boundary, AnyCase] | None = None
    faces: Annotated[Literal["cut", "pixels"], AnyCase] | None = None
    fields: bool | None = None
    surrogate: Surrogate | None = None
    prior: PermeabilityPrior = PermeabilityPrior()

    inherited_keys: ClassVar[frozenset[str]] = frozenset({"faces"})

    @classmethod
    def spelled_out(cls, dump: dict[str, Any]) -> dict[str, Any]:
        study = cls.model_construct(**dump)
        return super().spelled_out(dump) | {
            "boundary": study.conditions,
            "fields": study.keeps_fields,
            "faces": "cut" if study.cuts_faces else "pixels",
        }

    def unused(self) -> dict[str, str]:
        solving = Solving.model_fields if self.surrogate else ()
        return super().unused() | dict.fromkeys(solving, "the network stands in for the solver")

    @property
    def conditions(self) -> Boundary:
        """A window of a scan does not continue on its opposite side, and wrapping it would cut its channels."""
        return self.boundary or ("sealed" if self.image and not self.surrogate else "periodic")

    @property
    def can_cut_faces(self) -> bool:
        """A scan has no known shape; a network and the Brownian boundary are defined on pixels."""
        return not (self.image or self.surrogate) and self.conditions != "brownian"

    @property
    def cuts_faces(self) -> bool:
        return self.can_cut_faces and self.faces != "pixels"

    @property
    def keeps_fields(self) -> bool:
        return len(self.shape) == 2 and not (self.image or self.surrogate) if self.fields is None else self.fields

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.fields and (self.image or self.surrogate):
            raise ValueError("fields are stored only for generated cells solved without a surrogate")
        if self.faces == "cut" and not self.can_cut_faces:
            raise ValueError("faces are cut only in generated cells, without a surrogate or the brownian boundary")
        if self.surrogate and self.conditions != "periodic":
            raise ValueError("a surrogate's bounds hold for boundary=periodic only")
        return self


class StokesStudy(VoxelStudy):
    kind: Literal["porous"] = "porous"
    physics: Annotated[Literal["stokes"], AnyCase] = "stokes"
    image: MeasuredScan | None = None
    voxel: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    boundary: Annotated[StokesBoundary, AnyCase] | None = None
    tolerance: float = Field(1e-3, ge=1e-6, le=1e-2)
    prior: PermeabilityPrior = PermeabilityPrior()

    @classmethod
    def spelled_out(cls, dump: dict[str, Any]) -> dict[str, Any]:
        study = cls.model_construct(**dump)
        return super().spelled_out(dump) | {"boundary": study.conditions, "voxel": study.voxel_size}

    @property
    def voxel_size(self) -> float:
        """Of a generated cell, in m."""
        (value, unit), *others = typed(self.voxel or "1um")
        if others or not (unit and value):
            raise ValueError(f"voxel is one length with its unit, as in 1.3um, not {self.voxel!r}")
        return in_metres(value, unit)

    @model_validator(mode="after")
    def _voxel_is_a_length(self) -> Self:
        _ = self.image or self.voxel_size
        return self

    @property
    def conditions(self) -> StokesBoundary:
        """A window of a scan does not continue on its opposite side."""
        return self.boundary or ("sealed" if self.image else "periodic")

    @property
    def needs_solid(self) -> bool:
        return self.conditions != "walled"

    def unused(self) -> dict[str, str]:
        return super().unused() | ({"voxel": "a scan's is `image.voxel`"} if self.image else {})


class Macro(Section):
    """A rectangle with pressure 1 on its left side and 0 on its right, and closed above and below."""

    elements: Annotated[list[Annotated[int, Field(ge=1, le=500)]], Field(min_length=2, max_length=2), Listed] = [8, 4]
    size: Annotated[list[Positive], Field(min_length=2, max_length=2), Listed] = [2, 1]


class TwoScaleStudy(Study):
    kind: Literal["fe2"] = "fe2"
    macro: Macro = Macro()
    obstacles: RandomObstacles = RandomObstacles()
    grading: Annotated[list[Annotated[float, Field(gt=0, le=10)]], Field(min_length=2, max_length=2), Listed] = [1, 1]
    identical: bool = False
    cells: Annotated[Literal["fem", "pixels"], AnyCase] = "fem"
    resolution: int = Field(48, ge=4, le=2000)

    def unused(self) -> dict[str, str]:
        return {"realisations": "there is one for each Gauss point"}

    @model_validator(mode="wrap")
    @classmethod
    def _one_cell_for_each_gauss_point(cls, settings: Any, validate: Any) -> Any:
        study = validate(settings)
        if max(study.grading) * max(study.obstacles.radii) > 0.5:
            raise ValueError("grading makes the discs larger than the cell: the largest radius is 0.5")
        return study.model_copy(update={"realisations": 4 * study.macro.elements[0] * study.macro.elements[1]})
