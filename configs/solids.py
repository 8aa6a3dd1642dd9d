"""Studies of elastic continua: a concrete mix, and a porous solid. Units are mm and MPa."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from scalebridge.configs.base import MOST_REALISATIONS, AnyCase, FittedStudy, Modulus, Section
from scalebridge.configs.concrete import Cube, ElasticPrior, Grading
from scalebridge.configs.keys import BARE_MODULUS
from scalebridge.configs.porous import Scan, Shape, VoxelStudy
from scalebridge.names import ElasticBoundary

Tolerance = Annotated[float, Field(ge=1e-6, le=1e-2)]


class ElasticPhase(Section):
    E: Modulus
    nu: float = Field(gt=-1, lt=0.5)

    def __format__(self, digits: str) -> str:
        return f"E = {self.E:{digits}} and ν = {self.nu:{digits}}"


def _not_bare(value: Any) -> Any:
    if isinstance(value, int | float | str):
        raise ValueError(BARE_MODULUS)
    return value


class Matrix(Section):
    matrix: Annotated[ElasticPhase, BeforeValidator(_not_bare)] = ElasticPhase(E=25_000, nu=0.2)


class Constituents(Matrix):
    inclusion: Annotated[ElasticPhase, BeforeValidator(_not_bare)] = ElasticPhase(E=60_000, nu=0.25)


class Voids(Section):
    fraction: float = Field(0, ge=0, le=0.3)
    diameter: float = Field(4, gt=0)


class MixStudy(Cube, FittedStudy):
    """Graded aggregate and air voids in a mortar, in a cube that repeats."""

    kind: Literal["mix"] = "mix"
    realisations: int = Field(300, ge=1, le=MOST_REALISATIONS)
    edge: float = Field(48, ge=1e-6, le=1e6)
    size: int = Field(48, ge=4, le=1000)
    fraction: float = Field(0.4, ge=0, lt=1)
    grading: Grading = Grading(largest=16)
    voids: Voids = Voids()
    material: Constituents = Constituents()
    tolerance: Tolerance = 1e-5
    prior: ElasticPrior = ElasticPrior()


def _phase(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) == 2:
        return {"E": value[0], "nu": value[1]}
    if isinstance(value, dict):
        return {{"e": "E"}.get(str(key).lower(), str(key).lower()): each for key, each in value.items()}
    if value is None or str(value).strip().lower() == "void":
        return None
    raise ValueError("a phase is `void`, or has both E and nu, as in {E: 25000, nu: 0.2}")


class ElasticScan(Scan):
    phases: dict[float, Annotated[ElasticPhase | None, BeforeValidator(_phase)]] = {}
    """None is a void."""

    needs_every_phase: ClassVar[bool] = True

    @property
    def own_phases(self) -> dict[float, Any]:
        return self.phases


class ElasticPorousStudy(VoxelStudy):
    kind: Literal["porous"] = "porous"
    physics: Annotated[Literal["elasticity"], AnyCase] = "elasticity"
    size: Shape = [32, 32, 32]
    image: ElasticScan | None = None
    material: Matrix = Matrix()
    boundary: Annotated[ElasticBoundary, AnyCase] | None = None
    tolerance: Tolerance = 1e-4
    prior: ElasticPrior = ElasticPrior()

    obstacles_are_pores: ClassVar[bool] = True

    @classmethod
    def spelled_out(cls, dump: dict[str, Any]) -> dict[str, Any]:
        return super().spelled_out(dump) | {"boundary": cls.model_construct(**dump).conditions}

    @property
    def conditions(self) -> ElasticBoundary:
        """A window of a scan does not continue on its opposite side."""
        return self.boundary or ("mixed" if self.image else "periodic")

    def unused(self) -> dict[str, str]:
        return super().unused() | (
            {"material": "`image.phases` gives them"} if self.image and self.image.phases else {}
        )
