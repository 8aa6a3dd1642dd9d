"""What every microstructure offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from scalebridge.geometry.image import VoxelImage
from scalebridge.pipelines.findings import Remarks


class Microstructure(ABC):
    """Made from a study, on the driver and again on each worker."""

    case_dimension: str | None = None
    """What varies from one ensemble to the next, if anything; `labels` has its value for each."""
    labels: Sequence[int] = ()
    largest: tuple[int, ...] = ()
    """The shape of its largest specimen as voxels."""
    voxel: tuple[float, ...] | None = None
    """Their voxels' edges; cubic if None."""
    worker_bytes = 0

    @abstractmethod
    def draw(self, case: int, realisation: int) -> Any:
        """The specimen, which depends on the study's seed and these two numbers alone."""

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
