"""From the value on an image's voxels to that of the shape that they show, with an interval."""
