"""The solid clusters of periodic images, on each of which a stream function must be constant.

A stream function lives on the pixels' corners: entry (i, j) is the upper left corner of pixel (i, j).
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage


@dataclass(frozen=True)
class SolidClusters:
    cluster: torch.Tensor
    """(n, H, W) each corner's cluster, numbered through the batch; 0 where no solid touches it."""
    weight: torch.Tensor
    """(n, 1, H, W) sums to 1 over each cluster, nearly all of it on the rim, where the value matters."""
    linear: torch.Tensor
    """(n, 2, H, W) the stream functions of unit flow along each axis, continued across the cell's sides."""
    admissible: torch.Tensor
    """(n, 2, 2) projector onto the mean fluxes that no endless obstacle blocks."""

    @classmethod
    def of(cls, pores: torch.Tensor) -> SolidClusters:
        """For pores (n, H, W), 1 or 0; the result has their type and device."""
        found = [_clusters(image) for image in pores.detach().cpu().numpy() == 0]
        cluster, linear, rim, admissible = (np.array(part) for part in zip(*found, strict=True))
        counts = cluster.max(axis=(1, 2))
        cluster = np.where(cluster > 0, cluster + (np.cumsum(counts) - counts)[:, None, None], 0)
        weight = np.where(cluster > 0, rim + 1e-6, 0)
        weight /= np.maximum(np.bincount(cluster.ravel(), weight.ravel()), 1e-6)[cluster]
        arrays = (torch.from_numpy(each).to(pores) for each in (weight[:, None], linear, admissible))
        return cls(torch.from_numpy(cluster).to(pores.device, torch.long), *arrays)

    def totals(self, values: torch.Tensor) -> torch.Tensor:
        """At each corner, the sum of values (n, 2, H, W) over its cluster."""
        index = self.cluster.flatten()
        flat = values.transpose(0, 1).flatten(1)
        sums = flat.new_zeros(2, int(index.max()) + 1).scatter_add(1, index.expand(2, -1), flat)
        return sums.gather(1, index.expand(2, -1)).unflatten(1, self.cluster.shape).transpose(0, 1)

    def levelled(self, stream: torch.Tensor) -> torch.Tensor:
        """Change periodic parts (n, 2, H, W) on the obstacles, so that linear plus periodic is constant on each."""
        level = self.totals((stream + self.linear) * self.weight)
        return torch.where(self.cluster[:, None] > 0, level - self.linear, stream)


def _clusters(solid: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    height, width = solid.shape
    # Row 0 and column 0 repeat the last ones, so that each corner has its four pixels around it.
    padded = solid[np.arange(-1, height)][:, np.arange(-1, width)]
    piece, count = ndimage.label(padded, np.ones((3, 3)))
    neighbours: dict[int, list[tuple[int, np.ndarray]]] = {}
    for before, after, step in ((piece[0], piece[-1], (height, 0)), (piece[:, 0], piece[:, -1], (0, width))):
        for copy, original in set(zip(before.tolist(), after.tolist(), strict=True)) - {(0, 0)}:
            neighbours.setdefault(original, []).append((copy, np.array(step)))
            neighbours.setdefault(copy, []).append((original, -np.array(step)))

    # Lay the pieces of each cluster side by side. A piece that would need two places belongs to an endless one.
    cluster, shift = np.arange(count + 1), np.zeros((count + 1, 2))
    windings, placed = [], set()
    for first in neighbours:
        waiting = [] if first in placed else [first]
        placed.add(first)
        while waiting:
            current = waiting.pop()
            for other, step_there in neighbours[current]:
                if other not in placed:
                    cluster[other], shift[other] = first, shift[current] + step_there
                    placed.add(other)
                    waiting.append(other)
                elif (winding := shift[current] + step_there - shift[other]).any():
                    windings.append(winding)

    around = piece[:-1, :-1], piece[:-1, 1:], piece[1:, :-1], piece[1:, 1:]
    corner = np.maximum.reduce(around)
    linear = np.stack([np.arange(width) + shift[corner, 1], -(np.arange(height)[:, None] + shift[corner, 0])])
    return cluster[corner], linear, np.minimum.reduce(around) == 0, _admissible(windings)


def _admissible(windings: list[np.ndarray]) -> np.ndarray:
    """The mean flux must run along every endless obstacle."""
    if not windings:
        return np.eye(2)
    first = windings[0]
    parallel = all(first[0] * other[1] == first[1] * other[0] for other in windings)
    return np.outer(first, first) / (first @ first) * parallel
