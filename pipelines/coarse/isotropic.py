"""A uniform isotropic solid as the coarse scale of a continuum."""

import numpy as np

from scalebridge.configs.solids import ElasticPorousStudy, MixStudy
from scalebridge.ensemble.experiment import Arrays
from scalebridge.pipelines.coarse.base import Evidence
from scalebridge.pipelines.coarse.priors import marginal
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.physics.elasticity import Elasticity
from scalebridge.surrogates.priors import independent
from scalebridge.surrogates.quantities import Bounds, Quantities


class IsotropicSolid:
    """Its K and G are just what the physics measures."""

    def __init__(
        self, study: MixStudy | ElasticPorousStudy, microstructure: Microstructure, physics: Elasticity
    ) -> None:
        self._noise, self._only_case = study.noise, len(microstructure.labels) < 2 and not study.sweep
        marginals = [
            marginal(name, prior, Bounds(*physics.outputs[name].bounds), (low, high))
            for (name, prior), low, high in zip(study.prior, *physics.expected_moduli(), strict=True)
        ]
        self._moduli = Quantities(("K", "G"), ("MPa",) * 2, tuple(each.bounds for each in marginals))
        self._prior = independent(marginals)

    def evidence(self, case: int, outputs: Arrays, numbers: np.ndarray) -> Evidence:
        moduli = np.column_stack([outputs["K"], outputs["G"]])
        is_loose = self._only_case and not moduli.any()
        return Evidence(
            parameters=self._moduli,
            prior=self._prior,
            measured=self._moduli,
            model=lambda unconstrained: unconstrained,
            samples=self._moduli.unconstrained(moduli),
            noise_std=np.full(2, self._noise),
            numbers=numbers,
            as_measured=moduli,
            exact=moduli,
            is_empty=f"The solid connects in none of the {len(numbers)} realisations." * is_loose,
            engineering="drawn",
        )
