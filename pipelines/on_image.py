"""What the commands on one image share: the road of a study, with one specimen and no store."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import ClassVar

from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.folder import Folder
from scalebridge.geometry.image import VoxelImage
from scalebridge.names import Resolution, require_choice
from scalebridge.pipelines.ownership import Destination
from scalebridge.pipelines.scans import read_image
from scalebridge.readers.scans import ImageOptions, ImageSource, ScanReading
from scalebridge.readers.segmentation import PhaseChoice


@dataclass(frozen=True, kw_only=True)
class OnImage[Result](ABC):
    """One physics, and how to read an image for it. Checked when it is made, before anything is read or written."""

    choice: PhaseChoice
    options: ImageOptions
    fields: bool
    resolution: Resolution

    needs_unit: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_choice("resolution", self.resolution, Resolution)

    def through(self, source: ImageSource) -> Result:
        return self.solved(*self.read(source))

    def published(self, source: ImageSource, folder: Folder, publish: Callable[[Result, Draft], None]) -> Result:
        image, reading = self.read(source, publishing=True)
        return self.destination(folder, image, reading).produce(lambda: self.solved(image, reading), publish)

    def read(self, source: ImageSource, publishing: bool = False) -> tuple[VoxelImage, ScanReading]:
        """The part that can be solved. It is refused if that would not fit in memory."""

        def needed(shape: tuple[int, ...], voxel: tuple[float, ...]) -> int:
            return max(self._least_bytes(shape, voxel), publishing * prod(shape) * self._published_bytes(shape))

        return self._solvable(*read_image(source, self.choice, self.options, needed, self.needs_unit), publishing)

    @abstractmethod
    def solved(self, image: VoxelImage, reading: ScanReading) -> Result: ...

    @abstractmethod
    def peak_bytes(self, image: VoxelImage) -> int:
        """Of its solve."""

    @abstractmethod
    def destination(self, folder: Folder, image: VoxelImage, reading: ScanReading) -> Destination: ...

    @abstractmethod
    def _solvable(
        self, image: VoxelImage, reading: ScanReading, publishing: bool
    ) -> tuple[VoxelImage, ScanReading]: ...

    @abstractmethod
    def _least_bytes(self, shape: tuple[int, ...], voxel: tuple[float, ...]) -> int:
        """Of the solve, whatever the image holds."""

    @abstractmethod
    def _published_bytes(self, shape: tuple[int, ...]) -> int:
        """For each voxel: the fields, and their files while those are drafted."""
