"""Aggregation multigrid for any network of conductances on a voxel grid."""
