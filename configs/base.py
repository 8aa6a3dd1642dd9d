"""What all studies have in common."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MOST_REALISATIONS = 100_000_000


class StudyError(ValueError):
    """A study cannot be read or makes no sense; the message names the key and the remedy."""


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace(",", " ").replace(";", " ").split()
    return [value] if isinstance(value, int | float) else value


Listed = BeforeValidator(_as_list)
"""Lets users type `5` or `5,10` for a list."""
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Modulus = Annotated[float, Field(gt=0, le=1e15)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)


class LogNormal(Section):
    """A prior. What is left out comes from the study's analytical bounds."""

    mean: Modulus | None = None
    std: Modulus | None = None


class Study(Section):
    kind: str
    realisations: int = Field(1000, ge=1, le=MOST_REALISATIONS)
    seed: int = Field(0, ge=0, lt=2**63)
    workers: int | None = Field(None, ge=0, le=100_000)
    chunk: int | None = Field(None, ge=1, le=MOST_REALISATIONS)
    hang_after: float | None = Field(None, gt=0)
    noise: float = Field(1e-6, ge=1e-9, le=1)
    filter: Annotated[Literal["auto", "linear", "polynomial", "iterated"], AnyCase] = "auto"
    precision: float | None = Field(None, gt=0)
    most_realisations: int = Field(100_000, ge=1, le=MOST_REALISATIONS)

    revision: ClassVar[int] = 1
    """Raise this in a study whose realisations change, so that old and new ones never share a store."""
    fit_keys: ClassVar[frozenset[str]] = frozenset({"prior"})
    """The study's own keys that play no part in the solves."""

    def identity(self) -> dict[str, Any]:
        """The settings that the solves depend on."""
        free = (set(Study.model_fields) - {"kind", "seed"}) | self.fit_keys
        return {**self.model_dump(mode="json", exclude=free), "revision": self.revision}
