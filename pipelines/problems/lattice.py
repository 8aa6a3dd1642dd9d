"""What all lattice studies share: the experiment's frame, and the elastic fine scale."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scalebridge.configs.concrete import LatticeStudy
from scalebridge.ensemble.experiment import Layout, Output, Solve
from scalebridge.pipelines.problems.base import Unseen, check_solver
from scalebridge.pipelines.problems.specimens import Specimens, specimens_of
from scalebridge.pipelines.results import Picture
from scalebridge.solvers.brick import Brick
from scalebridge.solvers.errors import ProblemError
from scalebridge.solvers.lanes import HALF
from scalebridge.solvers.lattice.backends import Backend, make_backend

# Each is about a quarter of a second of elastic work on the paper's lattice.
_CHUNKS = {"auto": 128, "petsc": 8, "scipy": 4}
_PAPER_BARS = 58_749
_BYTES_PER_BAR = 2_500
_BYTES_PER_BAR_AND_LOAD = 100
_UNSEEN_SPECIMENS = 16
_UNSEEN_LOADS = {"uniaxial strain": [1.0, 0, 0, 0, 0, 0], "simple shear": [0, 0, 0, 0, 0, 1.0]}
Arrays = dict[str, np.ndarray]


def strain_tensors(loads: Iterable[Sequence[float]], strain: float) -> np.ndarray:
    """(loads, 3, 3) from entries xx, yy, zz, yz, xz, xy."""
    return strain * np.array(list(loads), dtype=float)[:, [[0, 5, 4], [5, 1, 3], [4, 3, 2]]]


@dataclass(frozen=True)
class LatticeExperiment:
    """Subclasses say what is measured on a batch of specimens."""

    study: LatticeStudy
    case_dimension: str
    labels: Sequence[int]

    def framed(
        self, outputs: Mapping[str, Output], coordinates: Mapping[str, list], cost: float, bytes_per_bar: int
    ) -> Layout:
        """`cost` is the work for one realisation, in pairs of elastic load cases."""
        bars, batch = self.study.lattice.bars, HALF if self.study.solver == "auto" else 1
        chunk = _CHUNKS[self.study.solver] * min(_PAPER_BARS / (bars * cost), 1)
        cases = {self.case_dimension: self.labels}
        needed = bars * (_BYTES_PER_BAR + bytes_per_bar)
        return Layout(
            outputs, batch * max(round(chunk / batch), 1), self.case_dimension, {**cases, **coordinates}, needed
        )

    def measure(self, specimens: Specimens, backend: Backend, case: int, realisations: Sequence[int]) -> Arrays:
        raise NotImplementedError

    def prepare(self) -> Solve:
        specimens = specimens_of(self.study)
        backend = make_backend(self.study.solver, specimens.lattice, self.study.tolerance, self.study.petsc)

        def solve(case: int, realisations: Sequence[int]) -> Arrays:
            starts = range(0, len(realisations), HALF)
            parts = [self.measure(specimens, backend, case, realisations[first : first + HALF]) for first in starts]
            return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

        return solve


@dataclass(frozen=True)
class ElasticLattice(LatticeExperiment):
    loads: Mapping[str, Sequence[float]]
    with_stiffness: bool = False
    """For the six unit loads, whose cross energies are the stiffness matrix times a constant."""

    @property
    def strains(self) -> np.ndarray:
        return strain_tensors(self.loads.values(), self.study.strain)

    @property
    def layout(self) -> Layout:
        count = len(self.loads)
        outputs = {"energy": Output({"load_case": count}, "N·mm", "stored energy")}
        coordinates = {"load_case": list(self.loads)}
        if self.with_stiffness:
            outputs["stiffness"] = Output({"row": count, "column": count}, "MPa", "stiffness in Voigt's notation")
            coordinates |= {"row": list(self.loads), "column": list(self.loads)}
        return self.framed(outputs, coordinates, count / 2, count * _BYTES_PER_BAR_AND_LOAD)

    def measure(self, specimens: Specimens, backend: Backend, case: int, realisations: Sequence[int]) -> Arrays:
        result = backend.solve(
            [specimens.moduli(case, each) for each in realisations], self.strains, self.with_stiffness
        )
        if result.cross_energy is None:
            return {"energy": result.energy}
        return {
            "energy": result.energy,
            "stiffness": result.cross_energy / (self.study.strain**2 * self.study.edge**3 / 2),
        }


class LatticeProblem:
    def __init__(self, study: LatticeStudy) -> None:
        check_solver(study.solver, study.petsc)
        self.specimens = specimens_of(study)
        self.specimens.check()
        self.brick = Brick(study.edge)
        self.cases = self.specimens.case_dimension, self.specimens.labels

    @cached_property
    def _backend(self) -> Backend:
        return make_backend("auto", self.specimens.lattice, self.specimens.study.tolerance)

    def unseen_loads(self, case: int, stiffness_of: Callable[[np.ndarray], np.ndarray]) -> Unseen:
        """Two further elastic loads on the first few specimens. `stiffness_of` maps parameters to Mandel matrices."""
        study = self.specimens.study
        strains = strain_tensors(_UNSEEN_LOADS.values(), study.strain)
        moduli = []
        for realisation in range(min(_UNSEEN_SPECIMENS, study.realisations)):
            # One that cannot be packed is already on record as failed.
            with suppress(ProblemError):
                moduli.append(self.specimens.moduli(case, realisation))
        energy = self._backend.solve(moduli, strains).energy
        return Unseen(
            tuple(_UNSEEN_LOADS), energy, lambda parameters: self.brick.energy(stiffness_of(parameters), strains)
        )

    def picture(self) -> Picture:
        return self.specimens.picture()
