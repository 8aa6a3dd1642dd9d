"""From any potentials to an answer with a guarantee."""

from dataclasses import dataclass

import numpy as np
import torch

from scalebridge.surrogates.networks.bounds import PeriodicCells, Potentials, centred

# Covers the rounding in the sums, which are in double precision.
_MARGIN = 1e-11


@dataclass(frozen=True)
class Bounded:
    """One entry for each image."""

    k: np.ndarray
    """(n, 2, 2) the middle of the bounding tensors, so each diagonal entry is within half the gap of the truth."""
    lower: np.ndarray
    """(n, 2)."""
    upper: np.ndarray
    flux: np.ndarray
    """(n, direction, component, H, W) at the pixels' centres."""
    pressure: np.ndarray
    """(n, direction, H, W) the periodic part."""

    @property
    def gap(self) -> np.ndarray:
        """(n, 2) the distance between the bounds, over the lower one."""
        width = self.upper - self.lower
        return np.divide(width, self.lower, out=np.where(width > 0, np.inf, 0.0), where=self.lower > 0)


@torch.no_grad()
def bounded(cells: PeriodicCells, potentials: Potentials) -> Bounded:
    """`cells` must be in double precision. Potentials that are not finite, or absurdly large, are cut back."""
    limit = 100.0 * sum(cells.pores.shape[1:])
    pressure, stream = (
        each.to(cells.pores).nan_to_num().clamp(-limit, limit) for each in (potentials.pressure, potentials.stream)
    )
    driven, carried = cells.fluxes(Potentials(pressure, stream))
    lower, upper = cells.bounds(driven, carried)
    # The errors of the two fluxes are orthogonal, so their mean is better than either.
    flux = centred(driven + torch.einsum("nab,nbchw->nachw", lower, carried)) / 2
    low, high = (each.diagonal(dim1=1, dim2=2).clamp(min=0).cpu().numpy() for each in (lower, upper))
    k = ((lower + lower.mT) / 4 + upper / 2).cpu().numpy()
    return Bounded(k, low * (1 - _MARGIN), high * (1 + _MARGIN), flux.cpu().numpy(), pressure.cpu().numpy())
