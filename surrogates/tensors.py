"""Symmetric matrices as rows of their distinct entries."""

from collections.abc import Callable

import numpy as np


def symmetric_entries(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns of a symmetric matrix's distinct entries: the diagonal, then the upper triangle by rows."""
    rows, columns = np.triu_indices(size, 1)
    return np.r_[np.arange(size), rows], np.r_[np.arange(size), columns]


def entries_of(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    """The indices of the distinct entries of a symmetric matrix (d, d), of its diagonal (d,), or of a number ()."""
    if not shape:
        return [()]
    entries = [tuple(pair) for pair in np.transpose(symmetric_entries(shape[0])).tolist()]
    return entries if len(shape) == 2 else entries[: shape[0]]


def to_matrices(entries: np.ndarray) -> np.ndarray:
    """(n, d, d) symmetric matrices from their distinct entries (n, d(d + 1)/2)."""
    size = int(np.sqrt(2 * entries.shape[1]))
    rows, columns = symmetric_entries(size)
    matrices = np.empty((len(entries), size, size))
    matrices[:, rows, columns] = matrices[:, columns, rows] = entries
    return matrices


def to_entries(matrices: np.ndarray) -> np.ndarray:
    rows, columns = symmetric_entries(matrices.shape[-1])
    return matrices[..., rows, columns]


def matrix_function(function: Callable[[np.ndarray], np.ndarray], matrices: np.ndarray) -> np.ndarray:
    """Symmetric matrices (n, d, d) with `function` applied to their rows of eigenvalues."""
    values, vectors = np.linalg.eigh(matrices)
    return vectors * function(values)[:, None, :] @ vectors.swapaxes(1, 2)


def with_exact_zeros(tensors: np.ndarray, resolution: float) -> tuple[np.ndarray, np.ndarray]:
    """The entries of matrices (n, d, d) or of diagonals (n, d), and which are singular.

    A matrix's eigenvalues below `resolution` times its largest become zero.
    """
    if tensors.ndim == 2:
        return tensors, tensors.min(axis=1) <= 0
    values, tensors = np.linalg.eigvalsh(tensors), tensors.copy()
    singular = values[:, 0] <= resolution * values[:, -1]
    tensors[singular] = matrix_function(lambda each: each * (each > resolution * each[:, -1:]), tensors[singular])
    return to_entries(tensors), singular


def mean_tensor(rows: np.ndarray, isotropic_in: int) -> np.ndarray:
    """Also over all directions, if the rows are matrices or diagonals in so many dimensions."""
    mean = rows.mean(axis=0)
    if set(mean.shape) != {isotropic_in}:
        return mean
    return np.full(isotropic_in, mean.mean()) if mean.ndim == 1 else np.eye(isotropic_in) * mean.trace() / isotropic_in


def with_diagonal(tensor: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """A matrix with its rows and columns scaled to this diagonal; or just that, for one given by its diagonal."""
    if tensor.ndim == 1:
        return diagonal
    ratios = np.divide(diagonal, tensor.diagonal(), out=np.ones_like(diagonal), where=tensor.diagonal() > 0)
    return tensor * np.sqrt(np.outer(ratios, ratios))
