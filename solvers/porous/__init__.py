"""Darcy flow through images and through arrangements of discs."""
