"""A sparse chaos expansion in independent inputs that are normal or uniform, fitted to noisy samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from numpy.polynomial import hermite_e, legendre
from scipy.special import factorial, ndtr

# High Hermite polynomials have their variance where no sample lies.
_HIGHEST_IF_NORMAL, _HIGHEST_IF_UNIFORM = 4, 14
_MOST_CANDIDATES, _MOST_TERMS, _SAMPLES_FOR_A_TERM, _SPARE_SAMPLES = 1200, 120, 3, 15
# Two terms may help only together, so the search goes on for a while after it has stopped gaining.
_PATIENCE = 6


@dataclass(frozen=True)
class Basis:
    """Orthonormal: Hermite's polynomials in a normal germ, and Legendre's in a uniform input."""

    powers: np.ndarray
    """(terms, inputs). The constant comes first, then each input's linear term."""
    values: np.ndarray
    """(n, terms) at the samples."""

    @classmethod
    def at(cls, germs: np.ndarray, uniform: Sequence[bool]) -> Basis:
        """`germs` (n, inputs) are standard normal; a uniform input is their probability."""
        powers = _candidates([_HIGHEST_IF_UNIFORM if each else _HIGHEST_IF_NORMAL for each in uniform])
        values, degrees = np.ones((len(germs), len(powers))), np.arange(_HIGHEST_IF_UNIFORM + 1)
        for germ, is_uniform, own in zip(germs.T, uniform, powers.T, strict=True):
            polynomials = (
                legendre.legvander(2 * ndtr(germ) - 1, degrees[-1]) * np.sqrt(2 * degrees + 1)
                if is_uniform
                else hermite_e.hermevander(germ, degrees[-1]) / np.sqrt(factorial(degrees))
            )
            values[:, own > 0] *= polynomials[:, own[own > 0]]
        return cls(powers, values)

    def chosen(self, samples: np.ndarray, always: int) -> tuple[list[int], float]:
        """The first `always` terms, and those that then lower the extended information criterion; and that."""
        count, candidates = self.values.shape
        left, residual, terms = self.values.copy(), samples.copy(), list[int]()
        sizes, floor = (left**2).sum(axis=0), 1e-14 * count * samples.var() + 1e-300
        best, kept = np.inf, always
        while len(terms) < max(min((count - _SPARE_SAMPLES) // _SAMPLES_FOR_A_TERM, _MOST_TERMS, candidates), always):
            norms = np.einsum("nt,nt->t", left, left)
            # A term that the others nearly make up at these samples, or that they hardly see, would be a wild guess.
            gains = (residual @ left) ** 2 / np.where(norms > 0.05 * np.maximum(sizes, count), norms, np.inf)
            if len(terms) >= always and (not gains.any() or len(terms) >= kept + _PATIENCE):
                break
            terms.append(len(terms) if len(terms) < always else int(gains.argmax()))
            direction = left[:, terms[-1]] / np.sqrt(norms[terms[-1]])
            residual -= direction * (direction @ residual)
            left -= np.outer(direction, direction @ left)
            score = count * np.log(residual @ residual + floor) + len(terms) * (np.log(count) + 2 * np.log(candidates))
            if len(terms) >= always and score < best:
                best, kept = score, len(terms)
        return terms[:kept], best


def _candidates(highest: Sequence[int]) -> np.ndarray:
    """Of up to three inputs each; the simplest, where there would be too many."""
    count, terms = len(highest), []
    for together in (1, 2, 3):
        for inputs in combinations(range(count), together):
            most = _HIGHEST_IF_UNIFORM if together == 1 else max(20 // together - count // 2, 1)
            for degrees in product(*(range(1, min(highest[each], most) + 1) for each in inputs)):
                power = np.zeros(count, int)
                power[list(inputs)] = degrees
                terms.append((sum(degrees) + 2 * (together - 1), power))
    ranked = [power for _, power in sorted(terms, key=lambda term: term[0])]
    return np.array([np.zeros(count, int), *ranked[:_MOST_CANDIDATES]])
