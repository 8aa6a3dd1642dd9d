"""The choices that users type, in one place for the command line, the schemas and the solvers."""

from typing import Literal

Boundary = Literal["sealed", "brownian", "periodic"]
"""`sealed`: pressure fixed on the outer voxel faces, closed sides. `brownian`: pressure fixed in ghost cells one
voxel beyond, periodic sides. `periodic`: a unit mean gradient, periodic in all directions."""

SerialBackend = Literal["auto", "petsc", "scipy"]
"""`auto` is our own kernels."""
Backend = Literal[SerialBackend, "mpi"]

FigureName = Literal[
    "brownian", "cross", "densities", "energies", "flow", "joint", "loss", "macro", "map", "scaling", "specimen",
    "spread", "streams",
]  # fmt: skip
"""Of the files in `figures/`, which a command must not find there unless it wrote them."""
