"""What an elastic solve says about an image."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from scalebridge.names import VOIGT_ORDER, ElasticBoundary
from scalebridge.solvers.materials.anisotropy import directional_moduli, nearest_isotropic
from scalebridge.solvers.materials.isotropic import Isotropic, hashin_shtrikman, voigt_reuss
from scalebridge.solvers.voxel.tensor import with_nulls

MEANING = (
    f"Moduli are in MPa. The stiffness is in the order {', '.join(VOIGT_ORDER)} of the array axes, for engineering "
    "shear strains. K, G, E and ν are those of the nearest isotropic tensor."
)


@dataclass(frozen=True)
class ElasticFields:
    """Means over each voxel, under each of the six unit mean strains. Entries are in the VOIGT_ORDER too."""

    strain: np.ndarray
    """(6, *shape, 6) with engineering shears; 0 in voids."""
    labels: np.ndarray
    phases: tuple[Isotropic, ...]

    def stress(self, load: int) -> np.ndarray:
        """(*shape, 6) in MPa."""
        stress = np.zeros_like(self.strain[load])
        for label, phase in enumerate(self.phases):
            stress[self.labels == label] = self.strain[load][self.labels == label] @ phase.matrix
        return stress


@dataclass(frozen=True)
class Stiffness:
    shape: tuple[int, ...]
    boundary: ElasticBoundary
    phases: tuple[Isotropic, ...]
    fractions: np.ndarray
    """Of the volume, for each of the phases."""
    stiffness: np.ndarray
    """(6, 6) in MPa, in the VOIGT_ORDER of the array axes, for engineering shear strains."""
    error: float
    """Estimated error of any entry from stopping the solver, over the largest. The image's resolution adds its own."""
    iterations: int
    fields: ElasticFields | None = field(repr=False)

    @property
    def isotropic(self) -> Isotropic:
        return nearest_isotropic(self.stiffness)

    K = property(lambda self: self.isotropic.K)
    G = property(lambda self: self.isotropic.G)
    E = property(lambda self: self.isotropic.E)
    nu = property(lambda self: self.isotropic.nu)

    @property
    def directional(self) -> dict[str, np.ndarray]:
        return directional_moduli(self.stiffness, self.error)

    @property
    def bounds(self) -> dict[str, dict[str, tuple[float, float]]]:
        """Lower and upper, from the phases' fractions alone."""
        rules = {"voigt_reuss": voigt_reuss, "hashin_shtrikman": hashin_shtrikman}
        found = {name: rule(self.phases, self.fractions) for name, rule in rules.items()}
        return {
            name: {modulus: (getattr(low, modulus), getattr(high, modulus)) for modulus in "KGE"}
            for name, (low, high) in found.items()
        }

    def remarks(self) -> list[str]:
        lines = [MEANING, f"The solver's error is about {self.error:.0e} of the largest entry."]
        if len(self.shape) == 2:
            lines.append(
                "Plane strain: the body is the same all along axis 2. Rows 00, 11 and 01 are its in-plane law. "
                "K, G, E and ν include its stiffness along axis 2."
            )
        if loose := [name for name, entry in zip(VOIGT_ORDER, self.stiffness.diagonal(), strict=True) if not entry]:
            lines.append(f"The solid does not resist the strain {', '.join(loose)}: it is not connected for that.")
        return lines

    def summary(self) -> dict[str, Any]:
        directional = {name: with_nulls(values) for name, values in self.directional.items()}
        return {
            **{name: getattr(self, name) for name in ("shape", "boundary", "K", "G", "E")},
            "nu": self.nu if self.E else None,
            "stiffness": self.stiffness.tolist(),
            "units": "MPa",
            "directional": directional,
            "bounds": self.bounds,
            "error": self.error,
            "iterations": self.iterations,
            "meaning": MEANING,
        }
