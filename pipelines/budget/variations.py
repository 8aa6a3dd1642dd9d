"""For each family of schemas: the keys by which a study is solved more exactly, and so the ones that lower an error."""

from collections.abc import Callable
from functools import singledispatch
from math import prod
from typing import Any, NamedTuple

from scalebridge.configs.base import Study
from scalebridge.configs.concrete import LatticeStudy
from scalebridge.configs.porous import PorousStudy, StokesStudy, TwoScaleStudy, VoxelStudy
from scalebridge.configs.solids import MixStudy
from scalebridge.geometry.image import MOST_EXTRA_VOXELS
from scalebridge.surrogates.budget import Remedy

Changes = dict[str, Any]
_MOST_BARS_REFINED = 8000


class Variations(NamedTuple):
    resolution: Remedy
    size: Remedy
    scaled: Callable[[float], Changes] | None
    """For the same specimens at this many times the resolution. None for a scan, which has no other."""
    can_refine: bool = True
    """Whether twice the resolution is affordable. If not, half of it serves."""
    resolution_order: float = 1
    size_order: int = 1
    """The powers of the voxel's and of the specimen's edge by which the errors go."""
    plain: Changes | None = None
    """So that only the solver is at work."""
    is_mesh: bool = False
    """The resolution belongs to the physics, not to the specimen, and has a seed of its own."""


@singledispatch
def variations_of(study: Study) -> Variations | None:
    return None


def _is_small(shape: tuple[int, ...]) -> bool:
    return prod(shape) * 2 ** len(shape) <= MOST_EXTRA_VOXELS


@variations_of.register
def _of_voxels(study: VoxelStudy) -> Variations:
    if study.image:
        finer = Remedy("image", "scan it with smaller voxels")
        return Variations(finer, Remedy("windows", "set larger `windows`, or scan a larger sample"), None)
    key = "fibres.radii" if study.fibres else "obstacles.radii" if study.porosity else "obstacles.count"
    advice = "raise `obstacles.count`, with smaller radii" if key.endswith("count") else f"lower `{key}`"
    repeats = getattr(study, "conditions", None) == "periodic" and study.obstacles.wrapped and not study.rotation
    return Variations(
        Remedy("size", "raise `size`"),
        Remedy(key, f"{advice}, and raise `size` to match"),
        lambda factor: {"size": [max(round(factor * length), 1) for length in study.shape]},
        _is_small(study.shape),
        size_order=len(study.shape) if repeats else 1,
    )


@variations_of.register
def _of_diffusion(study: PorousStudy) -> Variations:
    voxels = _of_voxels(study)
    if study.cuts_faces:
        return voxels._replace(resolution_order=2)
    if study.can_cut_faces:
        return voxels._replace(resolution=Remedy("faces", "set `faces=cut`, in a new folder"))
    return voxels._replace(plain={"surrogate": None, "faces": "pixels", "boundary": study.conditions})


@variations_of.register
def _of_stokes(study: StokesStudy) -> Variations:
    voxels = _of_voxels(study)
    if not (resized := voxels.scaled):
        return voxels
    return voxels._replace(
        resolution=Remedy("size", "raise `size`, and lower `voxel` to match"),
        scaled=lambda factor: resized(factor) | {"voxel": f"{study.voxel_size / factor!r}m"},
    )


@variations_of.register
def _of_mix(study: MixStudy) -> Variations:
    return Variations(
        Remedy("size", "raise `size`"),
        Remedy("edge", "raise `edge`, and `size` to match"),
        lambda factor: {"size": round(factor * study.size)},
        _is_small((study.size,) * 3),
        size_order=3,
    )


@variations_of.register
def _of_lattice(study: LatticeStudy) -> Variations:
    key = "image.window" if study.image else "edge" if study.grading else "inclusions"
    mesh = study.lattice
    return Variations(
        Remedy("lattice.bars", "raise `lattice.bars`"),
        Remedy(key, f"raise `{key}`"),
        lambda factor: {"lattice": mesh.model_copy(update={"bars": round(factor**3 * mesh.bars)})},
        mesh.bars < _MOST_BARS_REFINED,
        resolution_order=1.5,
        is_mesh=True,
    )


@variations_of.register
def _of_two_scales(study: TwoScaleStudy) -> Variations:
    return Variations(
        Remedy("resolution", "raise `resolution`"),
        Remedy("obstacles.count", "raise `obstacles.count`, with smaller radii"),
        lambda factor: {"resolution": round(factor * study.resolution)},
        study.resolution <= (64 if study.cells == "fem" else 512),
        resolution_order=2 if study.cells == "fem" else 1,
        size_order=2 if study.obstacles.wrapped else 1,
    )
