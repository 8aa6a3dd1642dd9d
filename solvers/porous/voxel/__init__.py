"""The finite-volume solver on pixels and voxels."""
