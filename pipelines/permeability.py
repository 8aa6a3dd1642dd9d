"""The permeability of one image: the road of a porous study, with one specimen and no store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from scalebridge.ensemble.resources import usable_cores
from scalebridge.errors import InputError
from scalebridge.names import Boundary
from scalebridge.pipelines.physics.diffusion import Diffusion
from scalebridge.pipelines.scans import ImageSource, PhaseChoice, read_image
from scalebridge.readers.segmentation import properties_of
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.porous.brownian import diagonal_estimate
from scalebridge.solvers.voxel.diffusion.flow import Darcy
from scalebridge.solvers.voxel.diffusion.results import Permeability

# The error of k is the square of the fields' error.
_TOLERANCE_FOR_FIELDS = 1e-8


@dataclass(frozen=True)
class ImageFlow:
    """Checked when it is made, before anything is read or written."""

    choice: PhaseChoice
    darcy: Darcy
    fields: bool

    @classmethod
    def of(
        cls,
        choice: PhaseChoice,
        boundary: Boundary,
        backend: str,
        petsc: Mapping[str, Any],
        tolerance: float,
        threads: int | None,
        fields: bool,
    ) -> "ImageFlow":
        if boundary not in get_args(Boundary):
            raise InputError(f"the boundary must be one of {', '.join(get_args(Boundary))}, not {boundary!r}")
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}")
        if backend == "mpi" and fields:
            raise InputError("the mpi solver gives k alone, since no rank has room for the fields: leave out --out")
        solver = SolverChoice(backend, tolerance, min(threads or usable_cores(), usable_cores()), petsc)
        darcy = Darcy(boundary, solver, properties_of(choice.phases))
        if fields and tolerance > _TOLERANCE_FOR_FIELDS:
            darcy = replace(darcy, solver=replace(solver, tolerance=_TOLERANCE_FOR_FIELDS))
        return cls(choice, darcy, fields)

    def through(self, source: ImageSource, axes: Sequence[int] | None) -> Permeability:
        return self.darcy.solver.run(lambda: self._through(source, axes))

    def _through(self, source: ImageSource, axes: Sequence[int] | None) -> Permeability:
        def physics(shape: tuple[int, ...]) -> Diffusion:
            return Diffusion(self.darcy, shape, self.choice.voxel, self.fields * len(axes or shape))

        image, pore = read_image(source, self.choice, lambda shape: physics(shape).worker_bytes)
        result = replace(physics(image.shape).flow(image, axes), pore=pore)
        square = image.shape == image.shape[:1] * 2 and len(set(image.edges)) == 1
        if self.darcy.boundary == "brownian" and square and not axes:
            return replace(result, diagonal_estimate=diagonal_estimate(self.darcy, image, result.k))
        return result
