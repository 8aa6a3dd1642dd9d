"""The stiffness of one image."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Unpack

from scalebridge import ensemble, pipelines, reporting
from scalebridge.names import ElasticBoundary, Resolution
from scalebridge.translation import translated_errors

if TYPE_CHECKING:
    import numpy as np

    from scalebridge.readers.materials import TypedPhase
    from scalebridge.readers.scans import ImageOptions


@translated_errors()
def stiffness(
    image: "str | os.PathLike[str] | np.ndarray",
    phases: "Mapping[float, TypedPhase] | None" = None,
    *,
    solid: "TypedPhase" = None,
    pore: float | Sequence[float] | None = None,
    below: float | None = None,
    above: float | None = None,
    boundary: ElasticBoundary = "mixed",
    tolerance: float = 1e-4,
    resolution: Resolution = "quick",
    threads: int | None = None,
    fields: bool = False,
    out: str | os.PathLike[str] | None = None,
    **reading: "Unpack[ImageOptions]",
) -> "pipelines.stiffness.ImageStiffness":
    """The elastic tensor of a 3-D array, image file or folder of slices; of a 2-D one in plane strain.

    `phases` has Young's modulus in MPa and Poisson's ratio for every label, as in `{0: "void", 1: (25000, 0.2)}`. Or
    give one `solid`, whose pores are chosen as in `permeability`. `fields` keeps strain and stress in the result; `out`
    names a folder for a report, with the fields for ParaView. The image is read, and its `resolution` judged, as by
    `permeability`.
    """
    pores = pipelines.scans.PhaseChoice(pore, below, above)
    body = pipelines.stiffness.ImageSolid.of(
        phases or {}, solid, pores, reading, boundary, tolerance, threads, fields or out is not None, resolution
    )
    if out is None:
        return body.through(image)
    return body.published(image, ensemble.locations.open_folder(out), reporting.stiffness.publish_stiffness)
