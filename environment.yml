# PETSc has no wheels, so it and MPI come from conda-forge; pip adds the rest.
name: scalebridge
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - numpy=2.5
  - petsc=3.25.*=real_*
  - petsc4py=3.25
  - mpi4py
  - mpich
