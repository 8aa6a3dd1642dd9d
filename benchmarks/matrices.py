"""The paper's stationary problem along axis 0 as a sparse matrix, for the baselines."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components


class System(NamedTuple):
    matrix: sparse.csr_array
    right_side: np.ndarray
    shape: tuple


def brownian_system(pores):
    count = int(pores.sum())
    number = np.full(pores.shape, -1, np.int32)
    number[pores] = np.arange(count)
    a, b = np.r_[number[:-1].ravel(), number.ravel()], np.r_[number[1:].ravel(), np.roll(number, -1, 1).ravel()]
    joined = (a >= 0) & (b >= 0)
    rows, columns = np.r_[a[joined], b[joined]], np.r_[b[joined], a[joined]]
    links = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(count, count))
    inlet, outlet = (np.bincount(end[end >= 0], minlength=count) for end in (number[0], number[-1]))
    cluster = connected_components(links, directed=False)[1]
    sealed = np.bincount(cluster, inlet + outlet)[cluster] == 0
    matrix = sparse.diags_array(links.sum(axis=1) + inlet + outlet + sealed) - links
    return System(matrix.tocsr(), 1.0 * inlet, pores.shape)


def brownian_k(system, pressure):
    """From the dissipation, whose error is the square of the flux's."""
    dissipation = system.right_side.sum() + pressure @ (system.matrix @ pressure - 2 * system.right_side)
    return dissipation * (system.shape[0] + 1) / system.shape[1]
