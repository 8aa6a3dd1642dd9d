"""What a laboratory can measure of a simulated posterior, and how the parameters follow when that changes."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scalebridge.errors import InputError
from scalebridge.readers.materials import unit_factor
from scalebridge.solvers.materials.anisotropy import isotropic_moduli
from scalebridge.solvers.materials.elasticity import CONSTANTS, poisson_of_ratio
from scalebridge.surrogates.quantities import Quantities
from scalebridge.surrogates.tensors import to_matrices


@dataclass(frozen=True)
class Measurable:
    """A positive function of rows of parameters."""

    name: str
    unit: str
    of: Callable[[np.ndarray], np.ndarray]
    times: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """The rows, with it multiplied by a factor for each."""
    shown: Callable[[np.ndarray], np.ndarray] = np.asarray
    """From its values to those that users know by its name."""


def is_stiffness(parameters: Quantities) -> bool:
    return parameters.matrix and parameters.names[0] == "C11"


def is_isotropic(parameters: Quantities) -> bool:
    return parameters.names[:2] == ("K", "G") and bool(np.isfinite(megapascals(parameters)[:2]).all())


def megapascals(parameters: Quantities) -> np.ndarray:
    """In each one's unit; NaN if that is no stress. A bare modulus is in MPa."""
    return np.array([unit_factor(unit or "MPa", "MPa") for unit in parameters.units], float)


def bulk_and_shear(parameters: Quantities, rows: np.ndarray) -> np.ndarray | None:
    """(n, 2) in MPa, if the parameters are a solid's."""
    if is_stiffness(parameters):
        return isotropic_moduli(to_matrices(rows))
    return rows[:, :2] * megapascals(parameters)[:2] if is_isotropic(parameters) else None


def measurables(parameters: Quantities) -> dict[str, Measurable]:
    """A tensor keeps its shape, and a solid its Poisson's ratio, unless that is measured too."""
    names, found = parameters.names, {}
    family = _tensor_of(names)
    for column, (name, unit) in enumerate(zip(names[: parameters.on_diagonal], parameters.units, strict=False)):
        moved = slice(None) if family else slice(column, column + 1)
        found[name] = Measurable(name, unit, lambda rows, own=column: rows[:, own], _scaling(moved))  # type: ignore[misc]
    if is_stiffness(parameters) or is_isotropic(parameters):
        found |= _of_a_solid(parameters)
    elif family:
        diagonal = slice(parameters.on_diagonal)
        found[family] = Measurable(
            family, parameters.units[0], lambda rows: rows[:, diagonal].mean(axis=1), _scaling(slice(None))
        )
    return found


def _tensor_of(names: tuple[str, ...]) -> str:
    """The tensor that they are the entries of, if any."""
    stems = {match and match[1] for match in map(re.compile(r"(\D+)\d\d").fullmatch, names)}
    return stems.pop() or "" if len(stems) == 1 else ""


def _scaling(columns: slice) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    def times(rows: np.ndarray, factors: np.ndarray) -> np.ndarray:
        scaled = rows.copy()
        scaled[:, columns] *= factors[:, None]
        return scaled

    return times


def _of_a_solid(parameters: Quantities) -> dict[str, Measurable]:
    def constant(name: str) -> Callable[[np.ndarray], np.ndarray]:
        @np.errstate(divide="ignore", invalid="ignore")
        def of(rows: np.ndarray) -> np.ndarray:
            moduli = bulk_and_shear(parameters, rows)
            assert moduli is not None
            return np.exp(CONSTANTS[name](np.log(moduli)))

        return of

    def with_ratio_times(rows: np.ndarray, factors: np.ndarray) -> np.ndarray:
        changed = _scaling(slice(1))(rows, factors)
        return _scaling(slice(2))(changed, constant("E")(rows) / constant("E")(changed))

    elastic = _scaling(slice(None if is_stiffness(parameters) else 2))
    found = {name: Measurable(name, "MPa", constant(name), elastic) for name in "KGE"}
    if not is_stiffness(parameters):
        found["nu"] = Measurable("nu", "", constant("nu"), with_ratio_times, poisson_of_ratio)
    return found


def named(found: dict[str, Measurable], name: str, heading: str) -> Measurable:
    matches = [each for own, each in found.items() if own == name] or [
        each for own, each in found.items() if own.lower() == name.lower()
    ]
    if not matches and len(found) > 1:
        raise InputError(f"say with --parameter which of the simulation's {', '.join(found)} the column {heading!r} is")
    return matches[0] if matches else next(iter(found.values()))
