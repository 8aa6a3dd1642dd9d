"""The default model: it predicts pressure and stream function, so every answer comes with bounds.

Each of a few stages looks at what the potentials so far leave out of balance, and proposes a polarisation field
whose potential in an empty cell is the correction. That last step is a fixed Fourier multiplier. It carries the
long-range part, so the convolutions only learn what is local, and any image size works.

The loss is the gap between the bounds, which is the squared error of the fields in the energy norm. It needs no
solved examples.
"""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from scalebridge.surrogates.networks.base import Batch, Estimate, Network, pixel_last
from scalebridge.surrogates.networks.bounds import (
    PeriodicCells,
    Potentials,
    circulation,
    drop,
    inflow,
    inverse_laplacian,
)
from scalebridge.surrogates.networks.guarantee import bounded

_FIELDS = 4
# Keeps the logarithms finite on blocked cells.
_FLOOR = 0.02
_EARLY_STAGE_WEIGHT = 0.1


class _Wrap(torch.autograd.Function):
    """Circular padding by one pixel. Torch's own copies the whole gradient several times on the way back."""

    @staticmethod
    def forward(context: object, features: Tensor) -> Tensor:
        padded = functional.pad(features, (1, 1, 1, 1))
        padded[:, :, 0], padded[:, :, -1] = padded[:, :, -2], padded[:, :, 1]
        padded[..., 0], padded[..., -1] = padded[..., -2], padded[..., 1]
        return padded

    @staticmethod
    def backward(context: object, *gradients: Tensor) -> Tensor:
        gradient = gradients[0].clone()
        gradient[..., -2] += gradient[..., 0]
        gradient[..., 1] += gradient[..., -1]
        gradient[:, :, -2] += gradient[:, :, 0]
        gradient[:, :, 1] += gradient[:, :, -1]
        return gradient[:, :, 1:-1, 1:-1]


class _Convolution(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, 3, stride)
        nn.init.kaiming_normal_(self.weight, a=1)

    def forward(self, features: Tensor) -> Tensor:
        return functional.silu(super().forward(_Wrap.apply(features)))


class _PeriodicUNet(nn.Module):
    def __init__(self, inputs: int, outputs: int, width: int) -> None:
        super().__init__()
        widths = (width, 2 * width, 3 * width, 4 * width)
        self.first = _Convolution(inputs, width)
        self.down = nn.ModuleList(_Convolution(fine, coarse, 2) for fine, coarse in itertools.pairwise(widths))
        self.on_the_way_down = nn.ModuleList(_Convolution(each, each) for each in widths[1:])
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in itertools.pairwise(widths))
        self.on_the_way_up = nn.ModuleList(_Convolution(each, each) for each in widths[:-1])
        self.head = nn.Conv2d(width, outputs, 1)
        self.head.weight.data *= 0.1

    def forward(self, inputs: Tensor) -> Tensor:
        features, skips = self.first(inputs), []
        for down, convolution in zip(self.down, self.on_the_way_down, strict=True):
            skips.append(features)
            features = down(features)
            features = features + convolution(features)
        for narrow, convolution, skip in reversed(list(zip(self.narrow, self.on_the_way_up, skips, strict=True))):
            features = skip + functional.interpolate(narrow(features), skip.shape[-2:], mode="nearest")
            features = features + convolution(features)
        return self.head(features)


class PotentialNetwork(Network):
    learns_from = ("geometry",)
    directions = (0, 1)

    def __init__(self, width: int = 16, stages: int = 3) -> None:
        super().__init__()
        self.stages = nn.ModuleList(_PeriodicUNet(4 + 3 * _FIELDS, 3 * _FIELDS, width) for _ in range(stages))

    def forward(self, cells: PeriodicCells) -> Iterator[tuple[Potentials, Tensor, Tensor]]:
        """After each stage: the potentials, and the two fluxes that belong to them."""
        obstacles, device = cells.obstacles, cells.pores.device.type
        on_obstacle = obstacles.cluster[:, None] > 0
        geometry = 1 - torch.cat([cells.pores[:, None], cells.open[:, 0], ~on_obstacle], dim=1)
        fields = cells.pores.new_zeros(len(cells.pores), _FIELDS, *cells.pores.shape[1:])
        # Uniform flow, simply stopped at the obstacles, is where both kinds of field start.
        driven = carried = cells.open * torch.eye(2).to(fields)[:, :, None, None]
        for number, stage in enumerate(self.stages):
            with torch.no_grad(), torch.autocast(device, enabled=False):
                twist = -circulation(carried)
                if number:
                    # A stream function can only rise or fall as a whole on an obstacle.
                    twist = torch.where(on_obstacle, obstacles.totals(twist) * obstacles.weight, twist)
                imbalance = torch.cat([inflow(driven), twist], dim=1)
                smoothed = drop(inverse_laplacian(imbalance))
                size = smoothed.square().mean(dim=(2, 3, 4)).sqrt()[..., None, None] + 1e-9
                seen = [geometry, imbalance / (2 * size), (smoothed / size[:, :, None]).flatten(1, 2)]
            proposal = stage(pixel_last(torch.cat(seen, dim=1))).float().contiguous().unflatten(1, (_FIELDS, 3))
            with torch.autocast(device, enabled=False):
                polarisation, local = proposal.split((2, 1), dim=2)
                pressure, stream = (fields + size * (local[:, :, 0] - inverse_laplacian(inflow(polarisation)))).chunk(
                    2, dim=1
                )
                potentials = Potentials(pressure, obstacles.levelled(stream))
                fields = torch.cat([potentials.pressure, potentials.stream], dim=1)
                driven, carried = cells.fluxes(potentials)
            yield potentials, driven, carried

    def loss(self, batch: Batch) -> Tensor:
        cells = PeriodicCells(batch["geometry"])
        floor = _FLOOR * torch.eye(2, device=cells.pores.device)
        losses = []
        for _, driven, carried in self(cells):
            with torch.autocast(cells.pores.device.type, enabled=False):
                lower, upper = cells.bounds(driven, carried)
                gap = torch.logdet(upper + floor) - torch.logdet(lower + floor)
                losses.append((gap.clamp(min=0) + 1e-6).sqrt().mean())
        return losses[-1] + _EARLY_STAGE_WEIGHT * sum(losses[:-1])

    def augmented(self, batch: Batch, rng: np.random.Generator) -> Batch:
        """Shifts, mirror images and, for squares, quarter turns."""
        pores = batch["geometry"]
        pores = pores.roll(rng.integers(pores.shape[1:]).tolist(), (1, 2)).flip(
            [axis for axis in (1, 2) if rng.random() < 0.5]
        )
        return {"geometry": pores.mT.contiguous() if pores.shape[1] == pores.shape[2] and rng.random() < 0.5 else pores}

    def potentials(self, cells: PeriodicCells) -> Potentials:
        *_, (potentials, _, _) = self(cells.single())
        return potentials

    def estimate(self, pores: Tensor) -> Estimate:
        cells = PeriodicCells(pores.double())
        result = bounded(cells, self.potentials(cells))
        return Estimate(np.diagonal(result.k, axis1=1, axis2=2), result.flux, result)
