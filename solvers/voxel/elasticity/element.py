"""The element, in the basis of sums and differences of its corners, where most of its matrix is zero.

Corner and mode numbers are three bits, the highest for axis 0. A mode takes the difference along the axes of its bits
and the sum along the others. Entry 3 × mode + component of a vector of modes belongs to that component.
"""

from functools import cache
from itertools import product

import numpy as np

from scalebridge.solvers.materials.elasticity import UNIT_LOADS, strain_tensors

BITS = (4, 2, 1)
CORNERS = np.array(list(product((0, 1), repeat=3)))
UNIFORM = [3 * bit + component for bit in BITS for component in range(3)]
"""The entries that a uniform gradient has, by axis and then component."""
STRAINS = strain_tensors(UNIT_LOADS.values())
_ENGINEERING = (STRAINS != 0).astype(float)
_LAME = np.array([np.pad(np.ones((3, 3)), (0, 3)), np.diag([2.0, 2, 2, 1, 1, 1])])


def mode_matrix(stiffness: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(..., 24, 24) for unit volume, from Voigt's (..., 6, 6). Twice the energy is its quadratic form."""
    matrix = np.zeros((*stiffness.shape[:-2], 24, 24))
    # The strain is a polynomial, whose terms are orthogonal.
    for term in range(7):
        strain = np.zeros((6, 8, 3))
        for axis, bit in enumerate(BITS):
            if not term & bit:
                strain[:, term | bit] = _ENGINEERING[:, :, axis] / (4 * edges[axis])
        matrix += strain.reshape(6, 24).T @ stiffness @ strain.reshape(6, 24) / 3 ** term.bit_count()
    return matrix


ENTRIES = np.argwhere(np.triu(mode_matrix(_LAME.sum(axis=0), np.ones(3))))
"""Row and column of the 33 that an isotropic element has on and above the diagonal."""


@cache
def per_lame(edges: tuple[float, float, float]) -> np.ndarray:
    """(2, 33) the ENTRIES for unit volume, as factors of λ and μ."""
    return mode_matrix(_LAME, np.array(edges))[:, ENTRIES[:, 0], ENTRIES[:, 1]]


def row_sums(flat: tuple[bool, ...]) -> np.ndarray:
    """(33, 24) from the ENTRIES' magnitudes to bounds, of which the largest holds for the element's eigenvalues.

    Along a `flat` axis both sides of the element are the same nodes, and the modes of its bit are zero.
    """
    sums, absent = np.zeros((len(ENTRIES), 24), np.float32), sum(np.compress(flat, BITS))
    for number, (row, column) in enumerate(ENTRIES):
        if not (row // 3 | column // 3) & absent:
            sums[number, [row, column]] = 8
    return sums


def uniform_modes(edges: tuple[float, ...]) -> np.ndarray:
    """(6, 9) the UNIFORM entries under each unit strain."""
    return (4 * STRAINS * np.array(edges)[:, None]).reshape(6, 9)
