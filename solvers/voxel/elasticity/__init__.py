"""Linear elasticity on voxels, each a fully integrated trilinear element."""
