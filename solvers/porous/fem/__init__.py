"""Finite elements for Darcy flow: a check that shares nothing with the voxel solver, and the macro scale of FE²."""
