"""Training a surrogate, and studies that train several."""

from typing import Annotated, Any, Literal

from pydantic import Field

from scalebridge.configs.base import AnyCase, Section
from scalebridge.configs.porous import PorousStudy

Architecture = Literal["potentials", "uresnet", "fno-dft", "fno-dct", "direct-k"]


class Training(Section):
    model: Annotated[Architecture, AnyCase] = "potentials"
    epochs: int = Field(100, ge=1, le=100_000)
    batch: int = Field(8, ge=2, le=65_536)
    learning_rate: float = Field(3e-3, gt=0, le=1)
    train: int | None = Field(None, ge=2)
    validation: int | None = Field(None, ge=1)
    test: int | None = Field(None, ge=1)
    direction: int = Field(1, ge=0, le=1)
    dropout: float = Field(0.5, ge=0, lt=1)
    augment: bool = True
    precision: Annotated[Literal["auto", "float32", "bfloat16"], AnyCase] = "auto"
    seed: int = Field(0, ge=0, lt=2**63)
    workers: int | None = Field(None, ge=1, le=10_000)
    device: Annotated[Literal["auto", "cpu"], AnyCase] = "auto"
    gpus: int = Field(0, ge=0, le=10_000)

    @classmethod
    def spelled_out(cls, dump: dict[str, Any]) -> dict[str, Any]:
        return dump | dict.fromkeys(cls.model_construct(**dump).unused())

    def unused(self) -> dict[str, str]:
        lacking = [key for key in ("direction", "dropout") if key not in self.network_options()]
        return dict.fromkeys(lacking, f"the model {self.model} has no such option")

    def network_options(self) -> dict[str, Any]:
        if self.model == "potentials":
            return {}
        return {"direction": self.direction} | ({} if self.model.startswith("fno") else {"dropout": self.dropout})


class LearningStudy(Section):
    data: PorousStudy = PorousStudy(realisations=1100, boundary="brownian")
    training: Training = Training(model="uresnet")
    variants: dict[Annotated[str, Field(pattern=r"^\w[\w.-]{0,60}$")], dict[str, Any]] = Field(
        min_length=1, max_length=100
    )
    """For each name, the dotted keys under `data` and `training` in which that variant differs."""
