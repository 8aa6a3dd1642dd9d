"""Voxel images, shapes, packings, windows and connectivity. Nothing here knows any physics."""
