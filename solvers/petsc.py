"""A PETSc Krylov solver configured by the user's options."""

import itertools
from collections.abc import Mapping
from typing import Any

from petsc4py import PETSc

from scalebridge.solvers.errors import NotConvergedError, ProblemError

_serial_numbers = itertools.count()


def configured_ksp(matrix: Any, options: Mapping[str, object], tolerance: float | None = None) -> Any:
    """A KSP for `matrix`. Options are PETSc's own, without the dash, and reach no other solver in the process."""
    prefix = f"scalebridge{next(_serial_numbers)}_"
    database = PETSc.Options(prefix)
    for name, value in options.items():
        database.setValue(name.lstrip("-"), value)
    ksp = PETSc.KSP().create(matrix.getComm())
    ksp.setOptionsPrefix(prefix)
    ksp.setOperators(matrix)
    ksp.setTolerances(rtol=tolerance)
    try:
        ksp.setFromOptions()
    except PETSc.Error as error:
        raise ProblemError(f"PETSc rejects the options {dict(options)}: {str(error).splitlines()[-1]}") from error
    return ksp


def multigrid_unless(options: Mapping[str, object]) -> dict[str, object]:
    """The user's options, completed to conjugate gradients with algebraic multigrid."""
    given = {name.lstrip("-"): value for name, value in options.items()}
    return {"ksp_type": "cg", **({} if "pc_type" in given else {"pc_type": "gamg", "pc_gamg_threshold": 0.01}), **given}


def check_options(options: Mapping[str, object]) -> None:
    matrix = PETSc.Mat().createAIJ((1, 1), comm=PETSc.COMM_SELF)
    matrix.assemble()
    configured_ksp(matrix, options)


def solve_or_raise(ksp: Any, right_side: Any, solution: Any) -> None:
    ksp.solve(right_side, solution)
    code = ksp.getConvergedReason()
    if code < 0:
        reason = next(name for name, value in vars(PETSc.KSP.ConvergedReason).items() if value == code)
        raise NotConvergedError(
            f"PETSc stopped with {reason} after {ksp.getIterationNumber()} iterations: change its options"
        )
