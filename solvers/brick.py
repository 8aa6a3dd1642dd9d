"""The coarse scale: one trilinear 8-node brick, integrated at 2×2×2 Gauss points.

Strains and stresses are Mandel vectors (xx, yy, zz, √2 yz, √2 xz, √2 xy), whose dot product is the tensors'.
"""

import itertools

import numpy as np

_PAIRS = ((0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1))
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))

VOLUMETRIC = np.outer([1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 0, 0]) / 3
DEVIATORIC = np.eye(6) - VOLUMETRIC


def mandel_basis() -> np.ndarray:
    """The six orthonormal symmetric tensors (6, 3, 3) that a Mandel vector's entries multiply."""
    basis = np.zeros((6, 3, 3))
    for entry, (i, j) in enumerate(_PAIRS):
        basis[entry, i, j] = basis[entry, j, i] = 1 if i == j else np.sqrt(0.5)
    return basis


def isotropic_stiffness(bulk: np.ndarray, shear: np.ndarray) -> np.ndarray:
    """(..., 6, 6) C = 3K P_vol + 2G P_dev."""
    return 3 * np.multiply.outer(bulk, VOLUMETRIC) + 2 * np.multiply.outer(shear, DEVIATORIC)


class Brick:
    """A cube of the given edge in mm, as one element."""

    def __init__(self, edge: float) -> None:
        self.nodes = (_CORNERS + 1) * edge / 2
        factors = 1 + _CORNERS[:, None, :] / np.sqrt(3) * _CORNERS[None, :, :]
        gradients = factors.prod(axis=2, keepdims=True) / factors * _CORNERS / 8 * (2 / edge)
        self._strain_of_displacement = np.einsum("sij,gnj->gsni", mandel_basis(), gradients).reshape(8, 6, 24)
        self.point_volume = edge**3 / 8

    def stiffness_matrix(self, stiffness: np.ndarray) -> np.ndarray:
        """(24, 24) Σ BᵀCB dV for the material stiffness (6, 6)."""
        b = self._strain_of_displacement
        return np.einsum("gsa,st,gtb->ab", b, stiffness, b) * self.point_volume

    def point_strains(self, strains: np.ndarray) -> np.ndarray:
        """(loads, 8, 6) strains at the Gauss points when the nodes are displaced by u = εx, for ε (loads, 3, 3)."""
        displacements = np.einsum("lij,nj->lni", strains, self.nodes).reshape(-1, 24)
        return np.einsum("gsa,la->lgs", self._strain_of_displacement, displacements)

    def cross_energy(self, stiffness: np.ndarray, strains: np.ndarray) -> np.ndarray:
        """(..., loads, loads) ½ u_aᵀ K u_b in N·mm, for material stiffnesses (..., 6, 6) in MPa."""
        at_points = self.point_strains(strains)
        products = np.einsum("ags,bgt->stab", at_points, at_points) * (self.point_volume / 2)
        return np.tensordot(stiffness, products, axes=2)

    def energy(self, stiffness: np.ndarray, strains: np.ndarray) -> np.ndarray:
        """(..., loads) stored energy in N·mm."""
        return np.diagonal(self.cross_energy(stiffness, strains), axis1=-2, axis2=-1)
