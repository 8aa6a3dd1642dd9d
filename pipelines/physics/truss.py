"""The paper's truss: a lattice of bars laid over a specimen, elastic or elasto-plastic."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from scalebridge.configs.base import StudyError
from scalebridge.configs.concrete import LatticeStudy, LoadedStudy, Loading, PlasticStudy
from scalebridge.ensemble.experiment import Arrays, Output
from scalebridge.geometry.image import Voxelisable
from scalebridge.pipelines.findings import Picture, Remarks
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.physics.base import Physics, Solve
from scalebridge.solvers.lattice.mesh import Lattice, build_lattice
from scalebridge.solvers.lattice.phases import Cutter, bounds_on_moduli
from scalebridge.solvers.lattice.plasticity import Bars, History, follow_path
from scalebridge.solvers.lattice.truss import Truss
from scalebridge.solvers.lattice.tuned import BATCH
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.materials.elasticity import (
    UNIT_LOADS,
    energy_per_stiffness,
    moduli_of_energies,
    strain_tensors,
)
from scalebridge.solvers.materials.isotropic import Isotropic

# Each is about a quarter of a second of elastic work on the paper's lattice.
_CHUNKS = {"auto": 128, "petsc": 8, "scipy": 4}
_PAPER_BARS = 58_749
_BYTES_PER_BAR, _BYTES_PER_BAR_AND_LOAD, _BYTES_PER_PLASTIC_BAR = 2_500, 100, 4_000
_COST_OF_AN_INCREMENT = 10
_SECONDS_PER_BAR = 2.5e-8
_POOR_BALANCE = 0.02
# The study's own, and those of two repeats of its error budget.
_shared_lattice = lru_cache(maxsize=5)(build_lattice)
_shared_cutter = lru_cache(maxsize=2)(Cutter)


class TrussPhysics(Physics):
    """Subclasses say what is measured on a batch of specimens."""

    batch = BATCH

    def __init__(self, study: LatticeStudy, microstructure: Microstructure, cost: float, bytes_per_bar: int) -> None:
        """`cost` is the work for one realisation, in pairs of elastic load cases."""
        self._study, self._microstructure, bars = study, microstructure, study.lattice.bars
        whole = BATCH if study.solver == "auto" else 1
        self.chunk = whole * max(round(_CHUNKS[study.solver] * min(_PAPER_BARS / (bars * cost), 1) / whole), 1)
        self.worker_bytes = bars * (_BYTES_PER_BAR + bytes_per_bar)
        self.seconds = _SECONDS_PER_BAR * bars * cost * (study.solver == "auto")
        own = list(study.image.phases.values()) if study.image else []
        # Label 0 is what `image.phases` leaves unnamed, which `check` refuses.
        self.phase_moduli = np.array([own[0], *own] if own else [study.bar_modulus.matrix, study.bar_modulus.inclusion])

    @property
    def threaded(self) -> bool:  # type: ignore[override]
        return self._solver().is_threadsafe

    @property
    def lattice(self) -> Lattice:
        mesh = self._study.lattice
        return _shared_lattice(self._study.edge, mesh.bars, mesh.seed, mesh.count_tolerance)

    @property
    def _cutter(self) -> Cutter:
        return _shared_cutter(self.lattice)

    def moduli(self, specimen: Voxelisable) -> np.ndarray:
        """(bars,) Young's moduli."""
        return self._cutter.moduli(specimen, self.phase_moduli)

    def expected_moduli(self) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper (K, G)."""
        return bounds_on_moduli(self._microstructure.phase_shares(), self.phase_moduli)

    def bars_of(self, specimen: Voxelisable) -> Any:
        """All that the solve needs to know of it."""
        return self.moduli(specimen)

    def solve(self, truss: Truss, bars: Sequence[Any]) -> Arrays:
        raise NotImplementedError

    def _solver(self) -> SolverChoice:
        return SolverChoice(self._study.solver, self._study.tolerance, petsc_options=self._study.petsc)

    def prepare(self) -> Solve:
        truss = Truss(self.lattice, self._solver())
        return lambda specimens: self.solve(truss, [self.bars_of(each) for each in specimens])

    def prepare_varied(self, make: Callable[[Any], Any]) -> Solve:
        truss = Truss(self.lattice, self._solver())
        return lambda varied: self.solve(truss, [make(study).bars_of(specimen) for study, specimen in varied])

    def check(self) -> None:
        self._solver()
        self.require_every_modulus()

    def require_every_modulus(self) -> None:
        if self._study.image and self._study.image.phases and self._microstructure.phase_shares()[0]:
            raise StudyError("image.phases must give a modulus for every label in the image")

    def remarks(self, outputs: Arrays) -> Remarks:
        return self._as_a_solid

    @cached_property
    def _as_a_solid(self) -> Remarks:
        """Under the paper's two loads."""
        strains = strain_tensors(Loading().loads.values())
        energy = Truss(self.lattice, SolverChoice()).equilibrium([np.ones(len(self.lattice.bars))], strains).energy
        moduli = moduli_of_energies(energy, strains, self._study.edge**3)
        assert moduli is not None
        solid = Isotropic(*moduli[0].tolist())
        first = self.phase_moduli[0]
        note = (
            f"These are the moduli of a truss. Its bars of modulus E amount to a solid of {solid.E:.3g} E with "
            f"ν = {solid.nu:.3g}, so bars of {first:g} MPa to one of {float(f'{solid.E * first:.3g}'):g} MPa. "
            "For real materials use the preset concrete-mix."
        )
        return Remarks(
            {"bars": len(self.lattice.bars), "solid_per_bar_modulus": solid.E, "solid_nu": solid.nu}, (note,)
        )

    def picture(self, specimen: Voxelisable, which: str) -> Picture:
        bars = self.lattice.middle_slab()
        segments = self.lattice.nodes[self.lattice.bars[bars], :2].astype(np.float32)
        caption = f"Bars in a slab through the middle of {which}"
        return Picture(caption, "E [MPa]", self.moduli(specimen)[bars].astype(np.float32), segments)


