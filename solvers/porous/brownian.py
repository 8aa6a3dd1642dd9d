"""The paper's Brownian model in 2-D. Particles enter at the left (axis 1); top and bottom are periodic.

A particle picks one of four neighbours. It stays if that one is solid, and starts again at a random open pixel of
the left column if it leaves on the left or the right.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from scipy import sparse

from scalebridge.geometry.image import VoxelImage
from scalebridge.solvers.errors import ProblemError
from scalebridge.solvers.kernels.compiled import inlined, kernel
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.voxel.diffusion.flow import Darcy
from scalebridge.solvers.voxel.diffusion.results import DiagonalEstimate

_LEAVES = -1
_IN_STEP = 8
_STEPS_IN_A_CALL = 2**26
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def stationary_state(pores: np.ndarray, tolerance: float = 1e-10) -> np.ndarray:
    """The probability of each pixel after infinitely many steps: a Laplace solution, normalised."""
    _inlet(pores)
    flow = Darcy("brownian", SolverChoice(tolerance=tolerance)).solve(VoxelImage.binary(pores), axes=[1], fields=True)
    pressure = np.nan_to_num(flow.fields[1].pressure)
    return pressure / pressure.sum()


def transition_matrix(pores: np.ndarray) -> sparse.csr_array:
    """M[I, J]: the probability of moving from pixel J to pixel I, pixels counted row by row."""
    moves, inlet = _moves(pores), _inlet(pores)
    source, direction = np.nonzero((moves != _LEAVES) & pores.reshape(-1, 1))
    leaving = np.nonzero((moves == _LEAVES) & pores.reshape(-1, 1))[0]
    rows = np.concatenate([moves[source, direction], np.tile(inlet, len(leaving))])
    columns = np.concatenate([source, np.repeat(leaving, len(inlet))]).astype(np.int32)
    shares = np.repeat([0.25, 0.25 / len(inlet)], [len(source), len(leaving) * len(inlet)])
    return sparse.csr_array((shares, (rows, columns)), shape=(pores.size, pores.size))


def iterate(pores: np.ndarray, snapshots: Sequence[int]) -> np.ndarray:
    """(snapshots, *shape) probabilities after the given, ascending numbers of steps, starting at the inlet."""
    matrix, inlet = transition_matrix(pores), _inlet(pores)
    state = np.bincount(inlet, minlength=pores.size) / len(inlet)
    states = []
    for steps in _intervals(snapshots):
        for _ in range(steps):
            state = matrix @ state
        states.append(state.reshape(pores.shape))
    return np.array(states)


def walk(pores: np.ndarray, particles: int, snapshots: Sequence[int], seed: int = 0, threads: int = 1) -> np.ndarray:
    """(snapshots, *shape) particle counts. Each particle has its own random stream, so threads change nothing."""
    moves, inlet = _moves(pores), _inlet(pores)
    rng = np.random.default_rng(seed)
    padded = -(-particles // _IN_STEP) * _IN_STEP
    positions, streams = rng.choice(inlet, padded), rng.integers(0, 2**64, padded, np.uint64)
    counts = []
    with ThreadPoolExecutor(threads) as pool:
        for steps in _intervals(snapshots):
            size = max(min(_STEPS_IN_A_CALL // max(steps, 1), padded // threads) // _IN_STEP, 1) * _IN_STEP
            blocks = [slice(first, first + size) for first in range(0, padded, size)]
            list(
                pool.map(lambda block, steps=steps: _hop(moves, inlet, positions[block], streams[block], steps), blocks)
            )
            counts.append(np.bincount(positions[:particles], minlength=pores.size).reshape(pores.shape))
    return np.array(counts)


def permeability_of_state(pores: np.ndarray, state: np.ndarray) -> float:
    """k = Q (L + 1) / (H Δp) from a stationary state, or from particle counts.

    Q is four times the net hops through the right side. The left ghost pressure is what re-injection amounts to.
    """
    height, length = pores.shape
    outflow = state[:, -1].sum()
    ghost_pressure = (state[:, 0].sum() + outflow) / len(_inlet(pores))
    return float(outflow * (length + 1) / (height * ghost_pressure))


def diagonal_estimate(darcy: Darcy, image: VoxelImage, k: np.ndarray) -> DiagonalEstimate:
    """For a square image whose `k` under the Brownian boundary is known."""
    k_90, k_0 = np.diag(k).tolist()
    k_45 = float(darcy.solve(VoxelImage(_diagonal_view(image.labels)), [1]).k[1, 1])
    periodic = float(replace(darcy, boundary="periodic").solve(image).k[0, 1])
    return DiagonalEstimate(k_0, k_90, k_45, k_45 - (k_0 + k_90) / 2, periodic)


def _diagonal_view(pores: np.ndarray) -> np.ndarray:
    """A square image, taken as periodic, seen along (1, 1): √2 times as high and 1/√2 times as long."""
    edge = len(pores)
    height, length = round(edge * np.sqrt(2)), max(round(edge / np.sqrt(2)), 1)
    across, along = np.ogrid[:height, :length]
    across, along = (across + 0.5) * edge / height, (along + 0.5) * edge / (2 * length)
    return pores[np.floor(along + across).astype(int) % edge, np.floor(along - across).astype(int) % edge]


def _intervals(snapshots: Sequence[int]) -> list[int]:
    intervals = np.diff(snapshots, prepend=0)
    if (intervals < 0).any():
        raise ProblemError("snapshots must be ascending numbers of steps")
    return intervals.tolist()


def _inlet(pores: np.ndarray) -> np.ndarray:
    if pores.ndim != 2 or pores.dtype != bool or not pores[:, 0].any():
        raise ProblemError("the Brownian model needs a 2-D boolean image with a pore in its left column")
    return (np.flatnonzero(pores[:, 0]) * pores.shape[1]).astype(np.int32)


def _moves(pores: np.ndarray) -> np.ndarray:
    """(pixels, 4) where each of the four moves leads."""
    _inlet(pores)
    number = np.arange(pores.size, dtype=np.int32).reshape(pores.shape)
    shifts = [(1, 1), (-1, 1), (1, 0), (-1, 0)]
    moves = np.stack([np.where(np.roll(pores, *shift), np.roll(number, *shift), number) for shift in shifts], axis=-1)
    moves[:, 0, 0] = moves[:, -1, 1] = _LEAVES
    return moves.reshape(-1, 4)


@inlined
def _random_bits(streams: np.ndarray, particle: int) -> np.uint64:
    """Steele, Lea and Flood's SplitMix64."""
    streams[particle] += _GOLDEN
    bits = streams[particle]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _hop(moves: np.ndarray, inlet: np.ndarray, positions: np.ndarray, streams: np.ndarray, steps: int) -> None:
    """Eight particles move in turn, so that none waits for its own last memory access. A draw serves 32 steps."""
    bits = np.zeros(_IN_STEP, np.uint64)
    for first in range(0, len(positions), _IN_STEP):
        here, stream = positions[first : first + _IN_STEP], streams[first : first + _IN_STEP]
        for step in range(steps):
            if step % 32 == 0:
                for particle in range(_IN_STEP):
                    bits[particle] = _random_bits(stream, particle)
            shift = np.uint64(2 * (step % 32))
            for particle in range(_IN_STEP):
                target = moves[np.uint32(here[particle]), (bits[particle] >> shift) & np.uint64(3)]
                if target == _LEAVES:
                    target = inlet[_random_bits(stream, particle) % np.uint64(len(inlet))]
                here[particle] = target
