"""How much of each voxel spheres or discs cover, which a label for each voxel cannot tell."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from scalebridge.solvers.kernels.compiled import kernel


class Coverage(NamedTuple):
    """A specimen whose voxels may be cut."""

    shares: np.ndarray
    """(phases, *shape): of each voxel, for the phases 1, 2, …. Phase 0 has the rest."""


@runtime_checkable
class Coverable(Protocol):
    def coverage(self) -> Coverage: ...


def covered(centres: np.ndarray, radii: np.ndarray, shape: tuple[int, ...], wrapped: bool, overlap: bool) -> np.ndarray:
    """Lengths are in voxels. Without `overlap`, the shares add up to each sphere's volume wherever it lies."""
    shares, flat = np.zeros((*shape, 1)[:3], np.float32), len(shape) == 2
    volumes = np.pi * radii**2 if flat else 4 / 3 * np.pi * radii**3
    _cover(shares, np.pad(centres - 0.5, ((0, 0), (0, int(flat)))), radii, volumes, flat, wrapped, overlap)
    return shares.reshape(shape)


@kernel
def _cover(
    shares: np.ndarray, centres: np.ndarray, radii: np.ndarray, volumes: np.ndarray, flat: bool, wrapped: bool,
    overlap: bool,
) -> None:  # fmt: skip
    for sphere in range(len(radii)):
        # A share falls from 1 to 0 across one voxel, as for a plane, and a sphere so blurred would be too large.
        radius = radii[sphere] - (1 if flat else 2) / (24 * max(radii[sphere], 0.5))
        reach = max(radius + 0.5, 0.9)
        low, high = (
            np.ceil(centres[sphere] - reach).astype(np.int64),
            np.floor(centres[sphere] + reach).astype(np.int64),
        )
        if flat:
            low[2] = high[2] = 0
        own = np.empty((high[0] - low[0] + 1, high[1] - low[1] + 1, high[2] - low[2] + 1))
        x, y, z = low - centres[sphere]
        whole = cut = 0.0
        for i, j, k in np.ndindex(own.shape):
            own[i, j, k] = share = min(max(reach - np.sqrt((x + i) ** 2 + (y + j) ** 2 + (z + k) ** 2), 0), 1)
            whole, cut = whole + share, cut + share * (1 - share)
        # What the volume still lacks goes to the cut voxels.
        lacking = (volumes[sphere] - whole) / cut if cut else 0.0
        for i, j, k in np.ndindex(own.shape):
            share = own[i, j, k] * (volumes[sphere] / whole if radius < 1 else 1 + lacking * (1 - own[i, j, k]))
            a, b, c = (low[0] + i) % shares.shape[0], (low[1] + j) % shares.shape[1], (low[2] + k) % shares.shape[2]
            if wrapped or (a, b, c) == (low[0] + i, low[1] + j, low[2] + k):
                shares[a, b, c] = max(shares[a, b, c], share) if overlap else shares[a, b, c] + share
