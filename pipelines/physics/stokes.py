"""Creeping flow: the permeability in m²."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from scalebridge.configs.porous import StokesStudy
from scalebridge.ensemble.experiment import Arrays, Output
from scalebridge.geometry.image import Voxelisable
from scalebridge.pipelines.findings import Picture, Remarks
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.physics.base import Physics, Values, pays_threads, voxel_chunk, voxel_picture
from scalebridge.pipelines.physics.flow_memory import bytes_for
from scalebridge.solvers.voxel.resolution import probes
from scalebridge.solvers.voxel.stokes.flow import Stokes
from scalebridge.solvers.voxel.stokes.results import MEANING, MILLIDARCY

# The solver has already made singular tensors exactly so.
_ROUNDING = 1e-12


class StokesPhysics(Physics):
    def __init__(self, study: StokesStudy, microstructure: Microstructure) -> None:
        self._law, self._source = Stokes(study.conditions, study.tolerance), microstructure
        shape, scan = microstructure.largest, study.image and microstructure.material()
        self.chunk, self.probe = voxel_chunk(shape), probes.of_stokes(self._law, None)
        self.threaded = pays_threads(shape)
        self._metres = scan.metres if scan else (study.voxel_size,) * len(shape)
        self.outputs = {
            "k": Output(
                dict.fromkeys(("row", "column") if study.conditions == "periodic" else ("axis",), len(shape)),
                "m²",
                "Stokes permeability",
                expected=(min(self._metres) ** 2 / 100, float(np.multiply(self._metres, shape).max()) ** 2 / 10),
                resolution=_ROUNDING,
                measured_as="flow ",
            ),
            "porosity": Output({}, "1", "total porosity", bounds=(0, 1)),
        }

    @cached_property
    def worker_bytes(self) -> int:  # type: ignore[override]
        return bytes_for(self._law.footprint(self._source.largest, self._metres), self._source)

    def measure(self, specimen: Voxelisable) -> Values:
        flow = self._law.solve(replace(specimen.voxels(), spacing=self._metres, unit="m"))
        return {"k": flow.k if flow.boundary == "periodic" else flow.k.diagonal(), "porosity": flow.porosity}

    def remarks(self, outputs: Arrays) -> Remarks:
        size = " × ".join(f"{edge:.6g}" for edge in self._metres)
        return Remarks(
            {"boundary": self._law.boundary, "porosity": float(outputs["porosity"].mean()), "voxel": [*self._metres]},
            (f"{MEANING} A voxel is {size} m; a millidarcy is {MILLIDARCY:.4g} m².",),
        )

    def picture(self, specimen: Voxelisable, which: str) -> Picture:
        return voxel_picture(specimen, which, "pore", (0, 1))
