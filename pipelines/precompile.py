"""Small solves of every kind, which leave their kernels in the cache for later commands."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from scalebridge.configs.porous import PorousStudy
from scalebridge.errors import InputError
from scalebridge.geometry.image import VoxelImage
from scalebridge.pipelines.cell import cell
from scalebridge.pipelines.kinds import compose, load_study, load_study_for
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.materials.isotropic import Isotropic
from scalebridge.solvers.voxel.diffusion.compact import FEWEST_VOXELS
from scalebridge.solvers.voxel.diffusion.flow import Darcy
from scalebridge.solvers.voxel.elasticity.solid import Solid
from scalebridge.solvers.voxel.stokes.flow import Stokes

_COARSE_MESH = {"lattice.bars": 500, "inclusions": 5}


def _image(*shape: int) -> VoxelImage:
    """Of three labels, the first of which is rare, so that the others connect."""
    return VoxelImage(np.random.default_rng(0).choice(3, shape, p=[0.1, 0.5, 0.4]).astype(np.uint8))


def _specimen(preset: str, settings: Mapping[str, Any]) -> None:
    compose(load_study(preset, settings)).experiment.prepare()(0, [0])


def _diffusion() -> None:
    for phases in ((0, 1, 1), (0, 1, 2)):
        Darcy("sealed", SolverChoice(tolerance=0.1, threads=2), phases).solve(
            _image(FEWEST_VOXELS // 4096, 64, 64), [0]
        )
        for tolerance in (1e-4, 1e-9):
            Darcy("periodic", SolverChoice(tolerance=tolerance), phases).solve(_image(8, 8, 8))
    for settings in ({}, {"size": [12] * 3, "porosity": 0.7}, {"size": 16, "fibres.radii": 0.1, "porosity": 0.8}):
        _specimen("porous", settings)
    _specimen("porous", {"size": 16, "fibres.radii": 0.1, "porosity": 0.8, "faces": "pixels"})
    cell(load_study_for("cell", PorousStudy, "porous", {"size": 16}), 0, 1000, 10)


def _stokes() -> None:
    for shape in ((8, 8), (8, 8, 8)):
        for spacing in (None, (1.0,) * (len(shape) - 1) + (40.0,)):
            Stokes("periodic", 0.1).solve(VoxelImage(np.minimum(_image(*shape).labels, 1), spacing))


def _stiffness() -> None:
    phases = [Isotropic(0, 0), Isotropic(1, 1), Isotropic(2, 2)]
    for shape in ((8, 8), (8, 8, 8)):
        for memory in (0, np.inf):
            Solid(phases, "mixed", 0.1).solve(_image(*shape), fields=True, memory=memory)
    _specimen("concrete-mix", {"size": 16, "grading.smallest": 12})


def _lattice() -> None:
    # So tight that it takes a second round.
    _specimen("concrete", _COARSE_MESH | {"tolerance": 1e-12, "bar_modulus.inclusion": 1e7})
    _specimen("concrete-plastic", _COARSE_MESH)


PARTS: dict[str, Callable[[], None]] = {
    "diffusion": _diffusion,
    "stokes": _stokes,
    "stiffness": _stiffness,
    "lattice": _lattice,
}


def chosen(parts: Sequence[str]) -> list[str]:
    for name in set(parts) - PARTS.keys():
        raise InputError(f"there is no solver {name!r} to compile; they are {', '.join(PARTS)}")
    return list(parts or PARTS)
