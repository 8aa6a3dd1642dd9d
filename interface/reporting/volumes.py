"""Pressure and flux fields as files: VTK image data for ParaView, and Zarr."""

import numpy as np
import xarray

from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.schema import consolidate
from scalebridge.formats import VERSIONS
from scalebridge.reporting.vtk import VTK_FILE, image_data
from scalebridge.solvers.voxel.diffusion.results import MEANING, Permeability
from scalebridge.solvers.voxel.tensor import FlowTensor

ZARR_STORE = "fields.zarr"


def write_zarr(result: Permeability, unit: str | None, draft: Draft) -> None:
    names = list("zyx"[-len(result.shape) :])
    solved = list(result.fields.values())
    variables = {"pressure": (["direction", *names], np.array([each.pressure for each in solved], np.float32))}
    for axis, name in enumerate(names):
        on_faces = [f"{other}_face" if other == name else other for other in names]
        variables[f"flux_{name}"] = (
            ["direction", *on_faces],
            np.array([each.flux[axis] for each in solved], np.float32),
        )
    coordinates = {
        name: (name, (np.arange(length) + 0.5) * edge, {"units": unit} if unit else {})
        for name, length, edge in zip(names, result.shape, result.voxel, strict=True)
    }
    attributes = {"format_version": VERSIONS["fields"], "boundary": result.boundary, "meaning": MEANING}
    dataset = xarray.Dataset(variables, {**coordinates, "direction": list(result.fields)}, attributes)
    dataset.to_zarr(draft.zarr_store(ZARR_STORE), mode="w", consolidated=False)
    consolidate(draft.zarr_store(ZARR_STORE))


def write_vtk(result: FlowTensor, draft: Draft, vector: str) -> None:
    arrays = {"pore": np.isfinite(next(iter(result.fields.values())).pressure)[..., None]}
    for direction, fields in result.fields.items():
        vectors = np.zeros((*result.shape, 3), "<f4")
        vectors[..., : len(result.shape)] = np.moveaxis(fields.centred_flux()[::-1], 0, -1)
        arrays |= {f"pressure_{direction}": fields.pressure[..., None], f"{vector}_{direction}": vectors}
    draft.write(VTK_FILE, image_data(result.shape, result.voxel, arrays))
