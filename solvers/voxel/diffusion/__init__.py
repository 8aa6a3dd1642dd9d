"""Steady diffusion, conduction or Darcy flow."""
