"""A specimen as voxels."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from scalebridge.geometry.errors import GeometryError
from scalebridge.lengths import METRES, in_metres

MOST_EXTRA_VOXELS = 2**21
"""Of a specimen that is larger than a study's own, and solved only to measure an error."""
_LARGEST_ASPECT = 1e3


@dataclass(frozen=True, eq=False)
class VoxelImage:
    labels: np.ndarray
    """2-D or 3-D, uint8: each voxel's phase, counted from 0."""
    spacing: tuple[float, ...] | None = None
    """The voxel's edges in array-axis order; cubic if None."""
    mask: np.ndarray | None = None
    """True in the specimen, if that does not fill the array."""
    unit: str | None = None
    """Of `spacing`, from METRES. Without one, only the edges' ratios are known."""

    def __post_init__(self) -> None:
        if self.labels.ndim not in (2, 3) or not self.labels.size:
            raise GeometryError(f"an image must have 2 or 3 axes, none empty, and this one has shape {self.shape}")
        edges = self.edges
        if len(edges) != self.labels.ndim or not all(0 < edge < np.inf for edge in edges):
            raise GeometryError(f"the voxel size needs {self.labels.ndim} positive numbers, one for each array axis")
        if max(edges) > _LARGEST_ASPECT * min(edges):
            raise GeometryError(f"a voxel's edges may differ by a factor of {_LARGEST_ASPECT:.0f} at most")
        if self.mask is not None and (self.mask.shape != self.shape or not self.mask.any()):
            raise GeometryError("a mask must have the image's shape, and leave some of it")

    @classmethod
    def binary(cls, selected: np.ndarray) -> Self:
        """Phase 1 where `selected`, and 0 elsewhere."""
        return cls(np.asarray(selected, dtype=bool).view(np.uint8))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.labels.shape

    @property
    def edges(self) -> tuple[float, ...]:
        return self.spacing or (1.0,) * self.labels.ndim

    @property
    def metres(self) -> tuple[float, ...]:
        """The edges; as they are, if they have no unit."""
        return tuple(in_metres(edge, self.unit or "m") for edge in self.edges)

    @property
    def count(self) -> int:
        """Of the specimen's voxels."""
        return self.labels.size if self.mask is None else int(np.count_nonzero(self.mask))

    def share(self, label: int) -> float:
        """Of the specimen's volume."""
        own = self.labels == label
        return int(np.count_nonzero(own if self.mask is None else own & self.mask)) / self.count

    def shares(self) -> np.ndarray:
        """Of each label up to the highest; at least two."""
        return np.array([self.share(label) for label in range(max(int(self.labels.max()) + 1, 2))])

    def part(self, region: tuple[slice, ...]) -> Self:
        return replace(self, labels=self.labels[region], mask=None if self.mask is None else self.mask[region])

    def transposed(self, order: tuple[int, ...]) -> Self:
        mask = None if self.mask is None else self.mask.transpose(order)
        edges = tuple(self.edges[axis] for axis in order)
        return replace(self, labels=self.labels.transpose(order), spacing=edges, mask=mask)

    def cropped(self) -> Self:
        """To the box that holds the specimen."""
        if self.mask is None:
            return self
        reached = [
            np.flatnonzero(self.mask.any(axis=tuple(set(range(self.mask.ndim)) - {axis})))
            for axis in range(self.mask.ndim)
        ]
        part = self.part(tuple(slice(each[0], each[-1] + 1) for each in reached))
        return replace(part, mask=None) if part.count == part.labels.size else part

    def prismatic_axes(self) -> list[int]:
        """Those along which the specimen has one cross-section from end to end."""
        mask, axes = self.mask, range(self.labels.ndim)
        return [axis for axis in axes if mask is None or np.array_equal(mask.any(axis), mask.all(axis))]

    def prism(self) -> Self:
        """The largest part that has one cross-section along some axis; itself, if that would be under half of it."""
        if self.mask is None or self.prismatic_axes():
            return self
        common = max(
            (np.broadcast_to(self.mask.all(axis, keepdims=True), self.shape) for axis in range(self.mask.ndim)),
            key=np.count_nonzero,
        )
        return replace(self, mask=common.copy()).cropped() if 2 * np.count_nonzero(common) >= self.count else self

    def digest(self, properties: Sequence[float]) -> str:
        """Equal for equal specimens, from whichever file, however the phases with these properties are numbered."""
        ranks = np.unique(properties, return_inverse=True)[1].astype(np.uint8)
        scale = METRES[self.unit] if self.unit else 1 / self.edges[-1]
        found = hashlib.sha256(repr((self.shape, [f"{edge * scale:.9g}" for edge in self.edges])).encode())
        for number, plane in enumerate(self.labels):
            found.update(np.where(self.mask is None or self.mask[number], ranks[plane], np.uint8(255)).tobytes())
        return found.hexdigest()[:16]

    def voxels(self) -> Self:
        return self


class Voxelisable(Protocol):
    """Any specimen that a physics on voxels can take."""

    def voxels(self) -> VoxelImage: ...
