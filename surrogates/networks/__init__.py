"""Neural surrogates of 2-D Darcy flow. Nothing here imports Ray."""
