# The paper's verification case: one specimen, from a prior that is off by a factor of three.
kind: concrete
realisations: 1
inclusions: [50]
workers: 0  # one solve needs no Ray
noise: 0.001
prior:
  K: {mean: 1577.307, std: 157.73}
  G: {mean: 1211.65, std: 121.16}
