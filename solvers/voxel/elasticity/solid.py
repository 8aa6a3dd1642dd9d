"""The stiffness of an image whose phases are isotropic solids or voids."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from scalebridge.geometry.coverage import Coverage
from scalebridge.geometry.image import VoxelImage
from scalebridge.names import ElasticBoundary
from scalebridge.solvers.errors import NotConvergedError, ProblemError
from scalebridge.solvers.kernels.crew import Crew
from scalebridge.solvers.materials.anisotropy import softest_share
from scalebridge.solvers.materials.isotropic import Isotropic, of_cut_voxels
from scalebridge.solvers.voxel.elasticity.coarsening import CellGrid, scales_of
from scalebridge.solvers.voxel.elasticity.element import per_lame, uniform_modes
from scalebridge.solvers.voxel.elasticity.equilibrium import Target, equilibrate, products
from scalebridge.solvers.voxel.elasticity.fields import strain_field
from scalebridge.solvers.voxel.elasticity.loading import ALL_LOADS, free_components, straining_loads
from scalebridge.solvers.voxel.elasticity.mesh import HexMesh, number_nodes
from scalebridge.solvers.voxel.elasticity.multigrid import MeshHierarchy, MeshLevel
from scalebridge.solvers.voxel.elasticity.results import ElasticFields, Stiffness

LARGEST_CONTRAST = 1e5
BYTES_PER_VOXEL = 400
_ALWAYS_TOGETHER_BYTES = 2**28
_NODE_BYTES, _THIN_BYTES, _IMAGE_BYTES, _FIELD_BYTES = 340, 120, 10, 144
# Nodes and cells have numbers of 32 bits.
_MOST_VOXELS = 500_000_000
_NEGLIGIBLE = 1e-8
# Single precision resolves no smaller share of the energy.
_FINEST, _TIGHTEST = 2e-7, 1e-6
_STEPS = 127


def least_bytes(shape: Sequence[int], edges: Sequence[float], solid: np.ndarray | bool, fields: bool) -> int:
    """With the loads in turn. `solid` says which voxels are, or whether all or none are."""
    nodes = np.pad(solid, (0, 1)) if np.ndim(solid) else np.array(solid)
    for axis in range(nodes.ndim):
        nodes |= np.roll(nodes, 1, axis)
    share = np.count_nonzero(nodes) / np.size(solid)
    # Thin walls have more nodes than voxels, and coarsen less; nor is a long edge coarsened at first.
    solving = _NODE_BYTES * share + _THIN_BYTES * (share - np.mean(solid))
    solving *= (1 + 0.3 * sum(edge > 1.5 * min(edges) for edge in edges) ** 2) * (1.4 if len(shape) == 2 else 1)
    return int(prod(shape) * (solving + 2 * _IMAGE_BYTES + fields * _FIELD_BYTES))


def most_bytes(shape: Sequence[int], edges: Sequence[float]) -> int:
    """For any image of this shape, without fields."""
    needed = least_bytes(shape, edges, True, False) * (_NODE_BYTES + _THIN_BYTES) // _NODE_BYTES
    return max(needed, min(2 * needed, _ALWAYS_TOGETHER_BYTES))


@dataclass(frozen=True)
class Solid:
    phases: Sequence[Isotropic]
    """Of each label."""
    boundary: ElasticBoundary = "mixed"
    tolerance: float = 1e-4
    threads: int = 1

    def __post_init__(self) -> None:
        if not _TIGHTEST <= self.tolerance <= 0.1:
            raise ProblemError(f"the tolerance must lie between 1e-6 and 0.1, not {self.tolerance:g}")
        if self.contrast > LARGEST_CONTRAST * (1 + 1e-9):
            raise ProblemError(
                f"Young's moduli may differ by a factor of {LARGEST_CONTRAST:.0e} at most: make the softest phase void"
            )

    @property
    def contrast(self) -> float:
        moduli = [phase.E for phase in self.phases if phase.E] or [1]
        return max(moduli) / min(moduli)

    def solve(self, image: VoxelImage, fields: bool = False, memory: float = np.inf) -> Stiffness:
        """A 2-D image is the section of a body that is the same all along axis 2, as in plane strain.

        The loads are solved in two turns where all at once would take more than `memory` or BYTES_PER_VOXEL.
        """
        if image.mask is not None:
            raise ProblemError("the walls of a box carry the load, so crop the image to one inside the specimen")
        strains = np.zeros((6, *image.shape, 6), np.float32) if fields else None
        tensor, error, steps = self._tensor(image.labels, np.array(self.phases), image.edges, strains, memory)
        fractions = np.array([image.share(label) for label in range(len(self.phases))])
        kept = None if strains is None else ElasticFields(strains, image.labels, tuple(self.phases))
        return Stiffness(image.shape, self.boundary, tuple(self.phases), fractions, tensor, error, steps, kept)

    def solve_for_moduli(self, image: VoxelImage, fields: bool = False, memory: float = np.inf) -> Stiffness:
        """Like `solve`, but more tightly if some strain is so soft that the error spoils the directional moduli."""
        result = self.solve(image, fields, memory)
        if self.tolerance > _TIGHTEST and softest_share(result.stiffness) < 300 * result.error:
            # A true mechanism may not get there, and is right already.
            with suppress(NotConvergedError):
                return replace(self, tolerance=_TIGHTEST).solve(image, fields, memory)
        return result

    def solve_cut(self, coverage: Coverage) -> Stiffness:
        """Of cubic voxels, each with the moduli of its own mixture of at most three phases."""
        shares = np.minimum(coverage.shares / np.maximum(coverage.shares.sum(axis=0), 1), 1)
        materials = np.ravel_multi_index(np.rint(shares * _STEPS).astype(int), (_STEPS + 1,) * len(shares))
        tensor, error, steps = self._tensor(materials, self._mixtures, (1.0,) * materials.ndim, None, np.inf)
        means = shares.reshape(len(shares), -1).mean(axis=1, dtype=float)
        fractions = np.r_[1 - means.sum(), means]
        return Stiffness(materials.shape, self.boundary, tuple(self.phases), fractions, tensor, error, steps, None)

    @cached_property
    def _mixtures(self) -> np.ndarray:
        """(materials, 2) K and G, for each of the steps in the shares of the phases from 1 on."""
        shares = np.indices((_STEPS + 1,) * (len(self.phases) - 1)).reshape(len(self.phases) - 1, -1).T / _STEPS
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1)
        return of_cut_voxels(self.phases, np.c_[np.maximum(1 - shares.sum(axis=1), 0), shares])

    def _tensor(
        self,
        materials: np.ndarray,
        moduli: np.ndarray,
        voxel: Sequence[float],
        strains: np.ndarray | None,
        memory: float,
    ) -> tuple[np.ndarray, float, int]:
        """With its error and the steps. `moduli` has K and G of each of the voxels' `materials`."""
        if materials.size > _MOST_VOXELS:
            raise ProblemError(f"the stiffness is solved for {_MOST_VOXELS:,} voxels at most: take a part with --crop")
        memory -= 0 if strains is None else strains.nbytes
        wraps = np.array([self.boundary == "periodic" or axis == materials.ndim for axis in range(3)])
        materials, edges = np.atleast_3d(materials), tuple(edge / min(voxel) for edge in (*voxel, min(voxel))[:3])
        loads = straining_loads((moduli[:, 1] > 0)[materials], self.boundary, wraps)
        if not loads.any():
            return np.zeros((6, 6)), 0.0, 0
        unit = max(phase.E for phase in self.phases)
        hierarchy = _meshes(materials, loads, wraps, moduli @ [[1, 0], [-2 / 3, 1]] / unit, edges)
        elements = len(hierarchy.meshes[0].corners)
        # Single slow motions make the steps pause: stiff grains in a soft phase, and any part of a small image.
        caution = min(max(self.contrast / 30, 1) ** 0.5 * (1 + 1e4 / elements), max(self.tolerance / _FINEST, 1))
        target = Target(self.tolerance, _NEGLIGIBLE * elements / self.contrast, caution)
        room = min(max(BYTES_PER_VOXEL * loads.size, _ALWAYS_TOGETHER_BYTES), memory) - _IMAGE_BYTES * loads.size
        with Crew(self.threads) as crew:
            energies, errors, steps = self._energies(hierarchy, loads, edges, target, crew, strains, room)
        return energies * unit / loads.size, float(errors.max() / (energies.max() or 1)), steps

    def _energies(
        self,
        hierarchy: MeshHierarchy,
        loads: np.ndarray,
        edges: tuple,
        target: Target,
        crew: Crew,
        strains: np.ndarray | None,
        room: float,
    ) -> tuple[np.ndarray, np.ndarray, int]:
        """(6, 6) twice the cross energies of the unit strains in voxels, the errors of the diagonal, and the steps."""
        loading = loads[loads > 0]
        wanted = [load for load in range(6) if np.bitwise_or.reduce(loading) >> load & 1]
        together = hierarchy.bytes_needed(8) <= room
        batches = [wanted] if together or len(wanted) <= 4 else [wanted[:3], wanted[3:]]
        width = 4 if len(batches[0]) <= 4 else 8
        is_easy = self.contrast <= 30 and len(loading) == loads.size
        level = MeshLevel(hierarchy, width, crew, 1 if is_easy else 2)
        # For each combination of loads, the uniform modes of those in it.
        imposed = (np.arange(ALL_LOADS + 1)[:, None, None] >> np.arange(6) & 1) * uniform_modes(edges).T
        energies, errors, steps = np.zeros((6, 6)), np.zeros(6), 0
        earlier: np.ndarray | None = None
        for batch in batches:
            count = len(batch)
            level.prescribe(_in_lanes(free_components(self.boundary)[..., batch], width))
            found = equilibrate(level, loading, _in_lanes(imposed[..., batch], width), target, energies.max())
            vectors, errors[batch], steps = level.vectors, found.errors[:count], steps + found.steps
            # The mean stress, corrected by the residual's work, has the square of the fields' error.
            own = np.einsum("cma,cmb->ab", imposed, found.stresses[..., :count])
            own[batch] -= found.work[:count, :count]
            energies[np.ix_(batch, batch)] = (own[batch] + own[batch].T) / 2
            if earlier is not None:
                across = own[batches[0]] - products(earlier, vectors.residual)[:, :count]
                energies[np.ix_(batches[0], batch)], energies[np.ix_(batch, batches[0])] = across, across.T
            elif batch is not batches[-1] and self.boundary != "mixed":
                earlier = vectors.solution[..., :count].copy()
            if strains is not None:
                for lane, load in enumerate(batch):
                    strain_field(level.mesh, vectors.solution, lane, load, loads, np.array(edges), strains[load])
        if self.boundary == "mixed":
            # The mirrored body is orthotropic.
            energies *= np.maximum(np.eye(6), np.pad(np.ones((3, 3)), (0, 3)))
        # What is left of a mechanism's energy is the solver's error.
        is_stiff = energies.diagonal() > 2 * target.negligible
        return energies * np.outer(is_stiff, is_stiff), errors * is_stiff, steps


def _meshes(labels: np.ndarray, loads: np.ndarray, wraps: np.ndarray, lame: np.ndarray, edges: tuple) -> MeshHierarchy:
    corners, materials, walls, first_elements, first_nodes = number_nodes(
        np.ascontiguousarray(labels, np.uint16), loads, wraps
    )
    matrices = (lame @ per_lame(edges)).astype(np.float32)
    flat = tuple(bool(wrapped and length == 1) for wrapped, length in zip(wraps, labels.shape, strict=True))
    scales = scales_of(corners, materials, matrices, len(walls), flat)
    widths = [np.full(length, edge) for length, edge in zip(labels.shape, edges, strict=True)]
    grid = CellGrid(widths, np.flatnonzero(loads).astype(np.int32), lame)
    return MeshHierarchy.of(HexMesh(corners, materials, matrices, scales, walls, first_elements, first_nodes), grid)


def _in_lanes(values: np.ndarray, width: int) -> np.ndarray:
    lanes = np.zeros((*values.shape[:-1], width), np.float32)
    lanes[..., : values.shape[-1]] = values
    return lanes
