"""Porous cells: dissipation under unit pressure gradients on the fine scale, a uniform tensor on the coarse."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from scalebridge.configs.base import StudyError
from scalebridge.configs.porous import PorousStudy
from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.experiment import Layout, Output, Solve
from scalebridge.pipelines.permeability import MEANING
from scalebridge.pipelines.problems.base import Evidence, check_solver
from scalebridge.pipelines.problems.cells import Windows, cells_of
from scalebridge.pipelines.problems.priors import marginal
from scalebridge.pipelines.results import Picture
from scalebridge.solvers.porous.medium import Medium
from scalebridge.solvers.porous.voxel.flow import FlowSolver
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.quantities import Bounds, Quantities, matrix_function, symmetric_entries, to_entries

_VOXELS_IN_A_CHUNK = 2**19
_LARGEST_CHUNK = 128
_LARGEST_PICTURE = 512
_FEW_INDEPENDENT_WINDOWS = 30
Values = dict[str, np.ndarray | float]


def solver_of(study: PorousStudy) -> FlowSolver:
    return FlowSolver(study.solver, study.tolerance, petsc_options=study.petsc)


@dataclass(frozen=True)
class PorousCells:
    study: PorousStudy
    largest: tuple[int, ...]
    windows: Sequence[int] = ()
    scan_bytes: int = 0

    @property
    def layout(self) -> Layout:
        study, dimensions = self.study, len(self.largest)
        pixels = dict(zip("zyx"[-dimensions:], self.largest, strict=True))
        entries = dict.fromkeys(("row", "column") if study.conditions == "periodic" else ("axis",), dimensions)
        outputs = {
            "k": Output(entries, "1", "relative Darcy permeability: dissipation per volume under unit gradients"),
            "porosity": Output({}, "1", "total porosity"),
        }
        if study.keeps_fields:
            outputs["geometry"] = Output(pixels, "1", "1 in pore and 0 in solid", "float32")
            vectors = {"direction": dimensions, "component": dimensions, **pixels}
            outputs["flux"] = Output(vectors, "1", "flux at voxel centres under a unit mean gradient", "float32")
        if study.surrogate:
            outputs["lower"] = Output({"axis": dimensions}, "1", "lower bound on the diagonal of k")
            outputs["upper"] = Output({"axis": dimensions}, "1", "upper bound on the diagonal of k")
            outputs["solved"] = Output({}, "1", "1 where the network's bounds were too wide and the solver finished")
        needed = solver_of(study).bytes_needed(self.largest, not study.image, dimensions * study.keeps_fields)
        return Layout(
            outputs,
            chunk=max(min(_VOXELS_IN_A_CHUNK // prod(self.largest), _LARGEST_CHUNK), 1),
            case_dimension="window" if self.windows else None,
            coordinates={"window": self.windows} if self.windows else {},
            worker_bytes=needed + self.scan_bytes,
        )

    def prepare(self) -> Solve:
        cells = cells_of(self.study)
        evaluate = self._with_surrogate() if self.study.surrogate else self._with_solver

        def solve(case: int, realisations: Sequence[int]) -> dict[str, np.ndarray]:
            rows = []
            for realisation in realisations:
                medium = cells.medium(case, realisation)
                rows.append(
                    {"porosity": (np.array(medium.permeabilities) > 0)[medium.phases].mean(), **evaluate(medium)}
                )
            return {name: np.array([row[name] for row in rows]) for name in rows[0]}

        return solve

    def _with_solver(self, medium: Medium) -> Values:
        study = self.study
        flow = solver_of(study).solve(medium, study.conditions, fields=study.keeps_fields)
        values: Values = {"k": flow.k if study.conditions == "periodic" else np.diag(flow.k)}
        if study.keeps_fields:
            values["geometry"] = medium.phases
            values["flux"] = np.array([fields.centred_flux() for fields in flow.fields.values()], np.float32)
        return values

    def _with_surrogate(self) -> Callable[[Medium], Values]:
        from scalebridge.pipelines.predict import Predictor

        assert self.study.surrogate
        predictor = Predictor(self.study.surrogate.model, self.study.surrogate.tolerance)

        def evaluate(medium: Medium) -> Values:
            result = predictor(medium.phases.view(bool))
            return {"k": result.k, "lower": result.lower, "upper": result.upper, "solved": result.source == "solver"}

        return evaluate


class PorousProblem:
    def __init__(self, study: PorousStudy) -> None:
        check_solver(study.solver, study.petsc)
        self._study = study
        self._cells = cells = cells_of(study)
        self._scan = scan = cells if isinstance(cells, Windows) else None
        largest = max(cells.shapes, key=prod)
        self.experiment = PorousCells(study, largest, *((scan.sizes, 4 * scan.whole.phases.size) if scan else ()))
        self.gathered = ("k", "porosity", *(["solved"] if study.surrogate else []))
        if study.surrogate:
            if len(largest) != 2 or (study.image and (study.image.phases or study.image.voxel)):
                raise StudyError("a surrogate takes 2-D images of square pixels with one pore phase only")
            self.experiment.prepare()
        # No mixture is more permeable than its best phase.
        positive = [value for value in cells.medium(0, 0).permeabilities if value] or [1.0]
        self._contrast = max(positive) / min(positive)
        self._diagonal = marginal("k", study.prior.k, Bounds(0.0, max(positive)), (min(positive) / 10, max(positive)))

    def evidence(self, case: int, outputs: Mapping[str, np.ndarray], numbers: np.ndarray) -> Evidence:
        study, k = self._study, outputs["k"]
        if self.experiment.layout.cases == 1 and not k.any():
            raise RefusedError(f"there is nothing to fit. All {len(k)} realisations are blocked in every direction.")
        dimensions, full = k.shape[1], k.ndim == 3
        # A channel that winds only diagonally gives a tensor that is singular up to the solver's error.
        slack = min(10 * study.tolerance, 0.01 / self._contrast) if full else 0
        principal = np.linalg.eigvalsh(k) if full else k
        blocked = principal.min(axis=1) <= slack * principal.max(axis=1)
        if slack:
            k = k.copy()
            k[blocked] = matrix_function(lambda values: values * (values > slack * values[:, -1:]), k[blocked])

        rows, columns = symmetric_entries(dimensions) if full else (np.arange(dimensions),) * 2
        names = [f"k{row}{column}" for row, column in zip(rows, columns, strict=True)]
        parameters = Quantities.alike(names, "", self._diagonal.bounds, matrix=full)
        on_diagonal = rows == columns
        widths = self._diagonal.width * np.where(on_diagonal, 1, 0.5)
        exact = to_entries(k) if full else k
        facts, notes = self._facts(case, outputs, blocked)
        return Evidence(
            parameters=parameters,
            prior=Expansion.gaussian("prior", self._diagonal.centre * on_diagonal, np.diag(widths)),
            measured=replace(parameters, names=tuple(name.replace("k", "dissipation ") for name in names)),
            # A uniform cell dissipates gᵀk h per volume, and the gradients g and h are the unit vectors.
            model=lambda unconstrained: unconstrained,
            samples=parameters.unconstrained(exact),
            noise_std=np.full(len(names), study.noise),
            numbers=numbers,
            prior_key="k",
            as_measured=exact,
            exact=exact,
            facts=facts,
            notes=notes,
        )

    def _facts(self, case: int, outputs: Mapping[str, np.ndarray], blocked: np.ndarray) -> tuple[dict, tuple[str, ...]]:
        from scipy.stats import binomtest

        count = int(blocked.sum())
        interval = binomtest(count, len(blocked)).proportion_ci(0.9, "wilson")
        facts = {
            "boundary": self._study.conditions,
            "porosity": float(outputs["porosity"].mean()),
            "blocked": count,
            "blocked_probability": count / len(blocked),
            "blocked_interval": [float(interval.low), float(interval.high)],
        }
        notes = [MEANING]
        if count:
            notes.append(
                f"{count / len(blocked):.1%} of the cells are blocked in some direction (90 % interval "
                f"{interval.low:.1%} to {interval.high:.1%}). They are part of the posterior, with k = 0 there."
            )
        if "solved" in outputs:
            facts["share_from_surrogate"] = float(1 - outputs["solved"].mean())
        if self._scan:
            facts["independent_windows"] = fitting = self._scan.whole.phases.size // prod(self._scan.shapes[case])
            notes.append(f"Pore is {self._scan.pore}. Sampling errors refer to this scan, not to the material.")
            if fitting < _FEW_INDEPENDENT_WINDOWS:
                notes.append(f"Only {fitting} windows fit side by side, so they overlap and understate the spread.")
        return facts, tuple(notes)

    def picture(self) -> Picture:
        medium = self._cells.medium(len(self._cells.shapes) - 1, 0)
        section = medium.phases if medium.phases.ndim == 2 else medium.phases[len(medium.phases) // 2]
        step = -(-max(section.shape) // _LARGEST_PICTURE)
        caption = "Realisation 0" if medium.phases.ndim == 2 else "The middle slice of realisation 0"
        return Picture(caption, "permeability of the phase", np.array(medium.permeabilities)[section[::step, ::step]])
