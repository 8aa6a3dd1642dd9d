"""The columns of a laboratory's table as measurements of an isotropic solid, or of any one positive quantity."""

from dataclasses import replace

import numpy as np

from scalebridge.configs.table import TableSettings
from scalebridge.pipelines.coarse.base import Evidence
from scalebridge.pipelines.findings import Remarks
from scalebridge.readers.errors import ReadError
from scalebridge.readers.tables import Table
from scalebridge.solvers.materials.brick import Brick
from scalebridge.solvers.materials.elasticity import (
    CONSTANTS,
    POISSONS_RATIO_BOUNDS,
    isotropic_stiffness,
    moduli_of_constants,
    moduli_of_energies,
    strain_tensors,
    typical_modulus,
)
from scalebridge.surrogates.chaos.expansion import Expansion
from scalebridge.surrogates.outliers import named_codes
from scalebridge.surrogates.quantities import POSITIVE, Bounds, Quantities

# The filter's own noise. Measurement noise is already in the data, and is taken out of them instead.
_NEGLIGIBLE = 1e-6
_PRIOR_LOG_STD = 1.0
_MODULI = Quantities.alike(("K", "G"), "MPa")
_POISSON = Bounds(*POISSONS_RATIO_BOUNDS)


def constants(names: list[str]) -> Quantities:
    units = tuple("" if name == "nu" else "MPa" for name in names)
    return Quantities(tuple(names), units, tuple(_POISSON if name == "nu" else POSITIVE for name in names))


def table_evidence(table: Table, group: str | None, settings: TableSettings) -> Evidence:
    columns, rows = table.groups[group], table.rows[group]
    names, values = list(columns), np.column_stack(list(columns.values()))
    # 9999 is a code as it is written, not after its conversion from psi.
    factors = {column.name: column.factor or 1 for column in table.columns}
    codes = named_codes(names, values / list(factors.values()), rows)
    left_out = [replace(each, value=each.value * factors[each.name]) for each in codes]
    # Sorted, so that not even the rounding depends on the order of the rows.
    order = np.lexsort(values.T)
    order = order[~np.isin(rows[order], [each.number for each in left_out])]
    if not len(order):
        raise ReadError(f"every specimen has a code for no result, such as row {left_out[0].number}")
    values, rows = values[order], rows[order]
    parameters, exact, notes = _MODULI, None, []
    if table.kind == "energies":
        strains = strain_tensors([settings.loads[name] for name in names], settings.strain)
        brick, volume = Brick(settings.edge), settings.edge**3
        measured, exact = Quantities.alike(names, "N·mm"), moduli_of_energies(values, strains, volume)
        typical = typical_modulus(values, strains, volume)
        notes.append(f"Energies are taken as those of a {settings.edge:g} mm cube at a strain of {settings.strain:g}.")

        def model(q: np.ndarray) -> np.ndarray:
            return measured.unconstrained(brick.energy(isotropic_stiffness(_MODULI.physical(q)), strains))

    elif len(names) == 1:
        parameters = measured = Quantities.alike(names, table.columns[0].unit)
        exact, typical = values, values.mean()
        if table.kind == "constants":
            others = "K and G are" if names == ["E"] else f"E and {'G' if names == ['K'] else 'K'} are"
            notes.append(f"With {names[0]} alone, {others} not identified: add a column of Poisson's ratio.")

        def model(q: np.ndarray) -> np.ndarray:
            return q

    else:
        measured, typical, exact = (
            constants(names),
            values[:, 0].mean(),
            moduli_of_constants(dict(zip(names, values.T, strict=True))),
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
        remarks=Remarks(notes=tuple(notes)),
    )
