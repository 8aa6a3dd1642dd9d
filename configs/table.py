"""Settings of a calibration from a table."""

from pydantic import Field

from scalebridge.configs.base import Section
from scalebridge.configs.concrete import Load


class TableSettings(Section):
    """How the specimens were loaded, for a table of energies."""

    edge: float = Field(100, ge=1e-6, le=1e6)
    strain: float = Field(0.003, ge=1e-9, le=1)
    loads: dict[str, Load] = {"hydrostatic": [-1, -1, -1], "shear": [0.5, -1, 0.5], "uniaxial": [1, 0, 0]}
