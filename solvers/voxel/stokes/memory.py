"""The peak memory of a Stokes solve. Its pressure has diffusion's multigrid, on a finer graph."""

from math import prod

from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.padding import Padding
from scalebridge.solvers.linear.multigrid.cycle import LARGEST_CONTRAST_IN_SINGLE
from scalebridge.solvers.voxel.diffusion.memory import Footprint
from scalebridge.solvers.voxel.stokes.faces import axis_order

# Bytes, fitted from above to the peaks of real, thin and uneven images.
_CELL, _COMPONENT, _EARLIER_ENTRY, _FIELD_ENTRY, _END_FACE = 38, 20, 4, 9, 80
_DOUBLE, _MORE_LEVELS = 30, 12
# Pieces end at throats, so they are more than those of diffusion, which are the ones counted.
_MORE_PIECES = 4.5


class StokesFootprint(Footprint):
    is_compact = False

    @property
    def least(self) -> int:
        shape, entries, periodic = self.shape, len(self.shape) + 1, self.boundary == "periodic"
        aspect = max(self.edges) / min(self.edges)
        cell = _CELL + (_COMPONENT + _MORE_LEVELS * (aspect > 1.4 or min(shape) < 8)) * len(shape)
        cell += _EARLIER_ENTRY * entries * (len(shape) - 1) * periodic
        cell += _DOUBLE * (aspect**2 > LARGEST_CONTRAST_IN_SINGLE)
        orders = [axis_order(shape, first) for first in ([None] if periodic else range(len(shape)))]
        paddings = [Padding(tuple(shape[axis] for axis in order), whole_vectors=True) for order in orders]
        ends = sum(prod(shape) // length for length in shape)
        cells = max(each.size + each.strides[0] for each in paddings)
        return cells * cell + _END_FACE * ends + prod(shape) * self.fields * entries * _FIELD_ENTRY

    def _graph_bytes(self, image: VoxelImage, region: tuple[slice, ...]) -> int:
        return int(_MORE_PIECES * super()._graph_bytes(image, region))
