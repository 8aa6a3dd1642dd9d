# A real concrete: graded aggregate and air in a mortar, up-scaled to a distribution of K, G, E and nu. Units: mm, MPa.
kind: mix
realisations: 300
seed: 0
material:
  matrix: {E: 25000, nu: 0.2}  # the mortar, with all sand below the smallest grain
  inclusion: {E: 60000, nu: 0.25}
fraction: 0.4  # of aggregate, by volume
grading: {smallest: 4, largest: 16, exponent: 0.5}  # a Fuller curve between these diameters
voids: {fraction: 0, diameter: 4}  # 0.02 is 2 % of air
edge: 48
size: 48  # voxels along the edge
