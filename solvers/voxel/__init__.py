"""Physics on voxel images."""
