"""Posterior draws as CSV."""

from typing import Any

from scalebridge.pipelines.results import Posteriors


def draws_as_csv(result: Posteriors, count: int, seed: int) -> bytes:
    table = result.sample(count, seed)
    units = result.cases[0].units
    table.columns = [_as_text(f"{name} [{units[name]}]" if units.get(name) else name) for name in table.columns]
    if isinstance(result.cases[0].label, str):
        table.isetitem(0, table.iloc[:, 0].map(_as_text))
    # With every digit: rounding can take a draw across its bounds, or make a singular tensor indefinite.
    return table.to_csv(index=False).encode()


def records_as_csv(records: list[dict[str, Any]]) -> bytes:
    """The last heading stays the last. The byte order mark makes Excel read m² rightly."""
    import pandas as pd

    table, last = pd.DataFrame(records), list(records[0])[-1]
    table[last] = table.pop(last)
    return (
        table.map(lambda cell: _as_text(cell) if isinstance(cell, str) else cell)
        .to_csv(index=False)
        .encode("utf-8-sig")
    )


def _as_text(cell: Any) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
