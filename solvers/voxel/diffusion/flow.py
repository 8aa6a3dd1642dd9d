"""Flow through an image along its axes, and the permeability tensor that follows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from scalebridge.geometry.apertures import CutImage
from scalebridge.geometry.image import VoxelImage
from scalebridge.names import Boundary
from scalebridge.solvers.errors import ProblemError
from scalebridge.solvers.kernels.crew import Crew
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.linear.multigrid.cg import GridSolver
from scalebridge.solvers.voxel.diffusion.compact import CompactFlow
from scalebridge.solvers.voxel.diffusion.cut_grid import CutGrid
from scalebridge.solvers.voxel.diffusion.grid import Grid, contrast_of, permeable_of
from scalebridge.solvers.voxel.diffusion.memory import Footprint
from scalebridge.solvers.voxel.diffusion.results import Along, Permeability
from scalebridge.solvers.voxel.diffusion.system import pose

LARGEST_CONTRAST = 1e9
_ROUNDINGS_IN_A_TOLERANCE = 16


@dataclass(frozen=True)
class Darcy:
    boundary: Boundary = "sealed"
    solver: SolverChoice = field(default_factory=lambda: SolverChoice(tolerance=1e-4))
    permeabilities: tuple[float, ...] = (0.0, 1.0)
    """Of each label. Outside an image's mask nothing flows."""

    def __post_init__(self) -> None:
        if not 1e-12 <= self.solver.tolerance <= 0.1:
            raise ProblemError(f"the tolerance must lie between 1e-12 and 0.1, not {self.solver.tolerance:g}")
        if not all(0 <= value < np.inf for value in self.permeabilities):
            raise ProblemError("a phase's permeability must be a finite number, zero or more")
        if self.contrast > LARGEST_CONTRAST * (1 + 1e-9):
            raise ProblemError(
                f"permeabilities may differ by a factor of {LARGEST_CONTRAST:.0e} at most: use 0 for solid"
            )

    @property
    def permeable(self) -> list[float]:
        return permeable_of(self.permeabilities)

    @property
    def contrast(self) -> float:
        return contrast_of(self.permeabilities)

    @property
    def expected_range(self) -> tuple[float, float]:
        """Of k: no mixture is more permeable than its best phase."""
        return min(self.permeable) / 10, max(self.permeable)

    @property
    def singular_below(self) -> float:
        """A channel that winds only diagonally gives a tensor that is singular up to this share."""
        return min(10 * self.solver.tolerance, 0.01 / self.contrast)

    def footprint(
        self, shape: tuple[int, ...], voxel: Sequence[float] | None = None, fields: int = 0, cut: bool = False
    ) -> Footprint:
        return Footprint(shape, voxel or (1.0,), self.permeabilities, self.boundary, self.solver, fields, cut)

    def solve(
        self,
        image: VoxelImage,
        axes: Sequence[int] | None = None,
        fields: bool = False,
        start: Mapping[int, np.ndarray] | None = None,
        require_room: Callable[[Footprint, VoxelImage], None] = lambda footprint, image: None,
    ) -> Permeability:
        """Along every possible axis by default. `start` may give, for an axis, a guess of `Fields.pressure`.

        `require_room` may refuse the further memory that it takes when a compact solve falls short.
        """
        axes = flow_axes(image, axes, self.boundary != "sealed")
        found: dict[int, Along] = {}
        with Crew.for_voxels(image.labels.size, self.solver.threads) as crew:
            footprint = self.footprint(image.shape, image.edges, fields, isinstance(image, CutImage))
            if footprint.is_compact and not start:
                found = {axis: along for axis in axes if (along := self._compactly(image, axis, crew))}
                if len(found) < len(axes):
                    require_room(replace(footprint, may_be_compact=False), image)
            if left := [axis for axis in axes if axis not in found]:
                found |= self._along(image, left, fields, start, crew)
        k, (error, connected) = np.full((len(image.shape),) * 2, np.nan), np.full((2, len(image.shape)), np.nan)
        for axis, along in found.items():
            k[axis, axis], connected[axis], error[axis] = along.k, along.connected, along.error
            for other, entry in along.mixed.items():
                k[axis, other] = k[other, axis] = entry
        shares = [(value, image.share(label)) for label, value in enumerate(self.permeabilities) if value]
        return Permeability(
            shape=image.shape,
            voxel=image.edges,
            boundary=self.boundary,
            porosity=float(sum(share for _, share in shares)),
            mean_permeability=float(sum(value * share for value, share in shares)),
            connected_porosity=connected,
            # Digits beyond these are rounding error, which would show in the k of 1 of a small open image.
            k=np.array([[float(f"{entry:.13g}") for entry in row] for row in k.tolist()]),
            error=np.maximum(error, 1e-13 * (error > 0)),
            iterations=sum(along.iterations for along in found.values()),
            fields={axis: along.fields for axis, along in found.items() if along.fields},
        )

    def _ours(self) -> GridSolver:
        return GridSolver(self.solver.tolerance, self.solver.threads)

    def _compactly(self, image: VoxelImage, axis: int, crew: Crew) -> Along | None:
        return CompactFlow.of(Grid(image, self.permeabilities, self.boundary, crew), axis).solve(self._ours())

    def _along(
        self, image: VoxelImage, axes: list[int], fields: bool, start: Mapping[int, np.ndarray] | None, crew: Crew
    ) -> dict[int, Along]:
        grid = (CutGrid if isinstance(image, CutImage) else Grid)(image, self.permeabilities, self.boundary, crew)
        solver, found, earlier = self.solver.prepare(self._ours), dict[int, Along](), dict[int, np.ndarray]()
        # The pressures hardly feel the rounding of the faces, but k does.
        exact = grid.rounding > 0 and (
            grid.contrasting or self.solver.tolerance < _ROUNDINGS_IN_A_TOLERANCE * grid.rounding
        )
        for axis in axes:
            guess = np.nan_to_num(start[axis]) / (grid.shape[axis] * image.edges[axis]) if start else None
            system = pose(grid, axis, guess)
            pressure, along = system.start, Along(0.0, system.connected, 0.0, 0)
            if along.connected:
                values, energy, errors, steps = solver.solve(system)
                assert values is not None
                dissipation = system.dissipation(values, values, exact) if exact else 2 * energy.item()
                error = max(errors.item(), 0.0 if exact else grid.rounding)
                pressure, along = values, Along(system.permeability(dissipation), along.connected, error, steps)
                del values
            for other, theirs in earlier.items():
                mixed = system.dissipation(pressure, theirs, exact) if along.connected and found[other].connected else 0
                along.mixed[other] = system.permeability(mixed) * grid.shape[other] * grid.edges[other] / system.length
            if self.boundary == "periodic" and axis != axes[-1]:
                earlier[axis] = pressure
            found[axis] = replace(along, fields=system.fields(pressure) if fields else None)
            del system, pressure
        return found


def flow_axes(image: VoxelImage, wanted: Sequence[int] | None, wraps: bool) -> list[int]:
    """All that are possible, by default. Across a round core, k would say more about its outline than its material."""
    if not set(wanted or ()) <= set(range(len(image.shape))):
        raise ProblemError(f"this image has the axes 0 to {len(image.shape) - 1}, not {list(wanted or ())}")
    if image.mask is not None and wraps:
        raise ProblemError("a masked specimen does not continue on its opposite side: use the sealed boundary")
    possible = image.prismatic_axes()
    if not possible or not set(wanted or ()) <= set(possible):
        which = f"only axis {possible[0]}" if possible else "no axis"
        raise ProblemError(
            f"flow needs one cross-section from end to end, and this mask has that along {which}: crop it"
        )
    return sorted(set(wanted or possible))
