"""The one way that a report gets written: figures as files, and the same figures inside one HTML page."""

import base64
import io
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jinja2
import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from scalebridge.ensemble.draft import Draft
from scalebridge.formatting import number, percent, printable, spread
from scalebridge.reporting.lettering import FAMILY, make_legible

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f3c8d", "#555555")
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    # Left unset, each title's place is searched for whenever it is laid out or drawn.
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "font.family": FAMILY,
    "font.size": 9,
    "legend.frameon": False,
    # Users' labels stay text, dollar signs and all.
    "text.parse_math": False,
}
# rcParams belong to the whole process: of two threads, each would put back what the other had set.
_DRAWING = threading.RLock()


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    draw: Callable[[], Figure]

    @cached_property
    def drawn(self) -> tuple[bytes, str]:
        """As a PNG file, and the caption with the key to any labels that the figure could not show."""
        image = io.BytesIO()
        with _styled():
            figure = self.draw()
            key = "".join(f" {number}: {label}." for number, label in make_legible(figure).items())
            # `savefig` would draw it twice.
            figure.set_dpi(130)
            FigureCanvasAgg(figure).print_png(image, pil_kwargs={"compress_level": 3})
        return image.getvalue(), self.caption + key


def panels(count: int, columns: int = 3, size: tuple[float, float] = (3.6, 2.8)) -> tuple[Figure, list[Any]]:
    """A figure with `count` axes in rows of at most `columns`."""
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def write_summary(draft: Draft, summary: dict[str, Any]) -> None:
    draft.write("summary.json", json.dumps(summary, indent=2, allow_nan=False).encode())


def write_report(draft: Draft, template: str, plots: list[Plot], **content: Any) -> None:
    figures = {}
    for plot in plots:
        image, caption = plot.drawn
        draft.write(f"figures/{plot.name}.png", image)
        figures[plot.name] = {"caption": caption, "data": base64.b64encode(image).decode()}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("scalebridge.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "percent": percent, "spread": spread}
    page = environment.get_template(template).render(figures=figures, **content)
    draft.write("report.html", printable(page).encode())


@contextmanager
def _styled() -> Iterator[None]:
    with _DRAWING, matplotlib.style.context(["default", _STYLE]), np.errstate(invalid="ignore", divide="ignore"):
        yield
