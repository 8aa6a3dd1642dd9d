"""Elastic concrete: lattice energies on the fine scale, an isotropic brick on the coarse."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scalebridge.configs.concrete import ConcreteStudy, LatticeStudy
from scalebridge.ensemble.experiment import Layout, Output, Solve
from scalebridge.pipelines.problems.base import Evidence, Unseen, check_solver, prior_from_bounds
from scalebridge.pipelines.problems.specimens import Specimens
from scalebridge.pipelines.results import Picture
from scalebridge.solvers.brick import Brick, isotropic_stiffness
from scalebridge.solvers.lattice.backends import Backend, make_backend
from scalebridge.surrogates.distribution import Quantities

# Each is about a quarter of a second of work on the paper's lattice.
_CHUNKS = {"auto": 128, "petsc": 8, "scipy": 4}
_PAPER_BARS = 58_749
_BYTES_PER_BAR = 2_500
_BYTES_PER_BAR_AND_LOAD = 100
_AT_ONCE = 16
_UNSEEN_LOADS = {"uniaxial strain": [1.0, 0, 0, 0, 0, 0], "simple shear": [0, 0, 0, 0, 0, 1.0]}
MODULI = Quantities(("K", "G"), ("MPa", "MPa"))


def strain_tensors(loads: Iterable[Sequence[float]], strain: float) -> np.ndarray:
    """(loads, 3, 3) from entries xx, yy, zz, yz, xz, xy."""
    return strain * np.array(list(loads), dtype=float)[:, [[0, 5, 4], [5, 1, 3], [4, 3, 2]]]


@dataclass(frozen=True)
class ElasticLattice:
    study: LatticeStudy
    loads: Mapping[str, Sequence[float]]

    @property
    def strains(self) -> np.ndarray:
        return strain_tensors(self.loads.values(), self.study.strain)

    @property
    def layout(self) -> Layout:
        bars, loads = self.study.lattice.bars, len(self.loads)
        chunk = _CHUNKS[self.study.solver] * min(_PAPER_BARS / bars, 1)
        batch = _AT_ONCE if self.study.solver == "auto" else 1
        return Layout(
            outputs={"energy": Output({"load_case": loads}, "N·mm", "stored energy")},
            chunk=batch * max(round(chunk / batch), 1),
            case_dimension="inclusions",
            coordinates={"inclusions": self.study.inclusions, "load_case": list(self.loads)},
            worker_bytes=bars * (_BYTES_PER_BAR + loads * _BYTES_PER_BAR_AND_LOAD),
        )

    def prepare(self) -> Solve:
        specimens, strains = Specimens(self.study), self.strains
        backend = make_backend(self.study.solver, specimens.lattice, self.study.tolerance, self.study.petsc)

        def solve(case: int, realisations: Sequence[int]) -> dict[str, np.ndarray]:
            batches = [realisations[first : first + _AT_ONCE] for first in range(0, len(realisations), _AT_ONCE)]
            results = [backend.solve([specimens.moduli(case, each) for each in batch], strains) for batch in batches]
            return {"energy": np.concatenate([result.energy for result in results])}

        return solve


class ConcreteProblem:
    gathered = ("energy",)

    def __init__(self, study: ConcreteStudy) -> None:
        check_solver(study.solver, study.petsc)
        self._study = study
        self._specimens = Specimens(study)
        self._specimens.try_packing()
        self._brick = Brick(study.edge)
        self.experiment = ElasticLattice(study, study.loads)

    def _coarse_energy(self, log_moduli: np.ndarray, strains: np.ndarray) -> np.ndarray:
        return self._brick.energy(isotropic_stiffness(*np.exp(log_moduli).T), strains)

    def evidence(self, case: int, outputs: Mapping[str, np.ndarray]) -> Evidence:
        study, strains = self._study, self.experiment.strains
        return Evidence(
            parameters=MODULI,
            prior=prior_from_bounds([study.prior.K, study.prior.G], *self._specimens.modulus_bounds()),
            # Energy is proportional to the moduli, so its logarithm is what is linear in theirs.
            measured=Quantities(tuple(study.loads), ("N·mm",) * len(strains)),
            model=lambda log_moduli: np.log(self._coarse_energy(log_moduli, strains)),
            samples=np.log(outputs["energy"]),
            noise_std=np.full(len(strains), study.noise),
            exact=closed_form_moduli(outputs["energy"], strains, study.edge**3),
            unseen=self._unseen(case),
            facts={"bars": len(self._specimens.lattice.bars)},
        )

    @cached_property
    def _backend(self) -> Backend:
        return make_backend("auto", self._specimens.lattice, self._study.tolerance)

    def _unseen(self, case: int) -> Unseen:
        strains = strain_tensors(_UNSEEN_LOADS.values(), self._study.strain)
        moduli = [self._specimens.moduli(case, each) for each in range(min(_AT_ONCE, self._study.realisations))]
        energy = self._backend.solve(moduli, strains).energy
        return Unseen(tuple(_UNSEEN_LOADS), energy, lambda log_moduli: self._coarse_energy(log_moduli, strains))

    def picture(self) -> Picture:
        return self._specimens.picture()


def closed_form_moduli(energy: np.ndarray, strains: np.ndarray, volume: float) -> np.ndarray | None:
    """(n, 2) K and G from W = V (½ K tr²ε + G ε′:ε′), if the loads are two and tell them apart."""
    trace = np.trace(strains, axis1=1, axis2=2)
    weights = volume * np.column_stack([trace**2 / 2, (strains**2).sum(axis=(1, 2)) - trace**2 / 3])
    if weights.shape != (2, 2) or np.linalg.cond(weights / weights.sum(axis=1, keepdims=True)) > 1e6:
        return None
    return np.linalg.solve(weights, energy.T).T
