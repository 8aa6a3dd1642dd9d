"""What every microstructure offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from scalebridge.geometry.errors import GeometryError
from scalebridge.geometry.image import VoxelImage
from scalebridge.pipelines.findings import Remarks


class TwoSizes(NamedTuple):
    small: Sequence[Any]
    large: Any
    """With twice their edge, and as like them as can be."""


class SourceScatter(NamedTuple):
    """Where all specimens are cut from one sample, the scatter between such samples is one of these multiples."""

    of_specimens: float = 0.0
    """Of the scatter between the specimens."""
    of_parts: float = 0.0
    """Of that between the small ones of `two_sizes`, where the specimens overlap too much to tell."""


class Microstructure(ABC):
    """Made from a study, on the driver and again on each worker."""

    case_dimension: str | None = None
    """What varies from one ensemble to the next, if anything; `labels` has its value for each."""
    labels: Sequence[int] = ()
    largest: tuple[int, ...] = ()
    """The shape of its largest specimen as voxels."""
    voxel: tuple[float, ...] | None = None
    """Their voxels' edges; cubic if None."""
    is_isotropic = False
    """Whether all axes are alike on average."""
    worker_bytes = 0

    @abstractmethod
    def draw(self, case: int, realisation: int) -> Any:
        """The specimen, which depends on the study's seed and these two numbers alone."""

    def spread(self, number: int) -> int:
        """Which realisation to take as the `number`th of a few that stand for all."""
        return number

    def can_double(self, case: int) -> bool:
        """Whether its own specimens are the smaller of `two_sizes`."""
        return True

    def two_sizes(self, case: int, number: int) -> TwoSizes:
        raise GeometryError("these specimens have one size only")

    def scatter_of_source(self, case: int) -> SourceScatter:
        return SourceScatter()

    def material(self) -> VoxelImage:
        """The image that its specimens are cut from, or else a typical one of them."""
        image: VoxelImage = self.draw(0, 0).voxels()
        return image

    def phase_shares(self) -> np.ndarray:
        """Of the volume, for each label of its specimens."""
        return self.material().shares()

    def digest(self) -> str | None:
        """Of the users' image that its specimens are cut from, as it was read."""
        return None

    def check(self, realisations: int) -> None:  # noqa: B027
        """Refuse, before any long work, specimens that cannot be made."""

    def remarks(self, case: int) -> Remarks:
        return Remarks()
