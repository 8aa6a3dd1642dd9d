"""What `characterise` finds."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from scalebridge.ensemble.experiment import Arrays
from scalebridge.geometry.extent import Extent
from scalebridge.lengths import METRES
from scalebridge.names import Resolution
from scalebridge.pipelines.characterise.request import Property
from scalebridge.pipelines.characterise.solves import ALONG, Task
from scalebridge.pipelines.characterise.survey import Survey
from scalebridge.solvers.materials.anisotropy import directional_moduli, nearest_isotropic
from scalebridge.solvers.voxel.resolution.limit import Extrapolated, summary_of
from scalebridge.solvers.voxel.stokes.results import MILLIDARCY
from scalebridge.solvers.voxel.tensor import with_nulls
from scalebridge.surrogates.representative import SizeError


@dataclass(frozen=True)
class Solved:
    """One property of one scan. Arrays are in array-axis order, with NaN for what was not solved."""

    name: Property
    boundary: str
    tensor: np.ndarray
    connected_porosity: np.ndarray
    tortuosity: np.ndarray
    error: np.ndarray
    extrapolated: Extrapolated | None
    moved: np.ndarray
    """The `value` with the threshold one step towards less pore and one towards more; empty if it was not moved."""
    blocks: dict[int, np.ndarray]
    """The `value` of blocks, for each divisor of the edge. It is infinite where no wall resists a flow."""

    @classmethod
    def of(cls, tasks: Sequence[Task], rows: Arrays, dimensions: int, boundary: str, resolution: Resolution) -> Solved:
        """From the rows of one property's tasks, of which the first is the whole scan."""
        name = tasks[0].property
        size = 6 if name == "stiffness" else dimensions
        tensor, along = rows["tensor"][0, :size, :size], dict(zip(ALONG, rows["along"][0, :, :size], strict=True))
        too_coarse = np.isnan(along["extrapolated"]) & (tensor.diagonal() > 0)
        limit = Extrapolated(along["extrapolated"], along["lower"], along["upper"], too_coarse, resolution)
        values = np.array([_value(name, each) for each in rows["tensor"]])
        divisors = np.array([task.divisor for task in tasks])
        blocks = {divisor: values[divisors == divisor] for divisor in sorted(set(divisors.tolist()) - {1})}
        return cls(
            name=name,
            boundary=boundary,
            tensor=tensor,
            connected_porosity=along["connected porosity"],
            tortuosity=along["tortuosity"],
            error=along["solver error"],
            extrapolated=None if resolution == "off" else limit,
            moved=values[[bool(task.moved) for task in tasks]],
            blocks={divisor: each for divisor, each in blocks.items() if not np.isnan(each).any()},
        )

    def size_error(self, extent: Extent) -> SizeError | None:
        """An image that repeats, and is solved so, has no walls to bias it."""
        if extent.thin_axes or 2 not in self.blocks or not self.value:
            return None
        drifts = not (self.boundary == "periodic" and extent.repeats)
        return SizeError.of(self.value, self.blocks, extent.independent, drifts)

    @property
    def value(self) -> float:
        """One number: the mean of k over the axes that were solved, or the isotropic E."""
        return _value(self.name, self.tensor)

    @property
    def derived(self) -> dict[str, np.ndarray]:
        """Along each axis, under the words for it."""
        if self.name == "stiffness":
            return {"E [MPa]": directional_moduli(self.tensor, self.error[0])["E"]}
        if self.name == "stokes":
            return {"permeability [mD]": self.tensor.diagonal() / MILLIDARCY, "hydraulic tortuosity": self.tortuosity}
        return {"tortuosity factor": self.tortuosity}

    def summary(self) -> dict[str, Any]:
        shared = {"boundary": self.boundary, "error": with_nulls(self.error)}
        if self.name == "stiffness":
            solid = nearest_isotropic(self.tensor)
            moduli = {"K": solid.K, "G": solid.G, "E": solid.E, "nu": solid.nu if solid.E else None, "units": "MPa"}
            return {"stiffness": self.tensor.tolist()} | moduli | shared | summary_of(self.extrapolated, "stiffness")
        with np.errstate(divide="ignore"):
            arrays = {"k": self.tensor, "tortuosity": self.tortuosity} | (
                {"millidarcy": self.tensor / MILLIDARCY}
                if self.name == "stokes"
                else {"formation_factor": 1 / self.tensor.diagonal()}
            )
        return {key: with_nulls(each) for key, each in arrays.items()} | shared | summary_of(self.extrapolated, "k")


