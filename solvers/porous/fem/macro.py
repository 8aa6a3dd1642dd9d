"""The macroscopic Darcy problem of FE²: bilinear quadrilaterals with a permeability tensor at each Gauss point."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import skfem
from scipy.spatial import KDTree
from skfem.helpers import dot, grad, mul


@dataclass(frozen=True)
class MacroFlow:
    nodes: np.ndarray
    """(n, 2) x and y."""
    pressure: np.ndarray
    points: np.ndarray
    """(g, 2) the Gauss points."""
    flux: np.ndarray
    """(g, 2)."""
    discharge: float
    """Through any vertical section, under a pressure drop of 1."""
    effective_k: float
    """The permeability of a uniform rectangle with the same discharge."""


@skfem.BilinearForm
def _darcy(trial: Any, test: Any, given: Any) -> Any:
    return dot(mul(given["k"], grad(trial)), grad(test))


class MacroProblem:
    """Pressure 1 at x = 0 and 0 at the far end; no flow through top and bottom."""

    def __init__(self, elements: tuple[int, ...], size: tuple[float, ...]) -> None:
        self._elements, self._size = elements, size
        ticks = [np.linspace(0, length, count + 1) for length, count in zip(size, elements, strict=True)]
        self._basis = skfem.Basis(skfem.MeshQuad.init_tensor(*ticks), skfem.ElementQuad1(), intorder=3)
        self.points = np.asarray(self._basis.global_coordinates()).reshape(2, -1).T

    def solve(self, k: np.ndarray) -> MacroFlow:
        """`k` is (g, 2, 2) in x, y order, one for each of `points`."""
        tensors = k.transpose(1, 2, 0).reshape(2, 2, *self._basis.dx.shape)
        matrix = _darcy.assemble(self._basis, k=tensors)
        nodes = self._basis.doflocs.T
        inlet, outlet = nodes[:, 0] == 0, nodes[:, 0] == self._size[0]
        pressure = skfem.solve(*skfem.condense(matrix, x=1.0 * inlet, D=np.flatnonzero(inlet | outlet)))
        flux = -np.einsum("ijeq,jeq->eqi", tensors, self._basis.interpolate(pressure).grad).reshape(-1, 2)
        discharge = float((matrix @ pressure)[inlet].sum())
        return MacroFlow(nodes, pressure, self.points, flux, discharge, discharge * self._size[0] / self._size[1])

    def solve_finer(self, k: np.ndarray) -> MacroFlow:
        """The same body, with an element for each Gauss point's quarter."""
        finer = MacroProblem(tuple(2 * count for count in self._elements), self._size)
        return finer.solve(k[KDTree(self.points).query(finer.points)[1]])
