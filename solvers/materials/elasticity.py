"""The algebra of linear elasticity, in MPa.

Six entries are in the order xx, yy, zz, yz, xz, xy. Mandel's vectors carry √2 on the last three, so that their dot
product is the tensors'. Voigt's stiffness matrix is for engineering shear strains.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

ENTRIES = ("xx", "yy", "zz", "yz", "xz", "xy")
ENTRY_AT = np.array([[0, 5, 4], [5, 1, 3], [4, 3, 2]])
VOLUMETRIC = np.outer([1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 0, 0]) / 3
DEVIATORIC = np.eye(6) - VOLUMETRIC
VOIGT_TO_MANDEL = np.sqrt(np.outer([1, 1, 1, 2, 2, 2], [1, 1, 1, 2, 2, 2]))
UNIT_LOADS = dict(zip(ENTRIES, np.diag([1, 1, 1, 0.5, 0.5, 0.5]).tolist(), strict=True))
"""A unit engineering shear strain is half a unit of the tensor's entry."""
POISSONS_RATIO_BOUNDS = (-1.0, 0.5)

CONSTANTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "K": lambda q: q[:, 0],
    "G": lambda q: q[:, 1],
    "E": lambda q: np.log(9) + q.sum(axis=1) - np.logaddexp(np.log(3) + q[:, 0], q[:, 1]),
    "nu": lambda q: np.log(3) + q[:, 0] - q[:, 1],
}
"""From rows of log K and log G to the logarithm of each modulus, and to log((1 + ν)/(½ − ν))."""


def poisson_of_ratio(ratio: np.ndarray) -> np.ndarray:
    """From 3K/G."""
    return (ratio / 2 - 1) / (ratio + 1)


def engineering_constants(bulk: np.ndarray, shear: np.ndarray, typical: float) -> dict[str, np.ndarray]:
    """E and ν. Where a modulus is as nothing beside the `typical` one, E is 0 and ν is NaN."""
    total = np.where(np.minimum(bulk, shear) > 1e-6 * typical, 3 * bulk + shear, np.nan)
    return {"E": np.nan_to_num(9 * bulk * shear / total), "nu": (3 * bulk - 2 * shear) / (2 * total)}


def strain_tensors(loads: Iterable[Sequence[float]], strain: float = 1.0) -> np.ndarray:
    """(loads, 3, 3) from six entries each, times `strain`."""
    return strain * np.array(list(loads), dtype=float)[:, ENTRY_AT]


def mandel_basis() -> np.ndarray:
    """The six orthonormal symmetric tensors (6, 3, 3) that a Mandel vector's entries multiply."""
    return strain_tensors(np.diag(np.sqrt([1, 1, 1, 0.5, 0.5, 0.5])))


def isotropic_stiffness(moduli: np.ndarray) -> np.ndarray:
    """(..., 6, 6) C = 3K P_vol + 2G P_dev in Mandel's notation, from (..., 2) K and G."""
    return 3 * np.multiply.outer(moduli[..., 0], VOLUMETRIC) + 2 * np.multiply.outer(moduli[..., 1], DEVIATORIC)


def von_mises(stress: np.ndarray) -> np.ndarray:
    """From six entries on the last axis."""
    normal = stress[..., :3] - stress[..., :3].mean(axis=-1, keepdims=True)
    return np.sqrt(1.5 * (normal**2).sum(axis=-1) + 3 * (stress[..., 3:] ** 2).sum(axis=-1))


def energy_per_stiffness(strain: float, volume: float) -> float:
    """The cross energies of the `UNIT_LOADS`, each times `strain`, are Voigt's matrix times this."""
    return strain**2 * volume / 2


def energy_weights(strains: np.ndarray, volume: float) -> np.ndarray:
    """(loads, 2) the factors of K and G in W = V (½ K tr²ε + G ε′:ε′)."""
    trace = np.trace(strains, axis1=1, axis2=2)
    return volume * np.column_stack([trace**2 / 2, (strains**2).sum(axis=(1, 2)) - trace**2 / 3])


def typical_modulus(energy: np.ndarray, strains: np.ndarray, volume: float) -> float:
    """The K = G that would store as much on average."""
    return float(np.abs(energy).mean() / energy_weights(strains, volume).sum(axis=1).mean())


def moduli_of_energies(energy: np.ndarray, strains: np.ndarray, volume: float) -> np.ndarray | None:
    """(n, 2) K and G, if the loads are two and tell them apart."""
    weights = energy_weights(strains, volume)
    if weights.shape != (2, 2) or np.linalg.cond(weights / weights.sum(axis=1, keepdims=True)) > 1e6:
        return None
    return np.linalg.solve(weights, energy.T).T


def moduli_of_constants(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """(n, 2) K and G from any two of the `CONSTANTS`: each is a linear equation in 1/K and 1/G."""
    one = np.ones_like(next(iter(columns.values())))
    equations = {"K": (1, 0), "G": (0, 1), "E": (1 / 9, 1 / 3)}
    rows = [
        (2 * (1 + value), -3 * (1 - 2 * value), 0 * one)
        if name == "nu"
        else (*np.outer(equations[name], one), 1 / value)
        for name, value in columns.items()
    ]
    system = np.array(rows).transpose(2, 0, 1)
    with np.errstate(divide="ignore"):
        return 1 / np.linalg.solve(system[:, :, :2], system[:, :, 2:])[:, :, 0]
