"""Numbers as the terminal and the reports show them."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scalebridge.pipelines.permeability import Permeability


def number(value: float | None, digits: int = 5) -> str:
    if value is None or math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞"
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"


def percent(value: float | None, digits: int = 2) -> str:
    return "–" if value is None else f"{number(100 * value, digits)} %"


def permeability_rows(result: "Permeability") -> list[list[str]]:
    """A table with a header row and a column for each array axis."""
    columns = {
        "k": result.k.diagonal(),
        "formation factor": result.formation_factor,
        "connected porosity": result.connected_porosity,
        "tortuosity, from total porosity": result.tortuosity,
        "tortuosity, from connected porosity": result.connected_tortuosity,
    }
    if result.boundary == "periodic":
        columns |= {f"tensor, row {axis}": row for axis, row in enumerate(result.k)}
    if result.principal:
        columns |= {
            f"principal axis of k = {number(value)}": axis for value, axis in zip(*result.principal, strict=True)
        }
    rows = [[name, *map(number, values.tolist())] for name, values in columns.items()]
    rows.append(["solver's relative error", *(number(error, 1) for error in result.error.tolist())])
    return [["axis", *map(str, range(len(result.shape)))], *rows]