def _value(name: Property, tensor: np.ndarray) -> float:
    known = tensor.diagonal()[~np.isnan(tensor.diagonal())]
    if not known.size:
        return np.nan
    return nearest_isotropic(tensor).E if name == "stiffness" else float(known.mean())


@dataclass(frozen=True)
class Failure:
    message: str
    is_bad_input: bool


@dataclass(frozen=True)
class Scan:
    name: str
    survey: Survey | None
    """None if it could not be read."""
    properties: dict[Property, Solved] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    """Of the `scan`, or of a property."""
    notes: tuple[str, ...] = ()

    @property
    def specific_surface(self) -> tuple[float, str]:
        """With its unit."""
        assert self.survey
        area, reading = self.survey.surfaces.specific, self.survey.reading
        if reading.unit:
            return area / METRES[reading.unit], "1/m"
        return area * min(reading.voxel), "1/voxel"

    @property
    def connected_porosity(self) -> float | None:
        """Along the axis that has the most."""
        flow = self.properties.get("diffusion")
        return float(np.nanmax(flow.connected_porosity)) if flow else None

    @property
    def by_threshold(self) -> dict[str, tuple[float, float, float]]:
        """With the threshold one step towards less pore, as given, and one step towards more."""
        assert self.survey
        assert self.survey.greys
        (less, more), solved = self.survey.greys.porosities, dict[str, tuple[float, float, float]]()
        solved |= {
            name: (own.moved[0], own.value, own.moved[1]) for name, own in self.properties.items() if own.moved.size
        }
        return {"porosity": (less, self.survey.porosity, more)} | solved

    @property
    def size_errors(self) -> dict[str, SizeError | None]:
        """None where the scan is too small or thin to divide, the value is zero, or a block has none."""
        assert self.survey
        blocks, porosity, extent = self.survey.block_porosities, self.survey.porosity, self.survey.extent
        own = (
            {"porosity": SizeError.of_share(porosity, blocks, extent.independent) if blocks else None}
            if porosity
            else {}
        )
        return own | {name: each.size_error(extent) for name, each in self.properties.items()}

    @property
    def is_representative(self) -> bool | None:
        verdicts = [each and each.is_representative for each in self.size_errors.values()]
        return False if False in verdicts else None if None in verdicts or not verdicts else True

    def summary(self) -> dict[str, Any]:
        errors = {"name": self.name, "errors": {what: each.message for what, each in self.failures.items()}}
        if (survey := self.survey) is None:
            return errors
        flow = self.properties.get("diffusion")
        return {
            **errors,
            "shape": survey.shape,
            **survey.reading.summary(),
            "notes": [*survey.reading.notes, *self.notes],
            "pore": survey.reading.phases,
            "porosity": survey.porosity,
            "connected_porosity": flow and with_nulls(flow.connected_porosity),
            **dict(zip(("specific_surface", "specific_surface_unit"), self.specific_surface, strict=True)),
            "fabric": survey.surfaces.fabric.tolist(),
            **dict.fromkeys(("diffusion", "stokes", "stiffness")),
            **{name: each.summary() for name, each in self.properties.items()},
            "threshold": self._threshold(),
            "representative": self.is_representative,
            "size_errors": {name: each and self._size_error(each) for name, each in self.size_errors.items()},
        }

    def _size_error(self, found: SizeError) -> dict[str, Any]:
        assert self.survey
        verdict = {
            "representative": found.is_representative,
            "edges_needed": found.edges_needed(len(self.survey.shape)),
        }
        return {"error": found.error} | asdict(found) | verdict

    def _threshold(self) -> dict[str, Any] | None:
        if not (self.survey and (greys := self.survey.greys)):
            return None
        moved = {str(name): with_nulls(each.moved) for name, each in self.properties.items() if each.moved.size}
        return {"thresholds": greys.thresholds, "step": greys.step, "porosity": list(greys.porosities), **moved}


@dataclass(frozen=True)
class Characterisation:
    scans: list[Scan]
    solved: int
    reused: int
    """Of the solves."""

    def scan(self, name: str) -> Scan:
        return {each.name: each for each in self.scans}[name]

    @property
    def failures(self) -> list[tuple[str, Failure]]:
        """Each with the words for what failed."""
        return [
            (scan.name if what == "scan" else f"{scan.name}, {what}", failure)
            for scan in self.scans
            for what, failure in scan.failures.items()
        ]

    def summary(self) -> dict[str, Any]:
        return {"scans": [each.summary() for each in self.scans], "run": {"solved": self.solved, "reused": self.reused}}
