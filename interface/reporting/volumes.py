"""Pressure and flux fields as files: VTK image data for ParaView, and Zarr."""

import numpy as np
import xarray

from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.schema import consolidate
from scalebridge.formats import VERSIONS
from scalebridge.solvers.voxel.diffusion.results import MEANING, Permeability

VTK_FILE, ZARR_STORE = "fields.vti", "fields.zarr"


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


def write_vtk(result: Permeability, draft: Draft) -> None:
    """VTK's x is the last array axis, so C order is already VTK's order."""
    arrays = {"pore": np.isfinite(next(iter(result.fields.values())).pressure).astype("<f4")[..., None]}
    for direction, fields in result.fields.items():
        vectors = np.zeros((*result.shape, 3), "<f4")
        vectors[..., : len(result.shape)] = np.moveaxis(fields.centred_flux()[::-1], 0, -1)
        arrays |= {f"pressure_{direction}": fields.pressure.astype("<f4")[..., None], f"flux_{direction}": vectors}

    extent = " ".join(f"0 {length}" for length in [*result.shape[::-1], 0][:3])
    spacing = " ".join(map(str, [*result.voxel[::-1], 1][:3]))
    offsets = np.cumsum([0, *(8 + array.nbytes for array in arrays.values())])
    lines = [
        '<VTKFile type="ImageData" version="1.0" byte_order="LittleEndian" header_type="UInt64">',
        f'<ImageData WholeExtent="{extent}" Origin="0 0 0" Spacing="{spacing}"><Piece Extent="{extent}"><CellData>',
        *(
            f'<DataArray type="Float32" Name="{name}" NumberOfComponents="{array.shape[-1]}" '
            f'format="appended" offset="{offset}"/>'
            for (name, array), offset in zip(arrays.items(), offsets, strict=False)
        ),
        '</CellData></Piece></ImageData><AppendedData encoding="raw">_',
    ]
    data = [
        part
        for array in arrays.values()
        for part in (array.nbytes.to_bytes(8, "little"), np.ascontiguousarray(array).data)
    ]
    draft.write(VTK_FILE, b"".join(["\n".join(lines).encode(), *data, b"\n</AppendedData></VTKFile>\n"]))
