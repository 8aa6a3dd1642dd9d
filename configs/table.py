"""Settings of a calibration from a table."""

from typing import Annotated, Literal, Self

from pydantic import PositiveInt, model_validator

from scalebridge.configs.base import Listed
from scalebridge.configs.concrete import Load, Straining

Rows = Annotated[list[PositiveInt], Listed]


class TableSettings(Straining):
    """What a table leaves open; for energies, that includes how the specimens were loaded."""

    loads: dict[str, Load] = {"hydrostatic": [-1, -1, -1], "shear": [0.5, -1, 0.5], "uniaxial": [1, 0, 0]}
    decimal: Literal["point", "comma"] | None = None
    summary_rows: Rows = []
    specimen_rows: Rows | Literal["all"] = []

    @model_validator(mode="after")
    def _each_row_is_one_thing(self) -> Self:
        if both := set(self.summary_rows).intersection(self.specimen_rows):
            raise ValueError(f"row {min(both)} is in both summary_rows and specimen_rows: take it out of one")
        return self
