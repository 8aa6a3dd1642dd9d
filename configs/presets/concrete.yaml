# The paper's truss: stiff spheres in a soft matrix, up-scaled to a distribution of K and G. Units: mm, N, MPa.
kind: concrete
realisations: 1000
seed: 0
inclusions: [5, 10, 25, 50]  # one ensemble for each count
fraction: 0.25
edge: 100
lattice: {bars: 58749}
bar_modulus: {matrix: 10000, inclusion: 70000}  # of the bars; for real materials see the preset concrete-mix
strain: 0.003
loads:  # diagonals of the strain tensor, as multiples of `strain`
  hydrostatic: [-1, -1, -1]
  shear: [0.5, -1, 0.5]
solver: auto  # or petsc, scipy
# Without a prior, one is made from the phases' analytical bounds.
# prior:
#   K: {mean: 5000, std: 2500}
#   G: {mean: 2500, std: 1250}
