"""What a result was made from, so that it is replaced only by a result of the same input."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from scalebridge.configs.base import Study
from scalebridge.configs.identity import differences
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.provenance import fingerprint
from scalebridge.ensemble.store import EnsembleStore, has_store
from scalebridge.pipelines.ownership import Destination, Input
from scalebridge.pipelines.results import Calibration, Update, load

if TYPE_CHECKING:
    from scalebridge.geometry.image import VoxelImage
    from scalebridge.solvers.voxel.diffusion.flow import Darcy
    from scalebridge.solvers.voxel.stokes.flow import Stokes


def for_calibration(folder: Folder, result: Calibration | Update) -> Destination:
    """The table's name, layout and order of rows do not count."""
    if isinstance(result, Update):
        met = {
            f"{group.label} {name}": [f"{number:.7g}" for number in (each.simulated, each.data.mean(), len(each.data))]
            for group in result.cases
            for name, each in group.meetings.items()
        }
        return Destination(folder, "calibrate", {"specimens and prior": met})
    moments = [
        f"{each.name} {each.fine.mean:.7g} {each.fine.std:.5g}"
        for case in result.cases
        for each in case.measurements.comparisons
    ]
    return Destination(folder, "calibrate", {**_table(result), "values": moments}, lambda folder: _table(load(folder)))


def _table(result: Any) -> dict[str, Any]:
    """What every release's posterior tells of its table."""
    groups = {
        str(case.label): [case.realisations, f"{np.log(np.abs(case.measurements.fine[:, 0])).mean():.7f}"]
        for case in result.cases
    }
    settings = result.configuration.keys() & {"noise", "edge", "strain", "loads"}
    return {"specimens": groups} | {key: result.configuration[key] for key in sorted(settings)}


def for_flow(folder: Folder, image: "VoxelImage", pore: str, darcy: "Darcy", axes: list[int]) -> Destination:
    permeable = [label for label, value in enumerate(darcy.permeabilities) if value]
    solved = {
        "specimen": image.digest(darcy.permeabilities),
        "shape": image.shape,
        "voxel": image.edges,
        "pore": pore,
        "porosity": round(sum(map(image.share, permeable)), 10),
        "boundary": darcy.boundary,
        "axes": axes,
    }
    return Destination(folder, "permeability", solved, _flow)


def _flow(folder: Folder) -> Input:
    """What every release's summary tells of its image."""
    summary = json.loads(folder.read("summary.json") or b"")
    axes = [axis for axis, row in enumerate(summary["k"]) if row[axis] is not None]
    stated = {key: summary[key] for key in ("shape", "voxel", "pore", "boundary")}
    return stated | {"porosity": round(summary["porosity"], 10), "axes": axes}


def for_stokes(folder: Folder, image: "VoxelImage", law: "Stokes", axes: Sequence[int] | None) -> Destination:
    along = sorted(set(axes or image.prismatic_axes()))
    solved = {"specimen": image.digest((0, 1)), "boundary": law.boundary, "axes": along}
    return Destination(folder, "stokes", solved)


def _chosen(study: Study) -> dict[str, Any]:
    """What differs from the defaults, which a key that a later release adds does not change."""
    return {each.key: each.wanted for each in differences(type(study), {}, study.identity())}


def for_run(folder: Folder, study: Study) -> Destination:
    """A store admits only its own study. Once it has been deleted, its results must not give way to another's."""
    own = EnsembleStore(folder).attributes["fingerprint"] if has_store(folder) else fingerprint(study.identity())
    return Destination(folder, "run", {"study": own}, lambda folder: {"study": own if has_store(folder) else None})


def for_cell(folder: Folder, study: Study, realisation: int, particles: int, steps: int | None) -> Destination:
    walked = {"study": _chosen(study), "realisation": realisation, "particles": particles, "steps": steps}
    return Destination(folder, "cell", walked)


def for_scaling(folder: Folder, study: Study, workers: Sequence[int]) -> Destination:
    timed = {"study": _chosen(study), "realisations": study.realisations, "workers": list(workers)}
    return Destination(folder, "scaling", timed)


def for_comparison(folder: Folder, variants: Iterable[str]) -> Destination:
    """It may gain variants. Each of them sees to its own data and settings."""

    def named(names: Iterable[str]) -> Input:
        return {f"variant {name}": True for name in names}

    return Destination(
        folder,
        "compare",
        named(variants),
        lambda folder: named(json.loads(folder.read("summary.json") or b"")["variants"]),
    )
