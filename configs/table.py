"""Settings of a calibration from a table."""

from scalebridge.configs.concrete import Load, Straining


class TableSettings(Straining):
    """How the specimens were loaded, for a table of energies."""

    loads: dict[str, Load] = {"hydrostatic": [-1, -1, -1], "shear": [0.5, -1, 0.5], "uniaxial": [1, 0, 0]}
