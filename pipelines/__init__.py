"""The studies: each joins solvers, the ensemble and the filter along the same road."""
