# The paper's Brownian boundary: its 1,000 pairs for training and validation, and 100 more as a test set.
kind: porous
realisations: 1100
size: [64, 64]
boundary: brownian
