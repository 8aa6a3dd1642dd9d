"""The columns of a laboratory's table as measurements of an isotropic solid."""

from collections.abc import Callable, Mapping

import numpy as np

from scalebridge.configs.table import TableSettings
from scalebridge.pipelines.problems.base import Evidence
from scalebridge.pipelines.problems.concrete import closed_form_moduli, energy_weights
from scalebridge.pipelines.problems.lattice import strain_tensors
from scalebridge.readers.errors import ReadError
from scalebridge.solvers.brick import Brick, isotropic_stiffness
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.outliers import named_codes
from scalebridge.surrogates.quantities import POSITIVE, Bounds, Quantities

# The filter's own noise. Measurement noise is already in the data, and is taken out of them instead.
_NEGLIGIBLE = 1e-6
_PRIOR_LOG_STD = 1.0
_MODULI = Quantities.alike(("K", "G"), "MPa")
POISSON = Bounds(-1.0, 0.5)
# Each constant on its unconstrained scale, from log K and log G.
CONSTANTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "K": lambda q: q[:, 0],
    "G": lambda q: q[:, 1],
    "E": lambda q: np.log(9) + q.sum(axis=1) - np.logaddexp(np.log(3) + q[:, 0], q[:, 1]),
    "nu": lambda q: np.log(3) + q[:, 0] - q[:, 1],
}


def constants(names: list[str]) -> Quantities:
    units = tuple("" if name == "nu" else "MPa" for name in names)
    return Quantities(tuple(names), units, tuple(POISSON if name == "nu" else POSITIVE for name in names))


def table_evidence(columns: Mapping[str, np.ndarray], rows: np.ndarray, settings: TableSettings) -> Evidence:
    names, values = list(columns), np.column_stack(list(columns.values()))
    left_out = named_codes(names, values, rows)
    # Sorted, so that not even the rounding depends on the order of the rows.
    order = np.lexsort(values.T)
    order = order[~np.isin(rows[order], [each.number for each in left_out])]
    if not len(order):
        raise ReadError(f"every specimen has a code for no result, such as row {left_out[0].number}")
    values, rows = values[order], rows[order]
    parameters, exact, notes = _MODULI, None, []
    if not set(names) <= set(CONSTANTS):
        strains = strain_tensors([settings.loads[name] for name in names], settings.strain)
        brick, volume = Brick(settings.edge), settings.edge**3
        measured, exact = Quantities.alike(names, "N·mm"), closed_form_moduli(values, strains, volume)
        typical = values.mean() / energy_weights(strains, volume).sum(axis=1).mean()
        notes.append(f"Energies are taken as those of a {settings.edge:g} mm cube at a strain of {settings.strain:g}.")

        def model(q: np.ndarray) -> np.ndarray:
            return np.log(brick.energy(isotropic_stiffness(*np.exp(q).T), strains))

    elif len(names) == 1:
        parameters = measured = constants(names)
        exact, typical = values, values.mean()
        others = "K and G are" if names == ["E"] else f"E and {'G' if names == ['K'] else 'K'} are"
        notes.append(f"With {names[0]} alone, {others} not identified: add a column of Poisson's ratio.")

        def model(q: np.ndarray) -> np.ndarray:
            return q

    else:
        measured, typical, exact = (
            constants(names),
            values[:, 0].mean(),
            _moduli(dict(zip(names, values.T, strict=True))),
        )

        def model(q: np.ndarray) -> np.ndarray:
            return np.column_stack([CONSTANTS[name](q) for name in names])

    if exact is not None and len(impossible := rows[~(np.isfinite(exact) & (exact > 0)).all(axis=1)]):
        others = f" (and {len(impossible) - 1} more)" * (len(impossible) > 1)
        raise ReadError(
            f"no isotropic solid has the {' and '.join(names)} of row {impossible.min()}{others}: check the units"
        )
    centre = np.full(len(parameters.names), np.log(typical)) if exact is None else np.log(exact).mean(axis=0)
    return Evidence(
        parameters=parameters,
        prior=Expansion.gaussian("prior", centre, _PRIOR_LOG_STD * np.eye(len(centre))),
        measured=measured,
        model=model,
        samples=measured.unconstrained(values),
        noise_std=np.full(len(names), _NEGLIGIBLE),
        numbers=rows,
        noun="row",
        left_out=left_out,
        exact=exact,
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
