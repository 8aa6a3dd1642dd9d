"""The coarse scale: one trilinear 8-node brick, integrated at 2×2×2 Gauss points, in Mandel's notation."""

import itertools

import numpy as np

from scalebridge.solvers.materials.elasticity import mandel_basis

_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))


class Brick:
    """A cube of the given edge in mm, as one element."""

    def __init__(self, edge: float) -> None:
        self.nodes = (_CORNERS + 1) * edge / 2
        factors = 1 + _CORNERS[:, None, :] / np.sqrt(3) * _CORNERS[None, :, :]
        gradients = factors.prod(axis=2, keepdims=True) / factors * _CORNERS / 8 * (2 / edge)
        self._strain_of_displacement = np.einsum("sij,gnj->gsni", mandel_basis(), gradients).reshape(8, 6, 24)
        self.point_volume = edge**3 / 8

    def point_strains(self, strains: np.ndarray) -> np.ndarray:
        """(loads, 8, 6) strains at the Gauss points when the nodes are displaced by u = εx, for ε (loads, 3, 3)."""
        displacements = np.einsum("lij,nj->lni", strains, self.nodes).reshape(-1, 24)
        return np.einsum("gsa,la->lgs", self._strain_of_displacement, displacements)

    def energy(self, stiffness: np.ndarray, strains: np.ndarray) -> np.ndarray:
        """(..., loads) stored energy ½ uᵀKu in N·mm, for material stiffnesses (..., 6, 6) in MPa."""
        at_points = self.point_strains(strains)
        return np.tensordot(
            stiffness, np.einsum("ags,agt->sta", at_points, at_points) * (self.point_volume / 2), axes=2
        )
