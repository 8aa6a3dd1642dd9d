"""Studies of the truss lattice. Units are mm, N and MPa."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from scalebridge.configs.base import Distinct, Listed, LogNormal, Modulus, PetscOptions, Section, Solver, Study

_LARGEST_CONTRAST = 1e5


def _strain_entries(value: Any) -> Any:
    """A diagonal or a 3×3 matrix as the six entries xx, yy, zz, yz, xz, xy."""
    if not isinstance(value, list | tuple) or len(value) != 3:
        return value
    if not all(isinstance(row, list | tuple) and len(row) == 3 for row in value):
        return [*value, 0, 0, 0]
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = value
    if (xy, xz, yz) != (yx, zx, zy):
        raise ValueError("a strain must be a symmetric matrix")
    return [xx, yy, zz, yz, xz, xy]


def _checked_strain(entries: list[float]) -> list[float]:
    if len(entries) != 6:
        raise ValueError("give three diagonal entries, six entries (xx, yy, zz, yz, xz, xy) or a 3×3 matrix")
    if not 1e-6 <= max(map(abs, entries)) <= 1e6:
        raise ValueError("the largest entry of a load must lie between 1e-6 and 1e6")
    return entries


Load = Annotated[list[float], AfterValidator(_checked_strain), BeforeValidator(_strain_entries), Listed]
Counts = Annotated[list[Annotated[int, Field(ge=1, le=20_000)]], Field(min_length=1, max_length=100), Distinct, Listed]


class Mesh(Section):
    bars: int = Field(58_749, ge=500, le=1_000_000_000)
    seed: int = Field(0, ge=0)


class Material(Section):
    """Young's moduli of the bars."""

    matrix: Modulus = 10_000
    inclusion: Modulus = 70_000

    @model_validator(mode="after")
    def _bounded_contrast(self) -> Self:
        if not 1 / _LARGEST_CONTRAST <= self.inclusion / self.matrix <= _LARGEST_CONTRAST:
            raise ValueError(f"the moduli may differ by a factor of {_LARGEST_CONTRAST:,.0f} at most")
        return self


class ElasticPrior(Section):
    K: LogNormal = LogNormal()
    G: LogNormal = LogNormal()


class LatticeStudy(Study):
    inclusions: Counts = [5, 10, 25, 50]
    fraction: float = Field(0.25, gt=0, lt=1)
    edge: float = Field(100, ge=1e-6, le=1e6)
    lattice: Mesh = Mesh()
    material: Material = Material()
    strain: float = Field(0.003, ge=1e-9, le=1)
    solver: Solver = "auto"
    tolerance: float = Field(1e-6, ge=1e-12, le=1e-2)
    petsc: PetscOptions = {}


class ConcreteStudy(LatticeStudy):
    kind: Literal["concrete"] = "concrete"
    loads: dict[str, Load] = Field(
        {"hydrostatic": [-1, -1, -1, 0, 0, 0], "shear": [0.5, -1, 0.5, 0, 0, 0]}, min_length=1, max_length=12
    )
    prior: ElasticPrior = ElasticPrior()
