"""Posterior draws as CSV."""

import csv
import io
from typing import Any

import numpy as np

from scalebridge.formatting import with_unit
from scalebridge.pipelines.results import Results

DRAWS_IN_A_REPORT = 1000


def draws_as_csv(result: Results, count: int, seed: int) -> bytes:
    """What `result.sample` draws, without the quarter of a second that pandas takes to load."""
    cases = [(result.labels_of(case), case.draws(count, result.seed_of(case, seed))) for case in result.cases]
    keys, names = (list(dict.fromkeys(name for each in part for name in each)) for part in zip(*cases, strict=True))
    units, text = result.cases[0].units, io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_as_text(with_unit(name, units.get(name))) for name in keys + names)
    for labels, draws in cases:
        first = [_as_text(labels.get(key)) for key in keys]
        values = np.column_stack([draws.get(name, np.full(count, np.nan)) for name in names])
        # With every digit: rounding can take a draw across its bounds, or make a singular tensor indefinite.
        writer.writerows(first + row for row in np.where(np.isnan(values), None, values).tolist())  # type: ignore[call-overload]
    return text.getvalue().encode()


def records_as_csv(records: list[dict[str, Any]]) -> bytes:
    """The last heading stays the last. The byte order mark makes Excel read m² rightly."""
    import pandas as pd

    table, last = pd.DataFrame(records), list(records[0])[-1]
    table[last] = table.pop(last)
    return table.map(_as_text).to_csv(index=False).encode("utf-8-sig")


def _as_text(cell: Any) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
