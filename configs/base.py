"""What all studies have in common."""

import hashlib
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializationInfo,
    model_validator,
)

from scalebridge.configs.dotted import entry_named, parts_of, value_at
from scalebridge.errors import InputError
from scalebridge.names import MASK_WORD, SerialBackend

MOST_REALISATIONS = 100_000_000


class StudyError(InputError):
    """A study cannot be read or makes no sense; the message names the key and the remedy."""


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace(",", " ").replace(";", " ").split()
    return [value] if isinstance(value, int | float) else value


def _distinct(values: list[int]) -> list[int]:
    if len(set(values)) < len(values):
        raise ValueError("each value may appear only once")
    return values


def _mask_word(value: Any) -> Any:
    """Any text has been made a path, in the study's folder. A value or a shape is no file there."""
    if isinstance(value, Path) and not value.exists() and MASK_WORD.fullmatch(value.name):
        return value.name.lower()
    return f"{value:.15g}" if isinstance(value, int | float) else value


Distinct = AfterValidator(_distinct)
Listed = BeforeValidator(_as_list)
"""Lets users type `5` or `5,10` for a list."""
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Labels = float | Annotated[list[float], Listed]
Modulus = Annotated[float, Field(gt=0, le=1e15)]
Magnitude = Annotated[float, Field(ge=-1e50, le=1e50)]


def for_identity(info: SerializationInfo) -> bool:
    return bool(info.context and info.context.get("identity"))


def content_digest(path: Path) -> str:
    digest = hashlib.sha256()
    try:
        for file in sorted(path.rglob("[!.]*")) if path.is_dir() else [path]:
            if not file.is_dir():
                with file.open("rb") as content:
                    digest.update(hashlib.file_digest(content, "sha256").digest())
    except OSError as error:
        return f"unreadable ({error.strerror})"
    return f"sha256:{digest.hexdigest()[:16]}"


ByContent = PlainSerializer(
    lambda path, info: content_digest(path) if for_identity(info) and isinstance(path, Path) else str(path),
    when_used="unless-none",
)
"""Marks an input file: it may move, but a run does not go on if its content has changed."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True, defer_build=True)

    alternatives: ClassVar[frozenset[str]] = frozenset()
    """Keys of which an override that sets one drops the others."""

    @classmethod
    def spelled_out(cls, dump: dict[str, Any]) -> dict[str, Any]:
        """A dump of this section in the one spelling that all equal settings share."""
        return dump

    def unused(self) -> dict[str, str]:
        """The keys that its other settings leave without effect, and why."""
        return {}


class Prior(Section):
    """Of one parameter. What is left out comes from the study's analytical bounds."""

    mean: Magnitude | None = None
    std: Annotated[Magnitude, Field(gt=0)] | None = None
    lower: Magnitude | None = 0
    upper: Magnitude | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.lower is not None and self.upper is not None and self.lower >= self.upper:
            raise ValueError(f"`lower` ({self.lower:g}) must be below `upper` ({self.upper:g})")
        if self.mean is not None and self.lower is not None and self.mean <= self.lower:
            raise ValueError(
                f"the mean {self.mean:g} must be above `lower`, which is {self.lower:g}: "
                "for a parameter that may be negative, set `lower` to its bound, or to null for none"
            )
        if self.mean is not None and self.upper is not None and self.mean >= self.upper:
            raise ValueError(f"the mean {self.mean:g} must be below `upper`, which is {self.upper:g}")
        return self


