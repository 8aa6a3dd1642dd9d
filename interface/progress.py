"""A progress bar with the time left, on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from scalebridge.formatting import printable

_LINES_IN_A_LOG = 10


@contextmanager
def progress_bar(description: str, shown: bool = True) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with (done, total). Into a log or a notebook it writes a line at every tenth."""
    live = shown and sys.stderr.isatty()
    console = Console(stderr=True, quiet=not shown, force_terminal=live, force_jupyter=False, markup=False, emoji=False)
    description = printable(description)
    title = TextColumn("{task.description}", markup=False)
    columns = title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("left")
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = None
    logged = -1

    def update(done: int, total: int) -> None:
        nonlocal task, logged
        if task is None:
            task = bar.add_task(description, total=total, completed=done)
        bar.update(task, completed=done, total=total)
        if live:
            bar.start() if done < total else bar.stop()
        elif logged != (tenth := _LINES_IN_A_LOG * done // total):
            logged, left = tenth, bar.tasks[0].time_remaining
            console.print(f"{description}: {done}/{total}" + (f", {left:.0f} s left" if left else ""), highlight=False)

    try:
        yield update
    finally:
        if live:
            bar.stop()
