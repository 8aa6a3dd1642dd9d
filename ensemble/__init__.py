"""What an experiment is, and the Zarr store that its realisations fill."""
