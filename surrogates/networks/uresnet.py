"""The paper's U-shaped residual network, and its encoder as a direct regressor of k."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from scalebridge.surrogates.networks.base import Batch, Estimate, FluxNetwork, SupervisedNetwork
from scalebridge.surrogates.networks.bounds import PeriodicCells, Potentials

# The paper gives the number of parameters, about 844,000, but not the widths.
_WIDTHS = (16, 32, 48, 64, 64)
_DECODER_WIDTHS = (96, 48, 48, 24, 16)
_RESIDUAL_BLOCKS = 4


def _convolutions(inputs: int, outputs: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        layers += [nn.Conv2d(channels, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
    return layers


def _encoder(dropout: float) -> nn.ModuleList:
    return nn.ModuleList(
        nn.Sequential(nn.MaxPool2d(2, ceil_mode=True), *_convolutions(inputs, outputs), nn.Dropout(dropout))
        for inputs, outputs in itertools.pairwise((1, *_WIDTHS))
    )


class UResNet(FluxNetwork):
    def __init__(self, direction: int = 1, dropout: float = 0.5) -> None:
        super().__init__(direction)
        self.encoder = _encoder(dropout)
        self.residual = nn.ModuleList(
            nn.Sequential(*_convolutions(_WIDTHS[-1], _WIDTHS[-1])[:-1]) for _ in range(_RESIDUAL_BLOCKS)
        )
        skips, widths = (1, *_WIDTHS[:-1])[::-1], (_WIDTHS[-1], *_DECODER_WIDTHS)
        self.decoder = nn.ModuleList(
            nn.Sequential(*_convolutions(inputs + skip, outputs))
            for skip, (inputs, outputs) in zip(skips, itertools.pairwise(widths), strict=True)
        )
        self.head = nn.Sequential(nn.Conv2d(widths[-1], 2, 3, padding=1), nn.PReLU(2))

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for block in self.encoder:
            skips.append(features)
            features = block(features)
        for block in self.residual:
            features = functional.relu(features + block(features))
        for block, skip in zip(self.decoder, reversed(skips), strict=True):
            features = block(
                torch.cat([functional.interpolate(features, skip.shape[-2:], mode="nearest"), skip], dim=1)
            )
        return self.head(features)


class DirectRegressor(SupervisedNetwork):
    """From the image to one number, with no field in between: the approach that the paper found to overfit."""

    learns_from = ("geometry", "k")

    def __init__(self, direction: int = 1, dropout: float = 0.5) -> None:
        super().__init__(direction, (1,))
        self.layers = nn.Sequential(
            *_encoder(dropout), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(_WIDTHS[-1], 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features)

    def target(self, batch: Batch) -> Tensor:
        k = batch["k"]
        return (k if k.ndim == 2 else k.diagonal(dim1=1, dim2=2))[:, list(self.directions)].float()

    def estimate(self, pores: Tensor) -> Estimate:
        return Estimate(self.output(self.upright(pores)).cpu().numpy())

    def potentials(self, cells: PeriodicCells) -> Potentials:
        """It knows no field, so its bounds are those of uniform flow, and the solver does the work."""
        nothing = torch.zeros_like(cells.open[:, 0])
        return Potentials(nothing, nothing)
