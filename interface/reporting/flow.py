"""Reports of flow through one image, through one cell by all of the paper's methods, and on two scales."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from scalebridge.ensemble.draft import Draft
from scalebridge.formatting import budget_remarks, budget_rows, permeability_rows, resolution_remarks, stokes_rows
from scalebridge.reporting.budget import budget_plot
from scalebridge.reporting.fields import density_plot, stream_plot
from scalebridge.reporting.page import Plot, panels, write_report, write_summary
from scalebridge.reporting.volumes import write_vtk, write_zarr
from scalebridge.solvers.voxel.diffusion.results import MEANING
from scalebridge.solvers.voxel.tensor import FlowTensor

if TYPE_CHECKING:
    from scalebridge.pipelines.cell import CellComparison
    from scalebridge.pipelines.fe2 import TwoScaleFlow
    from scalebridge.pipelines.permeability import ImagePermeability
    from scalebridge.pipelines.stokes import ImageStokesFlow


class _Words(NamedTuple):
    caption: str
    pressure: str
    speed: str


_RELATIVE = _Words("Pressure and flux", "pressure", "|q|")
_PHYSICAL = _Words("Under 1 Pa/m and with a viscosity of 1 Pa·s, pressure and speed", "pressure [Pa]", "speed [m/s]")


def publish_flow(result: "ImagePermeability", draft: Draft) -> None:
    write_summary(draft, result.summary())
    write_zarr(result, result.reading.unit, draft)
    write_vtk(result, draft, "flux")
    _report_flow(result, draft, "Permeability", permeability_rows(result), _RELATIVE)


def publish_stokes(result: "ImageStokesFlow", draft: Draft) -> None:
    write_summary(draft, result.summary())
    write_vtk(result, draft, "velocity")
    _report_flow(result, draft, "Stokes permeability", stokes_rows(result), _PHYSICAL)


def _report_flow(
    result: "ImagePermeability | ImageStokesFlow", draft: Draft, title: str, table: list[list[str]], words: _Words
) -> None:
    where = ", in the middle section along it" if len(result.shape) == 3 else ""
    plots = [Plot("flow", f"{words.caption} for each direction of flow{where}.", lambda: _sections(result, words))]
    facts = f"Shape {' × '.join(map(str, result.shape))}, {result.boundary} boundary, porosity {result.porosity:.5g}."
    lines = [f"{facts} Pore is {result.reading.phases}.", *result.reading.lines(), result.summary()["meaning"]]
    lines += resolution_remarks(result.extrapolated)
    write_report(draft, "table.html.jinja", plots, title=title, lines=lines, tables=[table])


def publish_cell(result: "CellComparison", draft: Draft) -> None:
    write_summary(draft, result.summary())
    plots = [
        Plot(
            "brownian",
            "Particle density: the walk, forward iteration, and the stationary state.",
            lambda: _densities(result),
        ),
        Plot("flow", "Pressure and flux of the stationary states.", lambda: _sections(result.pixels)),
    ]
    write_report(
        draft, "table.html.jinja", plots, title="One cell by every method", lines=[MEANING], tables=[result.rows()]
    )


def publish_two_scale(result: "TwoScaleFlow", draft: Draft) -> None:
    flow = result.flow
    write_summary(draft, result.summary() | {"nodes": flow.nodes.tolist(), "pressure": flow.pressure.tolist()})
    plots = [Plot("macro", "The cells at the Gauss points, and the macroscopic flow.", lambda: _macro(result))]
    rows = [
        ["cells", "discharge", "effective k"],
        [str(len(result.k)), f"{flow.discharge:.5g}", f"{flow.effective_k:.5g}"],
    ]
    budgets = {"": result.budget}
    lines, tables = [MEANING, *budget_remarks(budgets, None)], [rows, budget_rows(budgets, None)]
    plots.append(budget_plot(budgets, None))
    write_report(draft, "table.html.jinja", plots, title="Two-scale flow", lines=lines, tables=tables)


def _sections(result: FlowTensor, words: _Words = _RELATIVE) -> Figure:
    figure, axes = panels(2 * len(result.fields), 2, (4.6, 3.7))
    for row, (direction, fields) in enumerate(result.fields.items()):
        pressure, flux, edges = fields.pressure, fields.centred_flux(), list(result.voxel)
        speed = np.linalg.norm(flux, axis=0)
        if pressure.ndim == 3:
            cut = min((axis for axis in range(3) if axis != direction), key=lambda axis: pressure.shape[axis])
            middle = pressure.shape[cut] // 2
            pressure, speed = pressure.take(middle, cut), speed.take(middle, cut)
            flux = np.delete(flux.take(middle, cut + 1), cut, axis=0)
            del edges[cut]
        density_plot(axes[2 * row], pressure, np.isfinite(pressure), words.pressure, edges=edges)
        stream_plot(axes[2 * row + 1], flux, np.isfinite(pressure), speed=speed, label=words.speed, edges=edges)
        axes[2 * row].set_title(f"flow along axis {direction}")
    return figure


def _densities(result: "CellComparison") -> Figure:
    count = len(result.snapshots)
    figure, axes = panels(2 * count + 1, count, (3.4, 2.8))
    states = [*result.walked, *result.iterated, result.stationary]
    titles = [f"{method}, {steps} steps" for method in ("walk", "iteration") for steps in result.snapshots]
    for axis, state, title in zip(axes, states, [*titles, "stationary state"], strict=True):
        density_plot(axis, state, result.pores, "probability")
        axis.set_title(title)
    return figure


def _macro(result: "TwoScaleFlow") -> Figure:
    figure, (porosity, permeability, pressure) = panels(3, 1, (7, 2.9))
    flow = result.flow
    for axis, values, label in (
        (porosity, result.porosity, "porosity"),
        (permeability, result.k[:, 0, 0], "k along x"),
    ):
        figure.colorbar(axis.scatter(*flow.points.T, c=values, marker="s", s=60), label=label)
    figure.colorbar(
        pressure.tricontourf(*flow.nodes.T, flow.pressure, np.linspace(0, 1, 21), extend="both"), label="pressure"
    )
    pressure.quiver(*flow.points.T, *flow.flux.T, color="white")
    return figure
