"""A uniform tensor as the coarse scale. Under unit gradients or strains, it is just what a physics measures."""

from dataclasses import replace

import numpy as np

from scalebridge.configs.base import FittedStudy, Prior, StudyError
from scalebridge.configs.concrete import AnisotropicStudy
from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.experiment import Output
from scalebridge.pipelines.coarse.base import Evidence
from scalebridge.pipelines.coarse.bricks import UnseenLoads
from scalebridge.pipelines.coarse.priors import marginal, moduli_prior
from scalebridge.pipelines.findings import Remarks
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.physics.base import Arrays, Physics
from scalebridge.pipelines.physics.truss import TrussStiffness
from scalebridge.solvers.materials.elasticity import ENTRIES, VOIGT_TO_MANDEL, energy_per_stiffness, isotropic_stiffness
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.population import share_interval
from scalebridge.surrogates.quantities import POSITIVE, Bounds, Quantities
from scalebridge.surrogates.tensors import symmetric_entries, to_entries, to_matrices, with_exact_zeros


class UniformTensor:
    """Over the physics' first output: a symmetric matrix (d, d) or its diagonal (d,), with its `expected` range."""

    def __init__(self, study: FittedStudy, microstructure: Microstructure, physics: Physics) -> None:
        self._noise, self._only_case = study.noise, len(microstructure.labels) < 2
        self._name, self._output = next(iter(physics.outputs.items()))
        priors: dict[str, Prior] = dict(getattr(study, "prior", {}))
        if others := priors.keys() - {self._name}:
            raise StudyError(f"prior.{min(others)} is not used: the parameter is {self._name}")
        given = priors.get(self._name, Prior())
        diagonal = marginal(self._name, given, Bounds(*self._output.bounds), self._output.expected)
        rows, columns = _entries(self._output)
        names = [f"{self._name}{row}{column}" for row, column in zip(rows, columns, strict=True)]
        unit = "" if self._output.units == "1" else self._output.units
        self._parameters = Quantities.alike(names, unit, diagonal.bounds, matrix=len(self._output.shape) == 2)
        self._prior = diagonal.of_tensor(rows == columns)

    def evidence(self, case: int, outputs: Arrays, numbers: np.ndarray) -> Evidence:
        if self._only_case and not outputs[self._name].any():
            raise RefusedError(
                f"there is nothing to fit. All {len(numbers)} realisations are blocked in every direction."
            )
        entries, blocked = with_exact_zeros(outputs[self._name], self._output.resolution)
        names = tuple(name.replace(self._name, "dissipation ", 1) for name in self._parameters.names)
        evidence = _uniform(self._parameters, self._prior, names, entries, self._noise, numbers)
        return replace(evidence, prior_key=self._name, remarks=_on_blocked(self._name, blocked))


class UniformStiffness:
    """The same for a truss's stiffness matrix, with the engineers' names and a prior about an isotropic solid."""

    def __init__(self, study: AnisotropicStudy, microstructure: Microstructure, physics: TrussStiffness) -> None:
        self._study, self._unseen = study, UnseenLoads(study, microstructure, physics)
        self._pairs = list(zip(*symmetric_entries(6), strict=True))
        self._parameters = Quantities.alike([f"C{i + 1}{j + 1}" for i, j in self._pairs], "MPa", matrix=True)
        moduli, prior = moduli_prior(dict(study.prior), *physics.expected_moduli())
        if set(moduli.bounds) != {POSITIVE}:
            raise StudyError("K and G only centre the prior of a stiffness matrix: remove their `lower` and `upper`")
        centre = to_entries(isotropic_stiffness(moduli.physical(prior.mean[None])) / VOIGT_TO_MANDEL)
        self._prior = Expansion.gaussian(
            "prior", self._parameters.unconstrained(centre)[0], prior.std.max() * np.eye(21)
        )

    def evidence(self, case: int, outputs: Arrays, numbers: np.ndarray) -> Evidence:
        study, entries = self._study, to_entries(outputs["stiffness"])
        names = tuple(f"W {ENTRIES[i]} {ENTRIES[j]}" for i, j in self._pairs)
        evidence = _uniform(self._parameters, self._prior, names, entries, study.noise, numbers)
        unseen = self._unseen.of(case, lambda each: to_matrices(self._parameters.physical(each)) * VOIGT_TO_MANDEL)
        return replace(_scaled(evidence, energy_per_stiffness(study.strain, study.edge**3), "N·mm"), unseen=unseen)


def _entries(output: Output) -> tuple[np.ndarray, np.ndarray]:
    size = output.shape[0]
    return symmetric_entries(size) if len(output.shape) == 2 else (np.arange(size), np.arange(size))


def _uniform(
    parameters: Quantities,
    prior: Expansion,
    measured: tuple[str, ...],
    entries: np.ndarray,
    noise: float,
    numbers: np.ndarray,
) -> Evidence:
    return Evidence(
        parameters=parameters,
        prior=prior,
        measured=replace(parameters, names=measured),
        model=lambda unconstrained: unconstrained,
        samples=parameters.unconstrained(entries),
        noise_std=np.full(len(measured), noise),
        numbers=numbers,
        as_measured=entries,
        exact=entries,
    )


def _scaled(evidence: Evidence, factor: float, unit: str) -> Evidence:
    """With measurements that are the positive definite tensor times a factor."""
    measured = replace(evidence.measured, units=(unit,) * len(evidence.measured.names))
    shift = measured.unconstrained(to_entries(factor * np.eye(measured.on_diagonal)[None]))
    assert evidence.exact is not None
    return replace(
        evidence,
        measured=measured,
        model=lambda each: each + shift,
        samples=evidence.samples + shift,
        as_measured=factor * evidence.exact,
    )


def _on_blocked(name: str, blocked: np.ndarray) -> Remarks:
    count, (low, high) = int(blocked.sum()), share_interval(blocked)
    note = (
        f"{blocked.mean():.1%} of the cells are blocked in some direction (90 % interval {low:.1%} to {high:.1%}). "
        f"They are part of the posterior, with {name} = 0 there."
    )
    return Remarks(
        {"blocked": count, "blocked_probability": float(blocked.mean()), "blocked_interval": [low, high]},
        (note,) * bool(count),
    )
