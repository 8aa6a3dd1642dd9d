import numpy as np
import pytest

from scalebridge.solvers.materials.brick import Brick
from scalebridge.solvers.materials.j2 import j2_history
from scalebridge.surrogates.chaos.design import normal_design
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.chaos.from_samples import expand_samples
from scalebridge.surrogates.filter.assimilate import assimilate
from scalebridge.surrogates.filter.problem import InverseProblem
from scalebridge.surrogates.priors import Marginal, independent
from scalebridge.surrogates.quantities import POSITIVE

TRUTH = np.array([4700, 2500, 8, 700.0])
PATH = np.array([-1e-4 * np.eye(3), *np.multiply.outer([1e-4, 0.003, 0.006, 0.009], np.diag([0.5, -1, 0.5]))])


def log_normal(means, stds):
    return independent([Marginal.with_moments(POSITIVE, *each) for each in zip(means, stds, strict=True)])


def energies(logarithms):
    stored, dissipated = j2_history(Brick(100), np.exp(logarithms), PATH, 1)
    return np.log(np.hstack([stored, dissipated[:, 2:] + 1.0]))


@pytest.mark.parametrize("off", [[2, 2, 2, 2], [0.5, 0.5, 0.5, 0.5], [2, 0.5, 2, 0.5]])
@pytest.mark.parametrize("spread", [0.02, 0.12])
def test_known_distributions_are_recovered_from_a_prior_off_by_two(off, spread):
    rng = np.random.default_rng(0)
    truth = np.log(TRUTH) + spread * rng.multivariate_normal(np.zeros(4), 0.6 * np.eye(4) + 0.4, 600)
    prior = log_normal(TRUTH * off, 0.3 * TRUTH * off)
    problem = InverseProblem(prior, energies, expand_samples(energies(truth))[0].expansion, np.full(8, 1e-5))
    posterior, record = assimilate(problem)
    assert record.method != "linear"
    draws, known = np.exp(posterior.evaluate(normal_design(2**14, len(posterior.germs)))), np.exp(truth)
    assert np.abs((draws.mean(axis=0) - known.mean(axis=0)) / known.std(axis=0)).max() < 0.2
    assert draws.std(axis=0) == pytest.approx(known.std(axis=0), rel=0.1)


@pytest.mark.parametrize("noise", [0.02, 0.08])
def test_one_observation_agrees_with_metropolis_sampling(noise):
    rng = np.random.default_rng(1)
    prior = log_normal(TRUTH * [2, 0.5, 2, 0.5], 0.4 * TRUTH * [2, 0.5, 2, 0.5])
    observed = energies(np.log(TRUTH)[None])[0] + noise * rng.standard_normal(8)

    def log_density(q):
        return (
            -(((energies(q) - observed) / noise) ** 2).sum(axis=1) / 2
            - (((q - prior.mean) / prior.std) ** 2).sum(axis=1) / 2
        )

    chains = np.tile(np.log(TRUTH), (300, 1))
    current, kept = log_density(chains), []
    for step in range(900):
        proposal = chains + 0.7 * noise * rng.standard_normal(chains.shape)
        proposed = log_density(proposal)
        accepted = np.log(rng.random(len(chains))) < proposed - current
        chains, current = np.where(accepted[:, None], proposal, chains), np.where(accepted, proposed, current)
        kept += [chains] * (step >= 300)
    sampled = np.concatenate(kept)

    posterior, _ = assimilate(InverseProblem(prior, energies, Expansion.constant(observed), np.full(8, noise)))
    assert np.abs((posterior.mean - sampled.mean(axis=0)) / sampled.std(axis=0)).max() < 0.15
    assert posterior.std == pytest.approx(sampled.std(axis=0), rel=0.06)
    assert posterior.covariance / np.outer(posterior.std, posterior.std) == pytest.approx(
        np.corrcoef(sampled.T), abs=0.06
    )
