"""The columns of a laboratory's table as measurements of an isotropic solid."""

from collections.abc import Callable, Mapping

import numpy as np

from scalebridge.configs.table import TableSettings
from scalebridge.pipelines.problems.base import Evidence
from scalebridge.pipelines.problems.concrete import MODULI, closed_form_moduli, energy_weights, stiffness_of
from scalebridge.pipelines.problems.lattice import strain_tensors
from scalebridge.readers.errors import ReadError
from scalebridge.solvers.brick import Brick
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.distribution import Quantities

# The filter's own noise. Measurement noise is already in the data, and is taken out of them instead.
_NEGLIGIBLE = 1e-6
_PRIOR_LOG_STD = 1.0
FEW = 50
# Each quantity on a scale where any value is admissible, from log K and log G. For ν it is (1 + ν)/(1 − 2ν).
LOGARITHM: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "K": lambda q: q[:, 0],
    "G": lambda q: q[:, 1],
    "E": lambda q: np.log(9) + q.sum(axis=1) - np.logaddexp(np.log(3) + q[:, 0], q[:, 1]),
    "nu": lambda q: np.log(1.5) + q[:, 0] - q[:, 1],
}


def table_evidence(columns: Mapping[str, np.ndarray], settings: TableSettings) -> Evidence:
    names, values = list(columns), np.column_stack(list(columns.values()))
    parameters, exact, notes = MODULI, None, []
    if not set(names) <= set(LOGARITHM):
        strains = strain_tensors([settings.loads[name] for name in names], settings.strain)
        brick, volume = Brick(settings.edge), settings.edge**3
        measured, exact = Quantities(tuple(names), ("N·mm",) * len(names)), closed_form_moduli(values, strains, volume)
        typical = values.mean() / energy_weights(strains, volume).sum(axis=1).mean()
        notes.append(f"Energies are taken as those of a {settings.edge:g} mm cube at a strain of {settings.strain:g}.")

        def model(q: np.ndarray) -> np.ndarray:
            return np.log(brick.energy(stiffness_of(q), strains))

    elif len(names) == 1:
        parameters = measured = Quantities(tuple(names), ("MPa",))
        exact, typical = values, values.mean()
        others = "K and G are" if names == ["E"] else f"E and {'G' if names == ['K'] else 'K'} are"
        notes.append(f"With {names[0]} alone, {others} not identified: add a column of Poisson's ratio.")

        def model(q: np.ndarray) -> np.ndarray:
            return q

    else:
        typical, exact = values[:, 0].mean(), _moduli(columns)
        if "nu" in columns:
            values[:, 1] = (1 + values[:, 1]) / (1 - 2 * values[:, 1])
        headings = ["(1 + ν)/(1 − 2ν)" if name == "nu" else name for name in names]
        measured = Quantities(tuple(headings), tuple("" if name == "nu" else "MPa" for name in names))

        def model(q: np.ndarray) -> np.ndarray:
            return np.column_stack([LOGARITHM[name](q) for name in names])

    if exact is not None and not (np.isfinite(exact) & (exact > 0)).all():
        raise ReadError(f"no isotropic solid has the {' and '.join(names)} of some of these specimens: check the units")
    centre = np.full(len(parameters.names), np.log(typical)) if exact is None else np.log(exact).mean(axis=0)
    prior = Expansion.gaussian("prior", centre, _PRIOR_LOG_STD * np.eye(len(centre)))
    # Exact moments of a handful of specimens are not what a log-normal fit to them should reproduce.
    checked = exact if len(values) >= FEW else None
    return Evidence(
        parameters,
        prior,
        measured,
        model,
        np.log(values),
        np.full(len(names), _NEGLIGIBLE),
        checked,
        notes=tuple(notes),
    )


def _moduli(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """(n, 2) K and G from any two elastic constants: each is a linear equation in 1/K and 1/G."""
    one = np.ones_like(next(iter(columns.values())))
    equations = {"K": (1, 0), "G": (0, 1), "E": (1 / 9, 1 / 3)}
    rows = [
        (2 * (1 + value), -3 * (1 - 2 * value), 0 * one)
        if name == "nu"
        else (*np.outer(equations[name], one), 1 / value)
        for name, value in columns.items()
    ]
    system = np.array(rows).transpose(2, 0, 1)
    with np.errstate(divide="ignore"):
        return 1 / np.linalg.solve(system[:, :, :2], system[:, :, 2:])[:, :, 0]
