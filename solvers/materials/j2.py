"""The brick with von Mises plasticity and linear isotropic hardening, for many sets of parameters at once."""

import numpy as np

from scalebridge.solvers.materials.brick import Brick
from scalebridge.solvers.materials.elasticity import DEVIATORIC


def j2_history(
    brick: Brick, parameters: np.ndarray, strains: np.ndarray, substeps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Stored and dissipated energy (n, steps) in N·mm, by radial return at each Gauss point.

    The rows of `parameters` are K, G, the yield stress and the hardening modulus in MPa. The nodes are taken from rest
    through the strains (steps, 3, 3).
    """
    bulk, shear, yield_stress, hardening = parameters.T[:, :, None]
    path = brick.point_strains(strains)
    stress, slip = np.zeros((len(parameters), 8, 6)), np.zeros((len(parameters), 8))
    stored, dissipated = [], []
    for strain, change in zip(path, np.diff(path, axis=0, prepend=0) @ DEVIATORIC, strict=True):
        for _ in range(substeps):
            stress += 2 * shear[..., None] * change / substeps
            equivalent = np.sqrt(1.5 * np.einsum("ngs,ngs->ng", stress, stress))
            flow = np.maximum(equivalent - yield_stress - hardening * slip, 0) / (3 * shear + hardening)
            stress *= (1 - 3 * shear * flow / np.maximum(equivalent, yield_stress))[..., None]
            slip += flow
        elastic = bulk * strain[:, :3].sum(axis=1) ** 2 / 2 + (stress**2).sum(axis=2) / (4 * shear)
        stored.append((elastic + hardening * slip**2 / 2).sum(axis=1))
        dissipated.append((yield_stress * slip).sum(axis=1))
    return brick.point_volume * np.transpose(stored), brick.point_volume * np.transpose(dissipated)


def expected_from_bars(yield_stress: float, hardening: float) -> np.ndarray:
    """Lower and upper (yield stress, hardening) of the solid that stands for a lattice of such bars."""
    return np.array([[yield_stress / 3, hardening / 3], [1.5 * yield_stress, 3 * hardening]])
