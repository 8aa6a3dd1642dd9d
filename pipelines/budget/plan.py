"""Which variants of a study are solved, and which differences between them measure each source of error."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod, sqrt
from typing import Literal, NamedTuple

from scalebridge.configs.base import Study
from scalebridge.geometry.image import MOST_EXTRA_VOXELS
from scalebridge.pipelines.budget.variations import Changes, Variations, variations_of
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.surrogates.budget import Remedy, to_the_limit

Specimens = Literal["own", "small", "part", "large", "uniform", "typical", "lower", "upper"]
"""`small` and `large` are a microstructure's `two_sizes`, and `part` is just one of the small.

`lower` and `upper` end the interval of a scan's limit."""

_TIGHTER, _MESHES_KEPT = 100, 1.5
# The coarser mesh overstates what resolving the spheres costs. With this share of it, meshes of 470,000 bars agree.
_SHARE_OF_THE_COARSER = 0.7
_DEVIATIONS_IN_AN_INTERVAL = 2 * 1.645


class Trial(NamedTuple):
    study: Study
    specimens: Specimens = "own"
    reseeded: bool = False
    """Each repeat has a mesh of its own."""


class Difference(NamedTuple):
    """It counts as weight × (first − second) / first."""

    first: Trial
    second: Trial
    weight: float | Sequence[float] = 1.0
    """One for all cases, or one for each."""


@dataclass(frozen=True)
class Measure:
    remedy: Remedy
    biases: Sequence[Difference]
    """Their sum is by how much the study is too high."""
    scatters: Sequence[Difference] = ()
    """The root mean square of each is a standard deviation."""
    least: float = 0.0
    """A relative error that no difference can show."""


@dataclass(frozen=True)
class Plan:
    measures: dict[str, Measure] = field(default_factory=dict)
    growth: float = 1.0
    """The memory of the largest solve, over that of the study's own."""

    @cached_property
    def trials(self) -> list[Trial]:
        pairs = [each[:2] for measure in self.measures.values() for each in (*measure.biases, *measure.scatters)]
        every = [trial for pair in pairs for trial in pair]
        return [trial for place, trial in enumerate(every) if trial not in every[:place]]


def plan_of(study: Study, microstructure: Microstructure) -> Plan:
    """At the means of any uncertain inputs."""
    study = _with(study, {"uncertain": {}} | ({"fields": False} if hasattr(study, "fields") else {}))
    variations = variations_of(study)
    plain = _with(study, (variations and variations.plain) or {})
    measures = {"solver": _solver(study, plain)} if hasattr(study, "tolerance") else {}
    if variations:
        measures |= {"resolution": _resolution(plain, variations), "size": _size(plain, variations, microstructure)}
    if variations and variations.is_mesh:
        return Plan(measures, 8 if variations.can_refine else _MESHES_KEPT)
    shape = microstructure.largest
    return Plan(measures, min(2 ** len(shape), max(MOST_EXTRA_VOXELS / prod(shape), 1)))


def _with(study: Study, changes: Changes) -> Study:
    return study.model_copy(update=changes)


def _solver(study: Study, plain: Study) -> Measure:
    (tightest,) = (each.ge for each in type(study).model_fields["tolerance"].metadata if hasattr(each, "ge"))
    tolerance = max(dict(study)["tolerance"] / _TIGHTER, tightest)
    key = "surrogate.tolerance" if getattr(study, "surrogate", None) else "tolerance"
    tighter = Difference(Trial(study), Trial(_with(plain, {"tolerance": tolerance})))
    return Measure(Remedy(key, f"lower `{key}`"), [tighter], least=tolerance)


def _other_resolution(study: Study, variations: Variations) -> Study:
    return _with(study, variations.scaled(2 if variations.can_refine else 0.5)) if variations.scaled else study


def _resolution(study: Study, variations: Variations) -> Measure:
    if not variations.scaled:
        typical, lower, upper = Trial(study, "typical"), Trial(study, "lower"), Trial(study, "upper")
        ends = [Difference(typical, lower, 0.5), Difference(typical, upper, 0.5)]
        return Measure(variations.resolution, ends, [Difference(upper, lower, 1 / _DEVIATIONS_IN_AN_INTERVAL)])
    own, other = (Trial(each, reseeded=variations.is_mesh) for each in (study, _other_resolution(study, variations)))
    weight = to_the_limit(variations.resolution_order, not variations.can_refine)
    seeds = [Difference(Trial(study), own, sqrt(0.5))] * variations.is_mesh
    return Measure(variations.resolution, [Difference(own, other, weight if variations.can_refine else -weight)], seeds)


def _size(study: Study, variations: Variations, microstructure: Microstructure) -> Measure:
    """Both sizes have the same resolution of their structure, which is the coarser of the two that are solved."""
    cases = range(max(len(microstructure.labels), 1))
    weights = [to_the_limit(variations.size_order, not microstructure.can_double(case)) for case in cases]
    other = _other_resolution(study, variations)
    coarse, fine = (study, other) if variations.can_refine else (other, study)
    if not variations.is_mesh:
        small, large = Trial(coarse, "small"), Trial(coarse, "large")
        return Measure(variations.size, [Difference(small, large, weights)], _between_scans(small, microstructure))
    small, large = Trial(coarse, "small", coarse is other), Trial(fine, "large", fine is other)
    # Two meshes differ even in a uniform material, which is an error of resolution and not of size.
    terms = [
        (small, large, _SHARE_OF_THE_COARSER),
        (small._replace(specimens="uniform"), large._replace(specimens="uniform"), -_SHARE_OF_THE_COARSER),
        (large._replace(specimens="small"), large, 1 - _SHARE_OF_THE_COARSER),
    ]
    biases = [Difference(first, second, [share * each for each in weights]) for first, second, share in terms]
    return Measure(variations.size, biases, _between_scans(small, microstructure))


def _between_scans(small: Trial, microstructure: Microstructure) -> list[Difference]:
    factors = [microstructure.scatter_of_source(case).of_parts for case in range(len(microstructure.labels))]
    return [Difference(small, small._replace(specimens="part"), factors)] * any(factors)
