# Elasto-plastic bars under a load path, up-scaled to a J2 solid: K, G, yield stress and hardening.
kind: plastic
realisations: 300
inclusions: [25]
lattice: {bars: 20000}
plasticity: {yield_stress: 10, hardening: 1000}  # of the matrix's bars, in MPa
strain: 0.003
path:  # diagonals of the strain tensor at each step, as multiples of `strain`
  - [-0.05, -0.05, -0.05]
  - [0.025, -0.05, 0.025]
  - [0.25, -0.5, 0.25]
  - [0.5, -1, 0.5]
  - [0.75, -1.5, 0.75]
  - [1, -2, 1]
  - [1.25, -2.5, 1.25]
  - [1.5, -3, 1.5]
  - [1.3, -2.6, 1.3]
held_out: [3, 5, 7, 9]  # steps that only test the fit
model_error: 0.1  # how far the brick may miss the energies of plastic steps
