"""Short tables for the terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from scalebridge.formatting import budget_remarks, budget_rows, printable

if TYPE_CHECKING:
    from scalebridge.surrogates.budget import Budget


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(printable(title), justify="right", overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    # Users' labels stay text; and in a log file no column should wrap.
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)


def print_budget(budgets: "Mapping[str, Budget]", heading: str | None) -> None:
    header, *rows = budget_rows(budgets, heading)
    say("")
    print_table(header, rows)
    say(*budget_remarks(budgets, heading), "")
