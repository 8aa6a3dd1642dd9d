"""What compiled kernels are built from: their decorators and cache, explicit vectors, and threads."""
