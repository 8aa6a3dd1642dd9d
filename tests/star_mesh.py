"""A direct solve that is right to rounding at any contrast, and shares no code with the product.

Cells are eliminated one by one by the star–mesh transform. Conductances are only multiplied, divided and added, so a
weak one is never lost beside a strong one, as it is in the pivots of a factorisation.
"""

import numba
import numpy as np


def exact_k(permeability, boundary, spacing=None):
    """The tensor of a small field of permeabilities; NaN off the diagonal unless periodic."""
    shape, dimensions = np.array(permeability.shape), permeability.ndim
    spacing = np.array(spacing or (1.0,) * dimensions, float)
    values, lengths = permeability.ravel().astype(float), shape * spacing
    if boundary == "periodic":
        return _dissipation(values, shape, spacing, -1, 0.0, True) * np.outer(lengths, lengths) / values.size
    k, brownian = np.full((dimensions, dimensions), np.nan), boundary == "brownian"
    for axis, length in enumerate(lengths):
        dissipation = _dissipation(values, shape, spacing, axis, 2.0 - brownian, brownian)[axis, axis]
        k[axis, axis] = dissipation * length * (length + brownian * spacing[axis]) / values.size
    return k


@numba.njit
def _dissipation(values, shape, spacing, fixed_axis, end_factor, wraps):
    """Each link has a conductance and, for each direction of flow, an imposed drop. The last node is the reservoirs."""
    count, dimensions = len(values), len(shape)
    links, drops = np.zeros((count + 1, count + 1)), np.zeros((count + 1, count + 1, dimensions))
    total, lost = np.zeros((dimensions, dimensions)), np.zeros((dimensions, dimensions))
    drop = np.zeros(dimensions)

    def link(a, b, conductance):
        """Beside the link that is there, the difference of their drops drives a loop, which dissipates."""
        if conductance == 0:
            return
        if a > b:
            a, b = b, a
            for i in range(dimensions):
                drop[i] = -drop[i]
        present = links[a, b]
        loop = conductance if a == b else present * conductance / (present + conductance)
        for i in range(dimensions):
            for j in range(dimensions):
                # Kahan's sum: there are millions of terms, most of them tiny.
                term = loop * (drop[i] - drops[a, b, i]) * (drop[j] - drops[a, b, j]) + lost[i, j]
                lost[i, j] = term - ((total[i, j] + term) - total[i, j])
                total[i, j] += term
        if a != b:
            links[a, b] += conductance
            for i in range(dimensions):
                drops[a, b, i] += conductance / links[a, b] * (drop[i] - drops[a, b, i])

    stride = count
    for axis in range(dimensions):
        stride, scale = stride // shape[axis], spacing[axis] ** -2
        for cell in range(count):
            place = cell // stride % shape[axis]
            last = place == shape[axis] - 1
            if axis == fixed_axis and place == 0:
                drop[:] = 0
                link(cell, count, end_factor * values[cell] * scale)
            drop[:] = 0
            drop[axis] = last
            other = cell - place * stride if last else cell + stride
            if axis == fixed_axis and last:
                link(cell, count, end_factor * values[cell] * scale)
            elif (wraps or not last) and values[cell] > 0:
                link(cell, other, 2 * values[cell] * values[other] / (values[cell] + values[other]) * scale)

    others = np.zeros(count, np.int64)
    for cell in range(count):
        found, star = 0, 0.0
        for other in range(cell + 1, count + 1):
            if links[cell, other] > 0:
                others[found], found, star = other, found + 1, star + links[cell, other]
        for first in range(found):
            for second in range(first + 1, found):
                a, b = others[first], others[second]
                for i in range(dimensions):
                    drop[i] = drops[cell, b, i] - drops[cell, a, i]
                link(a, b, links[cell, a] * links[cell, b] / star)
    return total
