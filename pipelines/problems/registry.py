"""Which problem belongs to which kind of study."""

from collections.abc import Callable
from pkgutil import resolve_name

from scalebridge.configs.base import Study, StudyError
from scalebridge.pipelines.problems.base import Problem

# Named, not imported: a study loads only its own solvers.
_PROBLEMS = {
    "concrete": "concrete:ConcreteProblem",
    "anisotropic": "anisotropic:AnisotropicProblem",
    "plastic": "plastic:PlasticProblem",
    "custom": "custom:CustomProblem",
    "porous": "porous:PorousProblem",
}


def make_problem(study: Study) -> Problem:
    if study.kind not in _PROBLEMS:
        raise StudyError(f"a {study.kind} study has its own command: scalebridge {study.kind}")
    factory: Callable[[Study], Problem] = resolve_name(f"scalebridge.pipelines.problems.{_PROBLEMS[study.kind]}")
    return factory(study)
