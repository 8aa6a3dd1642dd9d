"""Distributions that are hard to fit, as functions of a generator and a count, and as a user's simulators."""

import numpy as np

import scalebridge


def two_peaks(rng, count):
    return np.where(rng.random(count) < 0.5, 20, 35) + rng.standard_normal(count)


def three_clusters(rng, count):
    return rng.choice([2, 7, 50], count, p=[0.1, 0.8, 0.1]) * rng.lognormal(0, 0.1, count)


def heavy_tails(rng, count):
    return 30 * np.exp(0.08 * rng.standard_t(3, count))


def defective(rng, count):
    return np.where(rng.random(count) < 0.04, 15, 35) + 1.5 * rng.standard_normal(count)


def hard_edge(rng, count):
    return 25 + rng.exponential(4, count)


def flat(rng, count):
    return rng.uniform(20, 40, count)


def log_normal(rng, count):
    return rng.lognormal(3.4, 0.15, count)


def blocked(rng, count):
    return (rng.random(count) > 0.3) * rng.lognormal(3, 0.5, count)


def blocked_and_wide(rng, count):
    return (rng.random(count) > 0.1) * rng.lognormal(0, 4, count)


def negative(rng, count):
    return rng.normal(-0.3, 0.05, count)


def nearly_incompressible(rng, count):
    return 0.5 * rng.beta(30, 1.5, count)


def saturating(rng, count):
    return rng.normal(0.8, 0.2, count).clip(0, 1)


def around_zero(rng, count):
    return rng.standard_t(3, count)


def banana(rng, count):
    x, y = rng.standard_normal((2, count))
    return 20 + np.column_stack([x, 0.6 * x**2 + 0.5 * y])


def ring(rng, count):
    angle, radius = rng.uniform(0, 2 * np.pi, count), rng.normal(5, 0.3, count)
    return 20 + np.column_stack([np.cos(angle), np.sin(angle)]) * radius[:, None]


def parity(rng, count):
    """Any two of the three are independent."""
    x, y = rng.standard_normal((2, count))
    return 20 + np.column_stack([x, y, np.sign(x * y) * np.abs(rng.standard_normal(count))])


def log_normal_21(rng, count):
    return 30 * np.exp(0.1 * (0.6 * rng.standard_normal((count, 1)) + 0.8 * rng.standard_normal((count, 21))))


def two_peaks_21(rng, count):
    return np.where(rng.random((count, 1)) < 0.4, 20, 35) + rng.standard_normal((count, 21))


def shared_extremes_21(rng, count):
    return 30 * np.exp(0.05 * rng.standard_normal((count, 21)) / np.sqrt(rng.chisquare(3, (count, 1)) / 3))


def everything_21(rng, count):
    kinds = [two_peaks, heavy_tails, defective, hard_edge, flat, blocked, three_clusters]
    return np.column_stack([kind(rng, count) for kind in kinds * 3]) * rng.lognormal(0, 0.02, (count, 1))


def fine(shape, replaced=None):
    def simulate(realisation, rng):
        values = np.ravel(globals()[shape](rng, 1))
        return np.full_like(values, (replaced or {}).get(str(realisation), values))

    return simulate


def identity():
    return lambda parameters: list(parameters.values())


def upscaled(shape, folder, prior=None, replaced=None, **settings):
    """The case, and its realisations, for this shape on the fine scale and the identity on the coarse."""
    names = [f"q{number}" for number in range(shape(np.random.default_rng(0), 1).size)]
    study = {
        "fine": {"factory": "shapes:fine", "options": {"shape": shape.__name__, "replaced": replaced}},
        "coarse": "shapes:identity",
        "measurements": names,
        "prior": dict.fromkeys(names, prior or {"mean": 25, "std": 15}),
        "realisations": 800,
        "chunk": 800,
        "workers": 0,
    }
    case = scalebridge.upscale(study | settings, folder, progress=False).cases[0]
    return case, scalebridge.open_ensemble(folder).value.to_numpy()
