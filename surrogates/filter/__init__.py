"""The Gauss–Markov–Kalman filter on expansions, and its extensions to nonlinear models."""
