"""The report of one image's stiffness."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from scalebridge.ensemble.draft import Draft
from scalebridge.formatting import resolution_remarks, stiffness_tables
from scalebridge.names import VOIGT_ORDER
from scalebridge.reporting.fields import density_plot
from scalebridge.reporting.page import Plot, panels, write_report, write_summary
from scalebridge.reporting.vtk import VTK_FILE, image_data
from scalebridge.solvers.materials.elasticity import von_mises

if TYPE_CHECKING:
    from scalebridge.pipelines.stiffness import ImageStiffness

# ParaView's xx, yy, zz, xy, yz, xz, for images of two and of three axes.
_FOR_PARAVIEW = {2: [1, 0, 2, 5, 4, 3], 3: [2, 1, 0, 3, 5, 4]}
_TENSOR_FROM_ENGINEERING = np.array([1, 1, 1, 0.5, 0.5, 0.5], np.float32)


def publish_stiffness(result: "ImageStiffness", draft: Draft) -> None:
    assert result.fields
    write_summary(draft, result.summary())
    order, fields = _FOR_PARAVIEW[len(result.shape)], result.fields
    arrays = {"E": np.array([phase.E for phase in result.phases], np.float32)[fields.labels][..., None]}
    for load, name in enumerate(VOIGT_ORDER):
        arrays[f"strain_{name}"] = fields.strain[load][..., order] * _TENSOR_FROM_ENGINEERING
        arrays[f"stress_{name}"] = fields.stress(load)[..., order]
    draft.write(VTK_FILE, image_data(result.shape, result.reading.voxel, arrays))
    where = ", in a middle section that holds its axes" if len(result.shape) == 3 else ""
    plots = [Plot("stress", f"Von Mises stress under each mean strain of 0.1 %{where}.", lambda: _sections(result))]
    lines = [
        f"Shape {' × '.join(map(str, result.shape))}, {result.boundary} boundary; {result.reading.phases}.",
        *result.reading.lines(),
        *result.remarks(),
        *resolution_remarks(result.extrapolated),
    ]
    write_report(draft, "table.html.jinja", plots, title="Stiffness", lines=lines, tables=stiffness_tables(result))


def _sections(result: "ImageStiffness") -> Figure:
    assert result.fields
    figure, axes = panels(6, 3, (3.6, 3.0))
    is_solid = np.array([phase.E > 0 for phase in result.phases])[result.fields.labels]
    for load, (axis, name) in enumerate(zip(axes, VOIGT_ORDER, strict=True)):
        stress, solid, edges = von_mises(result.fields.stress(load)) / 1000, is_solid, list(result.reading.voxel)
        if solid.ndim == 3:
            cut = min((other for other in range(3) if str(other) not in name), key=lambda other: solid.shape[other])
            stress, solid = (each.take(solid.shape[cut] // 2, cut) for each in (stress, solid))
            del edges[cut]
        density_plot(axis, stress, solid, "MPa", float(np.quantile(stress, 0.995)) or None, edges)
        axis.set_title(f"strain {name}")
    return figure
