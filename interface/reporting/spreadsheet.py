"""Posterior draws as CSV."""

from typing import Any

from scalebridge.formatting import with_unit
from scalebridge.pipelines.results import Results

DRAWS_IN_A_REPORT = 1000


def draws_as_csv(result: Results, count: int, seed: int) -> bytes:
    table = result.sample(count, seed)
    units = result.cases[0].units
    table.columns = [_as_text(with_unit(name, units.get(name))) for name in table.columns]
    for place in range(len(table.columns) - len(result.cases[0].sample(1).columns)):
        table.isetitem(place, table.iloc[:, place].map(_as_text))
    # With every digit: rounding can take a draw across its bounds, or make a singular tensor indefinite.
    return table.to_csv(index=False).encode()


def records_as_csv(records: list[dict[str, Any]]) -> bytes:
    """The last heading stays the last. The byte order mark makes Excel read m² rightly."""
    import pandas as pd

    table, last = pd.DataFrame(records), list(records[0])[-1]
    table[last] = table.pop(last)
    return table.map(_as_text).to_csv(index=False).encode("utf-8-sig")


def _as_text(cell: Any) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
