"""A rod of random segments as the fine scale, and a uniform rod as the coarse scale."""

import numpy as np

STRAINS = {"small": 0.001, "medium": 0.002, "large": 0.004}


def fine(segments):
    def simulate(realisation, rng):
        modulus = 1 / np.mean(1 / rng.lognormal(np.log(30_000), 0.3, segments))
        strength = rng.normal(60, 6, segments).min()
        return {name: strength * np.tanh(modulus * strain / strength) for name, strain in STRAINS.items()}

    return simulate


def coarse():
    def predict(parameters):
        modulus, strength = parameters["E"], parameters["strength"]
        return {name: strength * np.tanh(modulus * strain / strength) for name, strain in STRAINS.items()}

    return predict
