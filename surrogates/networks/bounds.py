"""Bounds on the periodic permeability tensor that hold for any pressures and any stream functions.

Dirichlet's principle: a trial pressure dissipates at least as much as the true one, which bounds k from above.
Thomson's principle: a divergence-free trial flux dissipates at least as much as the true one, which bounds k⁻¹.

Vector fields are (n, direction, component, H, W). A component belongs to the face before each pixel on its axis.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from scalebridge.surrogates.networks.solid_clusters import SolidClusters


@dataclass(frozen=True)
class Potentials:
    """Periodic parts (n, 2, H, W)."""

    pressure: Tensor
    """Under a mean gradient of −1 along each axis."""
    stream: Tensor
    """Under a mean flux of 1 along each axis."""


def drop(field: Tensor) -> Tensor:
    """Minus the gradient, on the faces."""
    return torch.stack([field.roll(1, -2) - field, field.roll(1, -1) - field], dim=2)


def inflow(vectors: Tensor) -> Tensor:
    """Minus the divergence; also minus the adjoint of `drop`."""
    first, second = vectors.unbind(2)
    return first - first.roll(-1, -2) + second - second.roll(-1, -1)


def curl(stream: Tensor) -> Tensor:
    """The flux of a stream function, which has no divergence."""
    return torch.stack([stream.roll(-1, -1) - stream, stream - stream.roll(-1, -2)], dim=2)


def circulation(vectors: Tensor) -> Tensor:
    """The adjoint of `curl`."""
    first, second = vectors.unbind(2)
    return first.roll(1, -1) - first + second - second.roll(1, -2)


def inverse_laplacian(source: Tensor) -> Tensor:
    """Solves −Δu = source on an empty periodic grid."""
    height, width = source.shape[-2:]
    rows = torch.sin(torch.pi * torch.fft.fftfreq(height, dtype=source.dtype, device=source.device))
    columns = torch.sin(torch.pi * torch.fft.rfftfreq(width, dtype=source.dtype, device=source.device))
    eigenvalues = 4 * (rows[:, None] ** 2 + columns**2)
    eigenvalues[0, 0] = torch.inf
    return torch.fft.irfft2(torch.fft.rfft2(source) * (1 / eigenvalues), s=(height, width))


class PeriodicCells:
    """A batch of periodic images (n, H, W), 1 in the pores, in the precision of the calculation."""

    def __init__(self, pores: Tensor, obstacles: SolidClusters | None = None) -> None:
        self.pores = pores
        self.open = torch.stack([pores * pores.roll(1, -2), pores * pores.roll(1, -1)], dim=1)[:, None]
        self.obstacles = obstacles or SolidClusters.of(pores)
        self._unit = torch.eye(2).to(pores)[:, :, None, None]

    def single(self) -> PeriodicCells:
        """The same in single precision."""
        known = self.obstacles
        rounded = SolidClusters(known.cluster, known.weight.float(), known.linear.float(), known.admissible.float())
        return PeriodicCells(self.pores.float(), rounded)

    def fluxes(self, potentials: Potentials) -> tuple[Tensor, Tensor]:
        """The flux that the pressure drives, and the one that the stream function carries."""
        driven = self.open * (self._unit + drop(potentials.pressure))
        return driven, self.open * (self._unit + curl(self.obstacles.levelled(potentials.stream)))

    def bounds(self, driven: Tensor, carried: Tensor) -> tuple[Tensor, Tensor]:
        """Tensors (n, 2, 2) with lower ≤ k ≤ upper as quadratic forms."""
        allowed = self.obstacles.admissible
        resistance = allowed @ _products(carried) @ allowed + self._unit[..., 0, 0] - allowed
        return allowed @ torch.linalg.inv_ex(resistance)[0] @ allowed, _products(driven)

    def nearest_potentials(self, flux: Tensor) -> Potentials:
        """The potentials that best explain fluxes under unit gradients, from wherever those come."""
        k = flux.mean(dim=(-2, -1))
        stream = torch.einsum("nba,nahw->nbhw", torch.linalg.pinv(k, rtol=1e-6), inverse_laplacian(circulation(flux)))
        return Potentials(-inverse_laplacian(inflow(self.open * (flux - self._unit))), stream)


def _products(flux: Tensor) -> Tensor:
    flat = flux.flatten(2)
    return flat @ flat.transpose(1, 2) / (flux.shape[-2] * flux.shape[-1])


def centred(flux: Tensor) -> Tensor:
    """Face fluxes averaged to the pixels' centres."""
    first, second = flux.unbind(2)
    return torch.stack([first + first.roll(-1, -2), second + second.roll(-1, -1)], dim=2) / 2


def on_faces(flux: Tensor) -> Tensor:
    first, second = flux.unbind(2)
    return torch.stack([first + first.roll(1, -2), second + second.roll(1, -1)], dim=2) / 2
