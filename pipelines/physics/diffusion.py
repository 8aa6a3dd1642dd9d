"""Darcy flow: the dissipation under unit pressure gradients, from the solver or from a network with bounds."""

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from scalebridge.ensemble.experiment import Arrays, Output
from scalebridge.errors import InputError
from scalebridge.geometry.apertures import cut
from scalebridge.geometry.image import VoxelImage, Voxelisable
from scalebridge.geometry.shapes import ObstacleCell
from scalebridge.pipelines.findings import Picture, Remarks
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.physics.base import (
    Physics,
    Solve,
    Values,
    one_by_one,
    pays_threads,
    voxel_chunk,
    voxel_picture,
)
from scalebridge.pipelines.physics.flow_memory import bytes_for, require_room
from scalebridge.readers.segmentation import properties_of
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.voxel.diffusion.flow import Darcy
from scalebridge.solvers.voxel.diffusion.results import MEANING, Permeability
from scalebridge.solvers.voxel.resolution import probes

if TYPE_CHECKING:
    from scalebridge.configs.porous import PorousStudy, Surrogate, TwoScaleStudy

_CUT_BYTES = 8
_BYTES_PER_SQUARE = {"fem": 20_000, "pixels": 200}


class Diffusion(Physics):
    """For specimens of at most this shape: those of a study, or one image."""

    def __init__(
        self,
        darcy: Darcy,
        shape: tuple[int, ...],
        voxel: Sequence[float] | None,
        fields: int = 0,
        source: Microstructure | None = None,
        cuts_faces: bool = False,
    ) -> None:
        """`fields`: for how many axes they are kept. A study's `source` gives its specimens."""
        self._cuts_faces, self.probe = cuts_faces, probes.of_darcy(darcy, None)
        self._darcy, self._fields, dimensions = darcy, bool(fields), len(shape)
        self.chunk, self._source = voxel_chunk(shape), source
        self.threaded = darcy.solver.is_threadsafe and pays_threads(shape)
        self._footprint = darcy.footprint(shape, voxel, fields, cuts_faces)
        k = Output(
            dict.fromkeys(("row", "column") if darcy.boundary == "periodic" else ("axis",), dimensions),
            "1",
            "relative Darcy permeability: dissipation per volume under unit gradients",
            bounds=(0, max(darcy.permeable)),
            expected=darcy.expected_range,
            resolution=darcy.singular_below,
            measured_as="dissipation ",
        )
        self.outputs = outputs = {"k": k, "porosity": Output({}, "1", "total porosity", bounds=(0, 1))}
        if fields:
            pixels = dict(zip("zyx"[-dimensions:], shape, strict=True))
            outputs["geometry"] = Output(pixels, "1", "1 in pore and 0 in solid", "float32", is_field=True)
            vectors = {"direction": dimensions, "component": dimensions, **pixels}
            outputs["flux"] = Output(
                vectors, "1", "flux at voxel centres under a unit mean gradient", "float32", is_field=True
            )

    @cached_property
    def worker_bytes(self) -> int:  # type: ignore[override]
        return bytes_for(self._footprint, self._source) + self._cuts_faces * _CUT_BYTES * prod(self._footprint.shape)

    def flow(self, image: VoxelImage, axes: Sequence[int] | None = None) -> Permeability:
        """Of one image. It is refused if the solve would not fit in memory."""
        require_room(self._footprint, image)
        return self._darcy.solve(image, axes, self._fields, require_room=require_room)

    def measure(self, specimen: Any) -> Values:
        image = cut(specimen, self._darcy.boundary == "periodic") if self._cuts_faces else specimen.voxels()
        flow = self._darcy.solve(image, fields=self._fields, require_room=require_room)
        values: Values = {"k": flow.k if flow.boundary == "periodic" else np.diag(flow.k), "porosity": flow.porosity}
        if not flow.fields:
            return values
        flux = np.array([fields.centred_flux() for fields in flow.fields.values()], np.float32)
        return {**values, "geometry": specimen.voxels().labels, "flux": flux}

    def remarks(self, outputs: Arrays) -> Remarks:
        facts = {"boundary": self._darcy.boundary, "faces": "cut" if self._cuts_faces else "pixels"}
        return Remarks({**facts, "porosity": float(outputs["porosity"].mean())}, (MEANING,))

    def picture(self, specimen: Voxelisable, which: str) -> Picture:
        return voxel_picture(specimen, which, "permeability of the phase", self._darcy.permeabilities)


