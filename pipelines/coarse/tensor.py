"""A uniform tensor as the coarse scale. Under unit gradients or strains, it is just what a physics measures."""

from dataclasses import replace

import numpy as np

from scalebridge.configs.base import FittedStudy, Prior, StudyError
from scalebridge.configs.concrete import AnisotropicStudy
from scalebridge.ensemble.experiment import Arrays, Output
from scalebridge.pipelines.coarse.base import Evidence
from scalebridge.pipelines.coarse.bricks import UnseenLoads
from scalebridge.pipelines.coarse.priors import marginal, moduli_prior
from scalebridge.pipelines.findings import Remarks
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.physics.base import Physics
from scalebridge.pipelines.physics.truss import TrussStiffness
from scalebridge.solvers.materials.elasticity import ENTRIES, VOIGT_TO_MANDEL, energy_per_stiffness, isotropic_stiffness
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.population import share_interval
from scalebridge.surrogates.quantities import POSITIVE, Bounds, Quantities
from scalebridge.surrogates.tensors import entries_of, to_entries, to_matrices, with_exact_zeros


class UniformTensor:
    """Over the physics' first output: a symmetric matrix (d, d), its diagonal (d,), or one number."""

    def __init__(self, study: FittedStudy, microstructure: Microstructure, physics: Physics) -> None:
        self._noise, self._only_case = study.noise, len(microstructure.labels) < 2 and not study.sweep
        self._name, self._output = self._fitted(physics)
        self._parameters, self._prior = self._parameters_and_prior(dict(getattr(study, "prior", {})))

    def _fitted(self, physics: Physics) -> tuple[str, Output]:
        return next(iter(physics.outputs.items()))

    def _parameters_and_prior(self, priors: dict[str, Prior]) -> tuple[Quantities, Expansion]:
        name, output = self._name, self._output
        if others := priors.keys() - {name}:
            raise StudyError(f"prior.{min(others)} is not used: the parameter is {name}")
        diagonal = marginal(name, priors.get(name, Prior()), Bounds(*output.bounds), output.expected)
        entries = entries_of(output.shape)
        names = [name + "".join(map(str, entry)) for entry in entries]
        parameters = Quantities.alike(
            names, "" if output.units == "1" else output.units, diagonal.bounds, len(output.shape) == 2
        )
        return parameters, diagonal.of_tensor(np.array([len(set(entry)) < 2 for entry in entries]))

    def evidence(self, case: int, outputs: Arrays, numbers: np.ndarray) -> Evidence:
        name, output, parameters = self._name, self._output, self._parameters
        is_blocked = self._only_case and output.resolution and not outputs[name].any()
        entries, blocked = with_exact_zeros(
            outputs[name].reshape(len(numbers), *(output.shape or (1,))), output.resolution
        )
        measured = tuple(each.replace(name, output.measured_as or name, 1) for each in parameters.names)
        return Evidence(
            parameters=parameters,
            prior=self._prior,
            measured=replace(parameters, names=measured),
            model=lambda unconstrained: unconstrained,
            samples=parameters.unconstrained(entries),
            noise_std=np.full(len(measured), self._noise),
            numbers=numbers,
            prior_key=name,
            is_empty=f"All {len(numbers)} realisations are blocked in every direction." if is_blocked else "",
            as_measured=entries,
            exact=entries,
            remarks=_on_blocked(name, blocked) if output.resolution else Remarks(),
        )


class UniformStiffness(UniformTensor):
    """For the truss: with the engineers' names, a prior about an isotropic solid, and its energies as measurements."""

    def __init__(self, study: AnisotropicStudy, microstructure: Microstructure, physics: TrussStiffness) -> None:
        self._expected, self._unseen = physics.expected_moduli(), UnseenLoads(study, microstructure, physics)
        self._energy_per_stiffness = energy_per_stiffness(study.strain, study.edge**3)
        super().__init__(study, microstructure, physics)

    def _fitted(self, physics: Physics) -> tuple[str, Output]:
        return "stiffness", physics.outputs["stiffness"]

    def _parameters_and_prior(self, priors: dict[str, Prior]) -> tuple[Quantities, Expansion]:
        parameters = Quantities.alike([f"C{i + 1}{j + 1}" for i, j in entries_of((6, 6))], "MPa", matrix=True)
        moduli, prior = moduli_prior(priors, *self._expected)
        if set(moduli.bounds) != {POSITIVE}:
            raise StudyError("K and G only centre the prior of a stiffness matrix: remove their `lower` and `upper`")
        centre = to_entries(isotropic_stiffness(moduli.physical(prior.mean[None])) / VOIGT_TO_MANDEL)
        return parameters, Expansion.gaussian(
            "prior", parameters.unconstrained(centre)[0], prior.std.max() * np.eye(21)
        )

    def evidence(self, case: int, outputs: Arrays, numbers: np.ndarray) -> Evidence:
        evidence, factor = super().evidence(case, outputs, numbers), self._energy_per_stiffness
        energies = Quantities.alike(
            [f"W {ENTRIES[i]} {ENTRIES[j]}" for i, j in entries_of((6, 6))], "N·mm", matrix=True
        )
        return replace(
            evidence,
            measured=energies,
            model=lambda each: energies.times(factor, each),
            samples=energies.times(factor, evidence.samples),
            as_measured=factor * to_entries(outputs["stiffness"]),
            unseen=self._unseen.of(case, lambda each: to_matrices(self._parameters.physical(each)) * VOIGT_TO_MANDEL),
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
