"""What the training loop, the evaluation and the checkpoints need from a network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from scalebridge.surrogates.networks.bounds import PeriodicCells, Potentials, on_faces
from scalebridge.surrogates.networks.guarantee import Bounded

Batch = Mapping[str, Tensor]
"""Arrays of the ensemble under their stored names: `geometry`, `flux`, `k`."""


@dataclass(frozen=True)
class Estimate:
    """For the flow directions that a network predicts."""

    k: np.ndarray
    """(n, directions) diagonal entries."""
    flux: np.ndarray | None = None
    """(n, directions, 2, H, W)."""
    bounds: Bounded | None = None


class Network(nn.Module, ABC):
    learns_from: ClassVar[tuple[str, ...]]
    directions: tuple[int, ...]

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor: ...

    @abstractmethod
    def augmented(self, batch: Batch, rng: np.random.Generator) -> Batch:
        """The batch under a random symmetry of the problem."""

    @abstractmethod
    def estimate(self, pores: Tensor) -> Estimate: ...

    def calibrate(self, batch: Batch) -> None:
        """Take the scale of the targets from a first sample."""

    @abstractmethod
    def potentials(self, cells: PeriodicCells) -> Potentials: ...


def pixel_last(features: Tensor) -> Tensor:
    """The memory layout in which convolutions are fastest."""
    return features.contiguous(memory_format=torch.channels_last)


class SupervisedNetwork(Network):
    """Learns one flow direction from solved examples. It sees every image with the flow running along axis 1."""

    offset: Tensor
    scale: Tensor

    def __init__(self, direction: int, outputs: tuple[int, ...]) -> None:
        super().__init__()
        self.directions = (direction,)
        self.register_buffer("offset", torch.zeros(outputs))
        self.register_buffer("scale", torch.ones(()))

    @abstractmethod
    def target(self, batch: Batch) -> Tensor:
        """In the network's own orientation."""

    def upright(self, pores: Tensor) -> Tensor:
        return pores if self.directions == (1,) else pores.mT

    def output(self, upright_pores: Tensor) -> Tensor:
        return self(pixel_last(upright_pores[:, None].float())).float() * self.scale + self.offset

    def calibrate(self, batch: Batch) -> None:
        target = self.target(batch)
        self.offset.copy_(
            target.mean(0, keepdim=True).sum_to_size(self.offset.shape) * self.offset.numel() / target[0].numel()
        )
        self.scale.copy_((target - self.offset).square().mean().sqrt().clamp(min=1e-12))

    def loss(self, batch: Batch) -> Tensor:
        return ((self.output(self.upright(batch["geometry"])) - self.target(batch)) / self.scale).square().mean()

    def augmented(self, batch: Batch, rng: np.random.Generator) -> Batch:
        """Mirror images, which every boundary condition allows."""
        batch = dict(batch)
        for axis in np.flatnonzero(rng.random(2) < 0.5).tolist():
            batch["geometry"] = batch["geometry"].flip(axis - 2)
            if "flux" in batch:
                signs = torch.tensor([[1.0, -1.0], [-1.0, 1.0]], device=batch["flux"].device)
                batch["flux"] = batch["flux"].flip(axis - 2) * signs[:, :, None, None]
        return batch


class FluxNetwork(SupervisedNetwork):
    """The paper's models: from the image straight to both flux components."""

    learns_from = ("geometry", "flux")

    def __init__(self, direction: int) -> None:
        super().__init__(direction, (2, 1, 1))

    def target(self, batch: Batch) -> Tensor:
        flux = batch["flux"][:, self.directions[0]]
        return flux if self.directions == (1,) else flux.mT.flip(1)

    def _flux(self, pores: Tensor, direction: int) -> Tensor:
        return self.output(pores) if direction == 1 else self.output(pores.mT).mT.flip(1)

    def estimate(self, pores: Tensor) -> Estimate:
        flux = self._flux(pores, self.directions[0])[:, None].cpu().numpy()
        return Estimate(flux[:, :, self.directions[0]].mean(axis=(2, 3)), flux)

    def potentials(self, cells: PeriodicCells) -> Potentials:
        flux = torch.stack([self._flux(cells.pores, direction) for direction in (0, 1)], dim=1)
        return cells.nearest_potentials(cells.open * on_faces(flux.to(cells.pores).nan_to_num(0, 0, 0)))
