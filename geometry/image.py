"""A specimen as voxels."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from scalebridge.geometry.errors import GeometryError

_LARGEST_ASPECT = 1e3


@dataclass(frozen=True, eq=False)
class VoxelImage:
    labels: np.ndarray
    """2-D or 3-D, uint8: each voxel's phase, counted from 0."""
    spacing: tuple[float, ...] | None = None
    """The voxel's edges in array-axis order; cubic if None."""
    mask: np.ndarray | None = None
    """True in the specimen, if that does not fill the array."""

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

    def voxels(self) -> Self:
        return self


class Voxelisable(Protocol):
    """Any specimen that a physics on voxels can take."""

    def voxels(self) -> VoxelImage: ...
