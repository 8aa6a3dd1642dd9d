"""Studies with the user's own simulator on one scale or both."""

import shlex
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, SerializationInfo, model_serializer, model_validator

from scalebridge.configs.base import FittedStudy, Prior, Section, content_digest, for_identity
from scalebridge.configs.concrete import LoadedStudy, Loading

COMMAND_SECONDS = 3600.0


def _words(command: Any) -> Any:
    return (
        shlex.split(command)
        if isinstance(command, str)
        else [str(word) for word in command]
        if isinstance(command, list)
        else command
    )


def _with_units(measurements: Any) -> Any:
    return dict.fromkeys(map(str, measurements), "") if isinstance(measurements, list) else measurements


class Simulator(Section):
    """Either a Python `module:factory`, or an external command that is run without a shell."""

    factory: str | None = Field(None, pattern=r"^[\w.]+:[\w.]+$")
    command: Annotated[list[str], BeforeValidator(_words)] = []
    template: Path | None = None
    output: str | None = None
    timeout: float | None = Field(None, gt=0, le=1e7)
    options: dict[str, Any] = {}
    folder: Path = Path()
    """Where the module and the command's files are looked for; the study file's own folder by default."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.factory) == bool(self.command):
            raise ValueError("give either a factory, as module:function, or a command")
        if self.factory and (self.template or self.output):
            raise ValueError("template and output belong to a command")
        return self

    def files(self) -> list[Path]:
        """What can be seen to define the simulator: its module, its template, and files named in the command."""
        named = [self.folder / word for word in self.command if len(word) < 255 and not Path(word).is_absolute()]
        places = [str(self.folder), *sys.path]
        for part in self.factory.partition(":")[0].split(".") if self.factory else ():
            spec = PathFinder.find_spec(part, places)
            named = [Path(spec.origin)] if spec and spec.origin else []
            places = list(spec.submodule_search_locations or []) if spec else []
        return [path for path in (*named, self.template) if path and path.is_file()]

    @model_serializer(mode="wrap")
    def _dumped(self, dump: Any, info: SerializationInfo) -> dict[str, Any]:
        fields = dump(self)
        if not for_identity(info):
            return {name: value for name, value in fields.items() if name not in self.unused()}
        defining = {name: fields[name] for name in ("factory", "command", "output", "options")}
        return defining | {"files": [content_digest(path) for path in self.files()]}


class FineSimulator(Simulator):
    recheck: bool = True
    """Whether to solve a few realisations again before using a store that 0.1.0 wrote."""


class CoarseSimulator(Simulator):
    timeout: float | None = Field(COMMAND_SECONDS, gt=0, le=1e7)

    def unused(self) -> dict[str, str]:
        return {"timeout": "a coarse factory has no time limit"} if self.factory else {}


class Parameter(Prior):
    unit: str = ""


class _CustomStudy(FittedStudy):
    kind: Literal["custom"] = "custom"
    held_out: Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)] = []
    prior: dict[str, Parameter] = Field({}, max_length=40)

    fit_keys: ClassVar[frozenset[str]] = frozenset({"prior", "coarse", "held_out"})

    @property
    def measured(self) -> dict[str, str]:
        """Name and unit of each number that the two scales give."""
        assert isinstance(self, Loading)
        return dict.fromkeys(self.loads, "N·mm")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.measured:
            raise ValueError("when both scales are yours, list the `measurements` that they return")
        moduli = all(name in ("K", "G") and each.unit in ("", "MPa") for name, each in self.prior.items())
        if "coarse" not in self.selecting_keys and not moduli:
            raise ValueError("without a coarse simulator the parameters are K and G, in MPa")
        complete = self.prior and all(each.mean is not None and each.std for each in self.prior.values())
        if "coarse" in self.selecting_keys and not complete:
            raise ValueError("`prior` must give a mean and a std for each parameter of the coarse simulator")
        if not set(self.held_out) < set(self.measured):
            raise ValueError(f"held_out must name some, not all, of {', '.join(self.measured)}")
        return self


class OwnStudy(_CustomStudy):
    """Both scales are the user's."""

    fine: FineSimulator
    coarse: CoarseSimulator
    measurements: Annotated[dict[str, str], BeforeValidator(_with_units)] = Field({}, max_length=200)

    selecting_keys: ClassVar[frozenset[str]] = frozenset({"fine", "coarse"})

    @property
    def measured(self) -> dict[str, str]:
        return self.measurements


class OwnFineStudy(Loading, _CustomStudy):
    """The user's energies under the loads, and the brick with K and G."""

    fine: FineSimulator

    selecting_keys: ClassVar[frozenset[str]] = frozenset({"fine"})


class OwnCoarseStudy(_CustomStudy, LoadedStudy):
    """The lattice's energies, and the user's model of them."""

    coarse: CoarseSimulator

    selecting_keys: ClassVar[frozenset[str]] = frozenset({"coarse"})
