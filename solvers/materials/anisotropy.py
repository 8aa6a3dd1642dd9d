"""Engineering constants of a stiffness matrix in Voigt's form, which may be singular."""

import numpy as np

from scalebridge.solvers.materials.elasticity import DEVIATORIC, VOIGT_TO_MANDEL, VOLUMETRIC
from scalebridge.solvers.materials.isotropic import Isotropic


def nearest_isotropic(stiffness: np.ndarray) -> Isotropic:
    """Also the mean over all orientations."""
    return Isotropic(*isotropic_moduli(stiffness).tolist())


def isotropic_moduli(stiffness: np.ndarray) -> np.ndarray:
    """(..., 2) its K and G, for any number of tensors."""
    mandel = stiffness * VOIGT_TO_MANDEL
    return np.stack([(mandel * VOLUMETRIC).sum(axis=(-2, -1)) / 3, (mandel * DEVIATORIC).sum(axis=(-2, -1)) / 10], -1)


def softest_share(stiffness: np.ndarray) -> float:
    """The least eigenvalue over the strains that are resisted at all, once their own stiffnesses are scaled to 1."""
    resisted = stiffness.diagonal() > 0
    scales = np.sqrt(stiffness.diagonal()[resisted])
    return float(np.linalg.eigvalsh(stiffness[resisted][:, resisted] / np.outer(scales, scales)).min(initial=1))


def directional_moduli(stiffness: np.ndarray, error: float = 0.0) -> dict[str, np.ndarray]:
    """Under one stress at a time: `E` along each axis, `G` in the planes 12, 02 and 01, and `nu` (3, 3).

    `nu[i, j]` is the contraction along j under a stress along i. A modulus is 0 where the solid gives way.
    """
    scales = np.sqrt(stiffness.diagonal())
    scales = np.where(scales > 0, scales, 1)
    values, vectors = np.linalg.eigh(stiffness / np.outer(scales, scales))
    # A mechanism is left with a stiffness of the solver's error, and its direction with the root of that.
    is_stiff = values > max(3 * error, 1e-9)
    gives_way = (vectors[:, ~is_stiff] ** 2).sum(axis=1) > max(30 * error, 1e-9)
    compliance = (vectors[:, is_stiff] / values[is_stiff]) @ vectors[:, is_stiff].T / np.outer(scales, scales)
    moduli = np.divide(1, compliance.diagonal(), out=np.zeros(6), where=~gives_way)
    undefined = gives_way[:3, None] | gives_way[:3] | np.eye(3, dtype=bool)
    return {"E": moduli[:3], "G": moduli[3:], "nu": np.where(undefined, np.nan, -compliance[:3, :3] * moduli[:3, None])}


def young_along(stiffness: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Under a stress along each unit vector (n, 2 or 3). Next to zero where the solid gives way."""
    x, y, z = np.pad(directions, ((0, 0), (0, 3 - directions.shape[1]))).T
    stresses = np.array([x * x, y * y, z * z, y * z, x * z, x * y])
    values, vectors = np.linalg.eigh(stiffness)
    return 1 / ((vectors.T @ stresses).T ** 2 / np.maximum(values, 1e-9 * values[-1] or 1e-300)).sum(axis=1)
