"""The coarse-level solve: Notay's K-cycle, two flexible conjugate-gradient steps on a level around the next."""

from typing import Any

import numpy as np

from scalebridge.solvers.compiled import inlined, inner_kernel

# Rows of the work array.
RIGHT_SIDE, SOLUTION, _FIRST, _PRODUCT = 0, 1, 2, 3
ROWS = 4
# Steps lie near 2. A far larger one comes from rounding error along a periodic problem's constant mode.
_LONGEST_STEP = 20.0


@inlined
def _pull(graph: tuple, values: np.ndarray, node: int) -> float:
    """Σ w (v_other − v) − ground v. Differences first, or a weak edge beside a strong one would round away."""
    starts, neighbours, weights, ground = graph[2], graph[3], graph[4], graph[5]
    own = values[node]
    total = -ground[node] * own
    for edge in range(starts[node], starts[node + 1]):
        total += weights[edge] * (values[neighbours[edge]] - own)
    return total


@inner_kernel
def solve_coarse(graph: tuple, work: np.ndarray, state: np.ndarray) -> None:
    """Approximate the first level's SOLUTION for its RIGHT_SIDE. `state` (levels, 3) replaces a call stack."""
    first, twice, inverse, parents = graph[0], graph[1], graph[6], graph[7]
    b, z, v, q = work[RIGHT_SIDE], work[SOLUTION], work[_FIRST], work[_PRODUCT]
    last = len(twice) - 1
    level = 0
    while True:
        while True:
            low, high = np.uint64(first[level]), np.uint64(first[level + 1])
            for node in range(low, high):
                z[node] = 0
            for node in range(low, high):
                z[node] = (b[node] + _pull(graph, z, node)) * inverse[node]
            if level == last:
                break
            for node in range(first[level + 1], first[level + 2]):
                b[node] = 0
            for node in range(low, high):
                if parents[node] >= 0:
                    b[parents[node]] += b[node] + _pull(graph, z, node)
            level += 1

        while True:
            low, high = np.uint64(first[level]), np.uint64(first[level + 1])
            for node in range(low, high):
                if parents[node] >= 0:
                    z[node] += z[parents[node]]
            for step in range(high - low):
                back: Any = high - np.uint64(1) - step
                z[back] += (b[back] + _pull(graph, z, back)) * inverse[back]

            second = state[level, 0] > 0
            curvature = along = coupling = 0.0
            for node in range(low, high):
                product = -_pull(graph, z, node)
                curvature += np.float64(z[node]) * product
                along += np.float64(z[node]) * b[node]
                if second:
                    coupling += np.float64(z[node]) * q[node]
                q[node] = product
            keep = 0.0
            if second:
                conjugate = coupling / state[level, 1] if state[level, 1] > 0 else 0.0
                remaining = curvature - conjugate * coupling
                length = (
                    along / remaining
                    if remaining > 1e-4 * curvature and abs(along) < _LONGEST_STEP * remaining
                    else 0.0
                )
                keep = state[level, 2] - conjugate * length
                state[level, 0] = 0
                for node in range(low, high):
                    z[node] = length * z[node] + keep * v[node]
            else:
                length = along / curvature if abs(along) < _LONGEST_STEP * curvature else 1.0
                if twice[level]:
                    state[level, 0], state[level, 1], state[level, 2] = 1, curvature, length
                    for node in range(low, high):
                        v[node] = z[node]
                        b[node] -= length * q[node]
                    break
                for node in range(low, high):
                    z[node] *= length
            if level == 0:
                return
            level -= 1
