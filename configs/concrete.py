"""Studies of the truss lattice. Units are mm, N and MPa."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from scalebridge.configs.base import (
    MOST_REALISATIONS,
    Distinct,
    FittedStudy,
    Image,
    Labels,
    Listed,
    Modulus,
    Prior,
    Section,
    Solving,
)

_LARGEST_CONTRAST = 1e5
_COUNTS = [5, 10, 25, 50]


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
    count_tolerance: ClassVar[float] = 0.01


class BarModuli(Section):
    """Young's moduli of the bars."""

    matrix: Modulus = 10_000
    inclusion: Modulus = 70_000

    @model_validator(mode="after")
    def _bounded_contrast(self) -> Self:
        if not 1 / _LARGEST_CONTRAST <= self.inclusion / self.matrix <= _LARGEST_CONTRAST:
            raise ValueError(f"the moduli may differ by a factor of {_LARGEST_CONTRAST:,.0f} at most")
        return self


class ElasticPrior(Section):
    K: Prior = Prior()
    G: Prior = Prior()


class Grading(Section):
    """A Fuller curve between two sphere diameters."""

    smallest: float = Field(4, gt=0)
    largest: float = Field(20, gt=0)
    exponent: float = Field(0.5, gt=0, le=2)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.smallest > self.largest:
            raise ValueError("the smallest diameter exceeds the largest")
        return self


class PhaseImage(Image):
    inclusion: Labels | None = None
    phases: dict[float, Modulus] = {}
    """Young's modulus for every label, in place of `bar_modulus`."""
    window: int | None = Field(None, ge=2)


class Cube(Section):
    edge: float = Field(100, ge=1e-6, le=1e6)


class Straining(Cube):
    strain: float = Field(0.003, ge=1e-9, le=1)


class Loading(Straining):
    loads: dict[str, Load] = Field(
        {"hydrostatic": [-1, -1, -1, 0, 0, 0], "shear": [0.5, -1, 0.5, 0, 0, 0]}, min_length=1, max_length=12
    )


class SphereStudy(Cube, FittedStudy):
    """Spheres that do not overlap, for any physics."""

    inclusions: Counts = _COUNTS
    fraction: float = Field(0.25, gt=0, lt=1)
    grading: Grading | None = None

    alternatives: ClassVar[frozenset[str]] = frozenset({"inclusions", "grading"})
    unordered_keys: ClassVar[frozenset[str]] = frozenset({"inclusions"})

    @property
    def shape(self) -> tuple[int, ...]:
        """Of a specimen as voxels. The schema of a physics on voxels takes it from a key of its own."""
        return (64,) * 3

    @model_validator(mode="after")
    def _one_kind_of_specimen(self) -> Self:
        given = [key for key in sorted(self.alternatives) if getattr(self, key) != type(self).model_fields[key].default]
        if len(given) > 1:
            raise ValueError(f"give only one of {' and '.join(given)}")
        return self


class LatticeStudy(Solving, Straining, SphereStudy):
    image: PhaseImage | None = None
    lattice: Mesh = Mesh()
    bar_modulus: BarModuli = BarModuli()

    alternatives: ClassVar[frozenset[str]] = frozenset({"inclusions", "grading", "image"})
    case_keys: ClassVar[frozenset[str]] = frozenset({"image.window"})

    def unused(self) -> dict[str, str]:
        unused = super().unused()
        if self.image:
            unused["fraction"] = "the scan has its own"
        if self.image and self.image.phases:
            unused["bar_modulus"] = "`image.phases` gives the moduli"
        return unused


class LoadedStudy(Loading, LatticeStudy):
    pass


class ConcreteStudy(LoadedStudy):
    kind: Literal["concrete"] = "concrete"
    prior: ElasticPrior = ElasticPrior()

    # Not for users' simulators, which may return their numbers in order.
    unordered_keys: ClassVar[frozenset[str]] = frozenset({"inclusions", "loads"})


class AnisotropicStudy(LatticeStudy):
    kind: Literal["anisotropic"] = "anisotropic"
    inclusions: Counts = [25]
    prior: ElasticPrior = ElasticPrior()


class Plasticity(Section):
    """Of the matrix's bars."""

    yield_stress: Modulus = 10
    hardening: Modulus = 1000


class PlasticPrior(ElasticPrior):
    yield_stress: Prior = Prior()
    hardening: Prior = Prior()


class PlasticStudy(LatticeStudy):
    kind: Literal["plastic"] = "plastic"
    realisations: int = Field(300, ge=1, le=MOST_REALISATIONS)
    inclusions: Counts = [25]
    lattice: Mesh = Mesh(bars=20_000)
    plasticity: Plasticity = Plasticity()
    # A J2 solid cannot yield under pressure as a lattice does, so that step is small enough to stay elastic.
    path: list[Load] = Field(
        [[-0.05] * 3, *([factor / 2, -factor, factor / 2] for factor in (0.05, 0.5, 1, 1.5, 2, 2.5, 3, 2.6))],
        min_length=1,
        max_length=100,
    )
    substeps: int = Field(3, ge=1, le=1000)
    held_out: Annotated[list[int], Listed] = [3, 5, 7, 9]
    model_error: float = Field(0.1, ge=1e-9, le=1)
    prior: PlasticPrior = PlasticPrior()

    fit_keys: ClassVar[frozenset[str]] = frozenset({"prior", "held_out", "model_error"})

    @model_validator(mode="after")
    def _sensible(self) -> Self:
        if not set(self.held_out) < set(range(1, len(self.path) + 1)):
            raise ValueError(f"held_out must name some, not all, of the path's steps 1 to {len(self.path)}")
        if self.plasticity.hardening < 1e-4 * self.bar_modulus.matrix:
            raise ValueError("plasticity.hardening must be at least a ten-thousandth of bar_modulus.matrix")
        if self.image and self.image.phases:
            raise ValueError("a plastic study has two phases: use image.inclusion, not image.phases")
        return self
