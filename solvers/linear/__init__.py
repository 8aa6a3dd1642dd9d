"""One interface to linear solvers, with our kernels, SciPy and PETSc behind it."""
