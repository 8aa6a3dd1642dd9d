"""The homogenised permeability of a cell of discs (Eq. 33): k = ⟨k⟩ − LᵀK⁻¹L / V."""

from typing import Any, Literal

import numpy as np
import skfem
from scipy import sparse
from skfem.helpers import dot, grad

from scalebridge.geometry.shapes import Obstacles
from scalebridge.solvers.linear.library import factorised
from scalebridge.solvers.porous.fem.mesh import conforming_mesh

INCLUSION_PERMEABILITY = 1e-6
Condition = Literal["periodic", "dirichlet", "neumann"]


@skfem.BilinearForm
def _darcy(trial: Any, test: Any, given: Any) -> Any:
    return given["k"] * dot(grad(trial), grad(test))


class Cell:
    """Tensors are in the order of the centres' coordinates, which is an image's array-axis order."""

    def __init__(self, obstacles: Obstacles, divisions: int = 100, inclusion: float = INCLUSION_PERMEABILITY) -> None:
        self.mesh, inside = conforming_mesh(obstacles, divisions)
        self._basis = skfem.Basis(self.mesh, skfem.ElementTriP2())
        self.porosity = float(self._basis.dx[~inside].sum())
        self._stiffness = _darcy.assemble(self._basis, k=np.where(inside, inclusion, 1.0)[:, None] + 0 * self._basis.dx)
        # The elements are isoparametric, so a linear pressure is its own interpolant.
        self._linear = self.mesh.doflocs.T

    def permeability(self, condition: Condition = "periodic") -> np.ndarray:
        """(2, 2). As quadratic forms, neumann ≤ periodic ≤ dirichlet."""
        identity = sparse.eye_array(len(self._linear), format="csc")
        if condition == "neumann":
            load = (_darcy.assemble(self._basis, k=1.0) @ self._linear)[1:]
            return np.linalg.inv(load.T @ factorised(self._stiffness[1:, 1:]).solve(load))
        interior = (np.abs(self._linear - 0.5) < 0.5 - 1e-12).all(axis=1)
        fluctuations = identity[:, interior] if condition == "dirichlet" else self._periodic_functions()
        influence = fluctuations.T @ (self._stiffness @ self._linear)
        mean = self._linear.T @ self._stiffness @ self._linear
        return mean - influence.T @ factorised(fluctuations.T @ self._stiffness @ fluctuations).solve(influence)

    def _periodic_functions(self) -> sparse.csc_array:
        """Nodes on a far side follow the trace on the near side, which is a copy when the discs are wrapped."""
        count = len(self._linear)
        result = sparse.eye_array(count, format="csr")
        for axis in (0, 1):
            across, along = self._linear[:, axis], self._linear[:, 1 - axis]
            near, far = np.flatnonzero(across < 1e-12), np.flatnonzero(across > 1 - 1e-12)
            near = near[np.argsort(along[near])]
            edge = np.clip(np.searchsorted(along[near[::2]], along[far]) - 1, 0, len(near) // 2 - 1)
            masters = near[2 * edge[:, None] + np.arange(3)]
            t = (along[far] - along[masters[:, 0]]) / (along[masters[:, 2]] - along[masters[:, 0]])
            shapes = np.column_stack([(1 - t) * (1 - 2 * t), 4 * t * (1 - t), t * (2 * t - 1)])
            tie = sparse.csr_array((shapes.ravel(), (np.repeat(far, 3), masters.ravel())), shape=(count, count))
            result = result @ (sparse.diags_array(1.0 * (across <= 1 - 1e-12)) + tie)
        # Leaving one node out fixes the constant.
        return result.tocsc()[:, np.flatnonzero((self._linear <= 1 - 1e-12).all(axis=1))[1:]]
