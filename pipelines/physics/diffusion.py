"""Darcy flow: the dissipation under unit pressure gradients, from the solver or from a network with bounds."""

from collections.abc import Callable

import numpy as np

from scalebridge.configs.base import StudyError
from scalebridge.configs.porous import PorousStudy, TwoScaleStudy
from scalebridge.ensemble.experiment import Output
from scalebridge.geometry.image import Voxelisable
from scalebridge.geometry.shapes import ObstacleCell
from scalebridge.pipelines.findings import Picture, Remarks
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.physics.base import Arrays, Physics, Solve, Values, one_by_one, voxel_chunk, voxel_picture
from scalebridge.readers.segmentation import properties_of
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.voxel.diffusion.flow import Darcy
from scalebridge.solvers.voxel.diffusion.results import MEANING

_BYTES_PER_SQUARE = {"fem": 20_000, "pixels": 200}


class Diffusion(Physics):
    def __init__(self, study: PorousStudy, microstructure: Microstructure) -> None:
        self._study, shape, dimensions = study, microstructure.largest, len(microstructure.largest)
        solver = SolverChoice(study.solver, study.tolerance, petsc_options=study.petsc)
        self._darcy = darcy = Darcy(study.conditions, solver, properties_of(study.image.phases if study.image else {}))
        self.chunk = voxel_chunk(shape)
        self.worker_bytes = darcy.bytes_needed(
            shape, not (study.image and study.image.voxel), dimensions * study.keeps_fields
        )
        if study.surrogate and (dimensions != 2 or (study.image and (study.image.phases or study.image.voxel))):
            raise StudyError("a surrogate takes 2-D images of square pixels with one pore phase only")

        entries = dict.fromkeys(("row", "column") if study.conditions == "periodic" else ("axis",), dimensions)
        description = "relative Darcy permeability: dissipation per volume under unit gradients"
        self.outputs = outputs = {
            "k": Output(
                entries,
                "1",
                description,
                bounds=(0, max(darcy.permeable)),
                expected=darcy.expected_range,
                resolution=darcy.singular_below,
            ),
            "porosity": Output({}, "1", "total porosity", bounds=(0, 1)),
        }
        if study.keeps_fields:
            pixels = dict(zip("zyx"[-dimensions:], shape, strict=True))
            outputs["geometry"] = Output(pixels, "1", "1 in pore and 0 in solid", "float32", is_field=True)
            vectors = {"direction": dimensions, "component": dimensions, **pixels}
            outputs["flux"] = Output(
                vectors, "1", "flux at voxel centres under a unit mean gradient", "float32", is_field=True
            )
        if study.surrogate:
            outputs["lower"] = Output({"axis": dimensions}, "1", "lower bound on the diagonal of k")
            outputs["upper"] = Output({"axis": dimensions}, "1", "upper bound on the diagonal of k")
            outputs["solved"] = Output({}, "1", "1 where the network's bounds were too wide and the solver finished")

    def measure(self, specimen: Voxelisable) -> Values:
        image = specimen.voxels()
        flow = self._darcy.solve(image, fields=self._study.keeps_fields)
        values: Values = {"k": flow.k if flow.boundary == "periodic" else np.diag(flow.k), "porosity": flow.porosity}
        if not flow.fields:
            return values
        flux = np.array([fields.centred_flux() for fields in flow.fields.values()], np.float32)
        return {**values, "geometry": image.labels, "flux": flux}

    def prepare(self) -> Solve:
        return one_by_one(self._with_surrogate() if self._study.surrogate else self.measure)

    def check(self) -> None:
        self.prepare()

    def _with_surrogate(self) -> Callable[[Voxelisable], Values]:
        from scalebridge.pipelines.predict import Predictor

        assert self._study.surrogate
        predictor = Predictor(self._study.surrogate.model, self._study.surrogate.tolerance)

        def measure(specimen: Voxelisable) -> Values:
            image = specimen.voxels()
            result = predictor(image.labels.view(bool))
            bounds: Values = {"lower": result.lower, "upper": result.upper, "solved": result.source == "solver"}
            return {"k": result.k, "porosity": image.share(1), **bounds}

        return measure

    def remarks(self, outputs: Arrays) -> Remarks:
        remarks = Remarks(
            {"boundary": self._study.conditions, "porosity": float(outputs["porosity"].mean())}, (MEANING,)
        )
        if "solved" in outputs:
            remarks += Remarks({"share_from_surrogate": float(1 - outputs["solved"].mean())})
        return remarks

    def picture(self, specimen: Voxelisable, which: str) -> Picture:
        return voxel_picture(specimen, which, "permeability of the phase", self._darcy.permeabilities)


class CellTangent(Physics):
    """A cell of FE²: its periodic tensor, with nearly impermeable discs, by finite elements or on pixels."""

    def __init__(self, study: TwoScaleStudy, microstructure: Microstructure) -> None:
        self._study = study
        self.outputs = {
            "k": Output({"row": 2, "column": 2}, "1", "relative Darcy permeability in x, y order", bounds=(0, 1)),
            "porosity": Output({}, "1", "porosity of the cell", bounds=(0, 1)),
        }
        self.chunk = 4 if study.cells == "fem" else 64
        self.worker_bytes = study.resolution**2 * _BYTES_PER_SQUARE[study.cells]

    def measure(self, specimen: ObstacleCell) -> Values:
        from scalebridge.solvers.porous.fem.cell import INCLUSION_PERMEABILITY, Cell

        if self._study.cells == "fem":
            cell = Cell(specimen.obstacles, self._study.resolution)
            return {"k": cell.permeability(), "porosity": cell.porosity}
        image = specimen.voxels()
        return {
            "k": Darcy("periodic", SolverChoice(), (INCLUSION_PERMEABILITY, 1.0)).solve(image).k,
            "porosity": image.share(1),
        }