class NetworkDiffusion(Diffusion):
    """A network's answer where its bounds are close enough, and the solver's where they are not."""

    def __init__(self, darcy: Darcy, source: Microstructure, surrogate: "Surrogate") -> None:
        super().__init__(darcy, source.largest, None, source=source)
        self._surrogate, self.threaded = surrogate, False
        self.outputs = {
            **self.outputs,
            "lower": Output({"axis": 2}, "1", "lower bound on the diagonal of k", is_note=True),
            "upper": Output({"axis": 2}, "1", "upper bound on the diagonal of k", is_note=True),
            "solved": Output(
                {}, "1", "1 where the network's bounds were too wide and the solver finished", is_note=True
            ),
        }

    def prepare(self) -> Solve:
        from scalebridge.pipelines.predict import Predictor

        # A study's workers are given no GPU, and its realisations do not depend on who solves them.
        predictor = Predictor(self._surrogate.model, self._surrogate.tolerance, use_gpu=False)

        def measure(specimen: Voxelisable) -> Values:
            image = specimen.voxels()
            result = predictor(image.labels.view(bool))
            bounds: Values = {"lower": result.lower, "upper": result.upper, "solved": result.source == "solver"}
            return {"k": result.k, "porosity": image.share(1), **bounds}

        return one_by_one(measure)

    def check(self) -> None:
        self.prepare()

    def remarks(self, outputs: Arrays) -> Remarks:
        return super().remarks(outputs) + Remarks({"share_from_surrogate": float(1 - outputs["solved"].mean())})


def on_pixels(darcy: Darcy, geometry: np.ndarray) -> Arrays:
    """For a network: k and flux of stored pixels, where the store has those of cut faces."""
    physics = Diffusion(darcy, geometry.shape[1:], None, fields=geometry.ndim - 1)
    return one_by_one(physics.measure)([VoxelImage.binary(each) for each in geometry])


def darcy_of(study: "PorousStudy") -> Darcy:
    solver = SolverChoice(study.solver, study.tolerance, petsc_options=study.petsc)
    return Darcy(study.conditions, solver, properties_of(study.image.phases if study.image else {}))


def diffusion(study: "PorousStudy", microstructure: Microstructure) -> Diffusion:
    shape, voxel, phases = microstructure.largest, microstructure.voxel, study.image.phases if study.image else {}
    darcy = darcy_of(study)
    if not study.surrogate:
        return Diffusion(darcy, shape, voxel, len(shape) * study.keeps_fields, microstructure, study.cuts_faces)
    if len(shape) != 2 or phases or len(set(voxel or ())) > 1:
        raise InputError("a surrogate takes 2-D images of square pixels with one pore phase only")
    return NetworkDiffusion(darcy, microstructure, study.surrogate)


class CellTangent(Physics):
    """A cell of FE²: its periodic tensor, with nearly impermeable discs, by finite elements or on pixels."""

    def __init__(self, study: "TwoScaleStudy", microstructure: Microstructure) -> None:
        self._study = study
        self.outputs = {
            "k": Output({"row": 2, "column": 2}, "1", "relative Darcy permeability in x, y order", bounds=(0, 1)),
            "porosity": Output({}, "1", "porosity of the cell", bounds=(0, 1)),
        }
        self.chunk, self.threaded = 4 if study.cells == "fem" else 64, True
        self.worker_bytes = study.resolution**2 * _BYTES_PER_SQUARE[study.cells]

    def measure(self, specimen: ObstacleCell) -> Values:
        from scalebridge.solvers.porous.fem.cell import INCLUSION_PERMEABILITY, Cell

        if self._study.cells == "fem":
            cell = Cell(specimen.obstacles, specimen.shape[0])
            return {"k": cell.permeability(), "porosity": cell.porosity}
        image = specimen.voxels()
        return {
            "k": Darcy("periodic", SolverChoice(), (INCLUSION_PERMEABILITY, 1.0)).solve(image).k,
            "porosity": image.share(1),
        }
