"""Values of voxels as VTK image data, for ParaView."""

from collections.abc import Mapping, Sequence

import numpy as np

VTK_FILE = "fields.vti"


def image_data(shape: Sequence[int], voxel: Sequence[float], fields: Mapping[str, np.ndarray]) -> bytes:
    """Each field is (*shape, components). VTK's x is the last array axis, so C order is already VTK's order."""
    arrays = {name: np.ascontiguousarray(values, "<f4") for name, values in fields.items()}
    extent = " ".join(f"0 {length}" for length in [*shape[::-1], 0][:3])
    spacing = " ".join(map(str, [*voxel[::-1], 1][:3]))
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
    data = [part for array in arrays.values() for part in (array.nbytes.to_bytes(8, "little"), array.data)]
    return b"".join(["\n".join(lines).encode(), *data, b"\n</AppendedData></VTKFile>\n"])
