"""Linear elasticity of a continuum: the stiffness under six unit strains."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from scalebridge.configs.solids import ElasticPhase, ElasticPorousStudy, MixStudy
from scalebridge.ensemble.experiment import Arrays, Output
from scalebridge.errors import InputError
from scalebridge.geometry.coverage import Coverable
from scalebridge.geometry.image import VoxelImage, Voxelisable
from scalebridge.names import VOIGT_ORDER
from scalebridge.pipelines.findings import Picture, Remarks
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.physics.base import Physics, Values, pays_threads, voxel_chunk, voxel_picture
from scalebridge.solvers.materials.anisotropy import nearest_isotropic
from scalebridge.solvers.materials.isotropic import Isotropic, hashin_shtrikman, voigt_reuss, with_porosity
from scalebridge.solvers.voxel.elasticity.solid import Solid, most_bytes
from scalebridge.solvers.voxel.resolution import probes


class Elasticity(Physics):
    def __init__(self, solid: Solid, microstructure: Microstructure) -> None:
        self._solid, self._microstructure, shape = solid, microstructure, microstructure.largest
        self.chunk, self.worker_bytes = voxel_chunk(shape), most_bytes(shape, microstructure.voxel or (1.0,))
        self.threaded = pays_threads(shape)
        self.stiffest = Isotropic(*np.max(solid.phases, axis=0).tolist())
        if not self.stiffest.G:
            raise InputError("every phase is a void, so there is nothing to solve")
        self.outputs = {
            "stiffness": Output({"row": 6, "column": 6}, "MPa", "for engineering shear strains"),
            "K": Output({}, "MPa", "bulk modulus of the nearest isotropic tensor", bounds=(0, self.stiffest.K)),
            "G": Output({}, "MPa", "its shear modulus", bounds=(0, self.stiffest.G)),
            "porosity": Output({}, "1", "share of voids", bounds=(0, 1)),
        }
        self.coordinates, self.probe = dict.fromkeys(("row", "column"), VOIGT_ORDER), probes.of_solid(solid)

    @cached_property
    def _fractions(self) -> np.ndarray:
        shares = self._microstructure.phase_shares()
        return np.pad(shares, (0, len(self._solid.phases) - len(shares)))

    def expected_moduli(self) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper (K, G)."""
        reuss, voigt = np.array(voigt_reuss(self._solid.phases, self._fractions))
        return np.maximum(reuss, voigt / 10) * 0.8, voigt

    def measure(self, specimen: Voxelisable) -> Values:
        solid = self._solid
        result = (
            solid.solve_cut(specimen.coverage()) if isinstance(specimen, Coverable) else solid.solve(specimen.voxels())
        )
        porosity = result.fractions @ [not phase.G for phase in solid.phases]
        # Rounding must not take a solid of one phase beside its own moduli.
        moduli = np.where(
            np.isclose(result.isotropic, self.stiffest, rtol=1e-6, atol=0), self.stiffest, result.isotropic
        )
        return {"stiffness": result.stiffness, "K": moduli[0], "G": moduli[1], "porosity": porosity}

    def extrapolated(self, image: VoxelImage, end: str) -> Values:
        values = super().extrapolated(image, end)
        return {**values, **nearest_isotropic(np.asarray(values["stiffness"]))._asdict()}

    def remarks(self, outputs: Arrays) -> Remarks:
        is_void, porosity = np.array([not phase.G for phase in self._solid.phases]), float(outputs["porosity"].mean())
        # Each specimen has a porosity of its own.
        lower, upper = hashin_shtrikman(self._solid.phases, with_porosity(self._fractions, is_void, porosity))
        facts = {"boundary": self._solid.boundary, "porosity": porosity}
        notes = [
            "K, G, E and ν are those of each specimen's nearest isotropic tensor; the store has the whole one. For an "
            f"isotropic body of these phases, the Hashin–Shtrikman bounds on E are {lower.E:.5g} to {upper.E:.5g} MPa."
        ]
        if len(self._microstructure.largest) == 2:
            notes.append("The specimens are 2-D: long parallel pores. K, G and E include the stiffness along them.")
        return Remarks({**facts, "hashin_shtrikman": [lower.E, upper.E]}, tuple(notes))

    def picture(self, specimen: Voxelisable, which: str) -> Picture:
        return voxel_picture(specimen, which, "E [MPa]", [phase.E for phase in self._solid.phases])


def of_mix(study: MixStudy, microstructure: Microstructure) -> Elasticity:
    phases = _isotropic([study.material.matrix, study.material.inclusion, None])
    return Elasticity(Solid(phases, "periodic", study.tolerance), microstructure)


def of_porous_solid(study: ElasticPorousStudy, microstructure: Microstructure) -> Elasticity:
    own = list(study.image.phases.values()) if study.image else []
    phases = _isotropic([None, *own] if own else [study.material.matrix, None])
    return Elasticity(Solid(phases, study.conditions, study.tolerance), microstructure)


def _isotropic(phases: Sequence[ElasticPhase | None]) -> list[Isotropic]:
    return [Isotropic.of(phase.E, phase.nu) if phase else Isotropic() for phase in phases]
