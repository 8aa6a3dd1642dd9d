"""Which problem belongs to which kind of study."""

from collections.abc import Callable
from pkgutil import resolve_name

from scalebridge.configs.base import Study
from scalebridge.pipelines.problems.base import Problem

# Named, not imported: a study loads only its own solvers.
_PROBLEMS = {
    "concrete": "concrete:ConcreteProblem",
}


def make_problem(study: Study) -> Problem:
    factory: Callable[[Study], Problem] = resolve_name(f"scalebridge.pipelines.problems.{_PROBLEMS[study.kind]}")
    return factory(study)
