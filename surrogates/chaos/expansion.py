"""Random vectors as series of orthonormal Hermite polynomials in named, independent standard normal germs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import factorial

from scalebridge.surrogates.arrays import Array

_ROWS_AT_ONCE = 8192


def germ_names(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}.{number}" for number in range(count))


@dataclass(frozen=True, eq=False)
class Expansion:
    """x = Σ_α x_α Ψ_α(θ). Germs of the same name are the same random variable in every expansion."""

    germs: tuple[str, ...]
    powers: Array
    """(terms, germs) degree of each term in each germ; the first term is the constant."""
    coefficients: Array
    """(terms, size)."""

    @classmethod
    def gaussian(cls, prefix: str, mean: np.ndarray, factor: np.ndarray) -> Expansion:
        """mean + factor θ, with one germ `prefix.i` for each column of the factor (size, germs)."""
        count = factor.shape[1]
        return cls(germ_names(prefix, count), np.eye(count + 1, count, -1, dtype=int), np.vstack([mean, factor.T]))

    @classmethod
    def constant(cls, value: np.ndarray) -> Expansion:
        return cls.gaussian("", value, np.zeros((len(value), 0)))

    @property
    def size(self) -> int:
        return self.coefficients.shape[1]

    @property
    def dimensions(self) -> int:
        return len(self.germs)

    @property
    def mean(self) -> np.ndarray:
        return self.coefficients[0]

    @property
    def covariance(self) -> np.ndarray:
        return self.coefficients[1:].T @ self.coefficients[1:]

    @property
    def std(self) -> np.ndarray:
        return np.linalg.norm(self.coefficients[1:], axis=0)

    def evaluate(self, points: np.ndarray) -> np.ndarray:
        """Values (n, size) at germ values (n, germs)."""
        degree = int(self.powers.max(initial=0))
        values = np.empty((len(points), self.size))
        for first in range(0, len(points), _ROWS_AT_ONCE):
            block = points[first : first + _ROWS_AT_ONCE]
            basis = np.ones((len(self.powers), len(block)))
            for germ, powers in zip(block.T, self.powers.T, strict=True):
                polynomials = (hermevander(germ, degree) / np.sqrt(factorial(np.arange(degree + 1)))).T
                basis[powers > 0] *= polynomials[powers[powers > 0]]
            values[first : first + _ROWS_AT_ONCE] = basis.T @ self.coefficients
        return values

    def given(self, germs: Collection[str]) -> Expansion:
        """The conditional expectation given these germs: all other germs averaged out."""
        kept = np.array([germ in germs for germ in self.germs], dtype=bool)
        terms = (self.powers[:, ~kept] == 0).all(axis=1)
        names = tuple(germ for germ in self.germs if germ in germs)
        return Expansion(names, self.powers[terms][:, kept], self.coefficients[terms])

    def mapped(self, matrix: np.ndarray, offset: np.ndarray | float = 0.0) -> Expansion:
        """matrix x + offset."""
        coefficients = self.coefficients @ matrix.T
        coefficients[0] += offset
        return Expansion(self.germs, self.powers, coefficients)

    def __add__(self, other: Expansion) -> Expansion:
        left, right = on_joint_basis([self, other])
        return Expansion(left.germs, left.powers, left.coefficients + right.coefficients)

    def __sub__(self, other: Expansion) -> Expansion:
        return self + Expansion(other.germs, other.powers, -other.coefficients)


def on_joint_basis(expansions: Sequence[Expansion]) -> list[Expansion]:
    """The same random vectors, all written over the union of their germs and terms."""
    germs = tuple(dict.fromkeys(germ for expansion in expansions for germ in expansion.germs))
    terms: dict[tuple[int, ...], int] = {}
    positions = []
    for expansion in expansions:
        powers = np.zeros((len(expansion.powers), len(germs)), int)
        powers[:, [germs.index(germ) for germ in expansion.germs]] = expansion.powers
        positions.append([terms.setdefault(tuple(term), len(terms)) for term in powers.tolist()])
    joint_powers = np.array(list(terms), dtype=int)
    rewritten = []
    for expansion, position in zip(expansions, positions, strict=True):
        coefficients = np.zeros((len(terms), expansion.size))
        coefficients[position] = expansion.coefficients
        rewritten.append(Expansion(germs, joint_powers, coefficients))
    return rewritten
