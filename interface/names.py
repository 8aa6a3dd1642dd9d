"""The choices that users type, in one place for the command line, the schemas and the solvers."""

import re
from typing import Any, Literal, get_args

from scalebridge.errors import InputError

Boundary = Literal["sealed", "brownian", "periodic"]
"""`sealed`: pressure fixed on the outer voxel faces, closed sides. `brownian`: pressure fixed in ghost cells one
voxel beyond, periodic sides. `periodic`: a unit mean gradient, periodic in all directions."""

StokesBoundary = Literal["sealed", "walled", "periodic"]
"""`sealed`: pressure fixed at both ends, and slip along the sides, as if the image were mirrored along every axis and
then repeated. `walled`: no slip along the sides. `periodic`: repeated as it is."""

ElasticBoundary = Literal["mixed", "periodic", "displacement"]
"""`mixed`: as if the image were mirrored along every axis and then repeated. `periodic`: repeated as it is.
`displacement`: every node of the walls follows the mean strain."""

ScanBoundary = Literal["sealed", "periodic"]
"""For all physics at once. For stiffness, `sealed` is `mixed`."""

Resolution = Literal["quick", "full", "off"]
"""How much work goes into the error of an image's resolution."""

SOURCE_WORDS = {
    "solver": "the solver",
    "resolution": "the resolution or mesh",
    "size": "the specimens' size and boundary",
    "sampling": "sampling",
    "misfit": "the coarse model",
}
"""The sources of error in a study's budget."""

PROPERTY_WORDS = {
    "porosity": "porosity",
    "diffusion": "relative diffusivity",
    "stokes": "permeability [m²]",
    "stiffness": "E [MPa]",
}
"""The one number of each property of a scan."""

VOIGT_ORDER = ("00", "11", "22", "12", "02", "01")
"""The array axes of a strain's or a stress's six entries."""

ExportFormat = Literal["csv", "abaqus", "pybamm"]
Symmetry = Literal["auto", "isotropic", "anisotropic"]
"""Of a material card. `auto` is that of the posterior, and anisotropic for an image."""
CellLayer = Literal["positive", "negative", "separator"]

SerialBackend = Literal["auto", "petsc", "scipy"]
"""`auto` is our own kernels."""
Backend = Literal[SerialBackend, "mpi"]

MASK_WORD = re.compile(r"circle(:.*)?|none|nan|[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
"""A mask that is a shape or a value, and no file."""


def require_choice(name: str, value: object, choices: Any) -> None:
    """For Python's callers; the command line and the schemas check their own."""
    if value not in get_args(choices):
        raise InputError(f"the {name} must be one of {', '.join(get_args(choices))}, not {value!r}")