class Scatter(Section):
    """Of an uncertain key: uniform between two ends, or with a standard deviation about the key's value."""

    std: Annotated[Magnitude, Field(gt=0)] | None = None
    low: Magnitude | None = None
    high: Magnitude | None = None
    whole: bool | None = None
    """For a simulator's option, of which no schema says that it is a count."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.low is None or self.high is None:
            if self.std is None:
                raise ValueError("give `mean` and `std`, or `low` and `high`")
        elif self.low >= self.high:
            raise ValueError(f"`low` ({self.low:g}) must be below `high` ({self.high:g})")
        return self


class Image(Section):
    """A segmented or grey image, how it is read, and which of its values are the phase of interest."""

    path: Annotated[Path, ByContent]
    below: float | None = None
    above: float | None = None
    voxel: Annotated[list[Annotated[float | str, Field(union_mode="left_to_right")]], Listed] | None = None
    mask: Annotated[Path | str | None, BeforeValidator(_mask_word), ByContent] = None
    crop: str | list[str | list[int | None]] | None = None
    channel: int | str | None = None
    frame: int | str | None = None
    shape: Annotated[list[int], Listed] | str | None = None
    dtype: str | None = None

    needs_unit: ClassVar[bool] = False

    @classmethod
    def spelled_out(cls, dump: dict[str, Any]) -> dict[str, Any]:
        edges = dump["voxel"] or [1.0]
        return dump | {"voxel": edges[:1] if len(set(edges)) == 1 else edges}

    @property
    def own_phases(self) -> dict[float, Any]:
        """Labels with a property of their own, where a physics offers that."""
        return {}


class Sampling(Section):
    """Which realisations there are."""

    kind: str
    realisations: int = Field(1000, ge=1, le=MOST_REALISATIONS)
    seed: int = Field(0, ge=0, lt=2**63)


class Execution(Section):
    """Where and how they are solved, which changes no number."""

    workers: int | None = Field(None, ge=0, le=100_000)
    chunk: int | None = Field(None, ge=1, le=MOST_REALISATIONS)
    hang_after: float | None = Field(None, gt=0)


class Fitting(Section):
    """How a posterior is fitted to them."""

    noise: float = Field(1e-6, ge=1e-9, le=1)
    filter: Annotated[Literal["auto", "linear", "polynomial", "iterated", "pointwise"], AnyCase] = "auto"
    distribution: Annotated[Literal["auto", "expansion", "copula", "realisations"], AnyCase] = "auto"
    precision: float | None = Field(None, gt=0)
    most_realisations: int = Field(100_000, ge=1, le=MOST_REALISATIONS)


class Solving(Section):
    """Which linear solver a physics uses."""

    solver: Annotated[SerialBackend, AnyCase] = "auto"
    tolerance: float = Field(1e-6, ge=1e-12, le=1e-2)
    petsc: dict[str, str | int | float | bool | None] = {}


class Study(Execution, Sampling):
    budget: int | None = Field(None, ge=0, le=1000)
    """How often the extra solves of the error budget are repeated."""
    uncertain: dict[str, Scatter] = {}
    """By dotted key. Users write each in its key's own place."""
    sweep: dict[str, list[Any]] = {}

    revision: ClassVar[int] = 1
    """Raise this in a study whose realisations change, so that old and new ones never share a store."""
    selecting_keys: ClassVar[frozenset[str]] = frozenset()
    """Of the schemas for one `kind`, the first is taken whose selecting keys are all given."""
    fit_keys: ClassVar[frozenset[str]] = frozenset({"prior"})
    """The study's own keys that play no part in the solves."""
    unordered_keys: ClassVar[frozenset[str]] = frozenset()
    """Lists and mappings whose order changes no number."""
    inherited_keys: ClassVar[frozenset[str]] = frozenset()
    """Left unset, they are as in the folder's store."""
    case_keys: ClassVar[frozenset[str]] = frozenset()
    """Dotted keys that only choose the cases, with a default that depends on an input file."""

    @classmethod
    def kind_name(cls) -> str:
        return cls.model_fields["kind"].default

    @classmethod
    def physics_name(cls) -> str:
        """Where its kind has a choice of them."""
        return cls.model_fields["physics"].default if "physics" in cls.model_fields else ""

    @classmethod
    def in_words(cls) -> str:
        selecting = " and ".join(f"`{key}`" for key in sorted(cls.selecting_keys))
        selecting = f"`physics: {cls.physics_name()}`" if cls.physics_name() else selecting
        return f"`kind: {cls.kind_name()}`" + f" with {selecting}" * bool(selecting)

    def settings(self) -> dict[str, Any]:
        """Every one that it uses, defaults included."""
        settings = self.model_dump(mode="json", exclude={"uncertain", *self.unused(), *["sweep"] * (not self.sweep)})
        for key, scatter in self.uncertain.items():
            *owner, last = parts_of(key)
            within = value_at(settings, ".".join(owner)) if owner else settings
            mean = {"mean": within[entry_named(within, last)]} if scatter.std else {}
            within[entry_named(within, last)] = mean | scatter.model_dump(exclude_none=True)
        return settings

    def identity(self) -> dict[str, Any]:
        """The settings that the solves depend on."""
        free = {
            "realisations",
            "budget",
            *Execution.model_fields,
            *Fitting.model_fields,
            *self.fit_keys,
            *self.unused(),
        }
        dump = self.model_dump(mode="json", exclude=free, context={"identity": True})
        # A sweep's values choose the cases, of which a store may gain more.
        return dump | {"sweep": {key: [] for key in sorted(self.sweep)}, "revision": self.revision}


class FittedStudy(Fitting, Study):
    def unused(self) -> dict[str, str]:
        return super().unused() | ({} if self.precision else {"most_realisations": "it only limits `precision`"})