class ElasticTruss(TrussPhysics):
    """The energy under each of the study's loads; or, if it has none, under the six unit loads."""

    def __init__(self, study: LatticeStudy, microstructure: Microstructure) -> None:
        loads = study.loads if isinstance(study, LoadedStudy) else UNIT_LOADS
        super().__init__(study, microstructure, len(loads) / 2, len(loads) * _BYTES_PER_BAR_AND_LOAD)
        self.strains = strain_tensors(loads.values(), study.strain)
        self.outputs = {"energy": Output({"load_case": len(loads)}, "N·mm", "stored energy", bounds=(0, None))}
        self.coordinates = {"load_case": list(loads)}

    def solve(self, truss: Truss, bars: Sequence[np.ndarray]) -> Arrays:
        return {"energy": truss.equilibrium(bars, self.strains).energy}


class TrussStiffness(ElasticTruss):
    """The six unit loads, and the stiffness matrix that their cross energies give."""

    def __init__(self, study: LatticeStudy, microstructure: Microstructure) -> None:
        super().__init__(study, microstructure)
        stiffness = Output({"row": 6, "column": 6}, "MPa", "stiffness in Voigt's notation", bounds=(0, None))
        self.outputs = {**self.outputs, "stiffness": stiffness}
        self.coordinates = dict.fromkeys(("load_case", "row", "column"), tuple(UNIT_LOADS))

    def solve(self, truss: Truss, bars: Sequence[np.ndarray]) -> Arrays:
        result = truss.equilibrium(bars, self.strains, cross=True)
        assert result.cross_energy is not None
        scale = energy_per_stiffness(self._study.strain, self._study.edge**3)
        return {"energy": result.energy, "stiffness": result.cross_energy / scale}


class PlasticTruss(TrussPhysics):
    """Stored and dissipated energy at each step of the study's path."""

    _study: PlasticStudy

    def __init__(self, study: PlasticStudy, microstructure: Microstructure) -> None:
        steps = len(study.path)
        super().__init__(study, microstructure, steps * study.substeps * _COST_OF_AN_INCREMENT, _BYTES_PER_PLASTIC_BAR)
        self.strains = strain_tensors(study.path, study.strain)
        meanings = {
            "stored": "stored energy",
            "dissipated": "dissipated energy",
            "work": "work of the walls' reactions",
        }
        self.outputs = {
            name: Output({"step": steps}, "N·mm", text, bounds=(0, None)) for name, text in meanings.items()
        }
        self.coordinates = {"step": list(range(1, steps + 1))}

    def bars_of(self, specimen: Voxelisable) -> Bars:
        shares, law = self._cutter.inside(specimen), self._study.plasticity
        return Bars.cut(self.lattice, shares, tuple(self.phase_moduli), law.yield_stress, law.hardening)

    def solve(self, truss: Truss, bars: Sequence[Bars]) -> Arrays:
        stacked = Bars(*map(np.array, zip(*(vars(each).values() for each in bars), strict=True)))
        return asdict(follow_path(truss, stacked, self.strains, self._study.substeps))

    def remarks(self, outputs: Arrays) -> Remarks:
        imbalance = History(**outputs).imbalance
        note = f"Work and energy differ by up to {imbalance:.1%}, from too coarse a path: raise substeps."
        return super().remarks(outputs) + Remarks(
            {"energy_imbalance": imbalance}, (note,) * (imbalance > _POOR_BALANCE)
        )
