"""Formats for arrays of any kind: NPY, Zarr, HDF5 and MATLAB's."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scalebridge.lengths import Length, stated
from scalebridge.readers.errors import ReadError
from scalebridge.readers.images.stored import CHANNEL, COLOUR, SPACE, Index, StoredImage, in_memory, role

_MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")
_MOST_LISTED = 20


def open_npy(path: Path) -> StoredImage:
    values: np.ndarray = np.lib.format.open_memmap(path, mode="r")
    # Three equal layers of 0 and 255 are a grey picture, not a thin volume.
    if _may_be_a_picture(values.shape, values.dtype == np.uint8):
        opaque = (values[..., 3:] == 255).all()
        if opaque and np.ptp(values) == 255 and (values[..., :3] == values[..., :1]).all():
            values = values[..., 0]
    return replace(unlabelled(values), read=lambda index: np.array(values[index]))


def unlabelled(values: np.ndarray) -> StoredImage:
    """An array does not say what its axes mean. A short last one may hold colours, or probabilities of classes."""
    stored = in_memory(values)
    if values.ndim != 3 or not 2 <= values.shape[2] <= 4 < min(values.shape[:2]):
        return stored
    is_picture = _may_be_a_picture(values.shape, values.dtype == np.uint8) and values.max() == 255
    if is_picture and values.shape[2] == 4 and (values[..., 3] == 255).all() and values.min() < 255:
        return replace(stored, axes=SPACE * 2 + COLOUR, notes=("The four layers are taken as RGBA.",))
    is_mixed = not ((values == values.min()) | (values == values.max())).all() if values.dtype.kind in "uf" else False
    if is_mixed and (is_picture or (values.dtype.kind == "f" and np.allclose(values.sum(axis=2), 1, atol=0.01))):
        return replace(stored, axes=SPACE * 2 + CHANNEL)
    return stored


def open_zarr(path: Path) -> StoredImage:
    import zarr

    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Group):
        scales = _multiscale(node.attrs)
        arrays = {name: array.shape for name, array in node.arrays()}
        name = scales["datasets"][0]["path"] if scales else "0" if "0" in arrays else _only(arrays, "", path)
        return open_zarr(path / name)
    codecs = [*node.filters, *node.compressors]
    if any(getattr(codec, "codec_id", None) == "pickle" for codec in codecs):
        raise ReadError(f"{path} holds pickles, which Scalebridge does not load")
    names: Any = getattr(node.metadata, "dimension_names", None) or node.attrs.get("_ARRAY_DIMENSIONS")
    edges: list[Length | None] = []
    is_level = any((path.parent / name).exists() for name in ("zarr.json", ".zgroup"))
    if is_level and (scales := _multiscale(zarr.open_group(path.parent, mode="r").attrs)):
        axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in scales.get("axes", "tczyx")]
        names = [axis.get("type") or axis["name"] for axis in axes]
        levels = [level for level in scales["datasets"] if level["path"] == path.name]
        steps = [step for each in (*levels, scales) for step in each.get("coordinateTransformations", ())]
        if factors := [step["scale"] for step in steps if step["type"] == "scale"]:
            edges = [stated(edge, axis.get("unit")) for edge, axis in zip(np.prod(factors, 0), axes, strict=True)]
    array = node
    return StoredImage(array.shape, _roles(names, array.ndim), lambda index: np.asarray(array[index]), edges)


def open_hdf5(path: Path, name: str = "") -> StoredImage:
    import h5py

    with h5py.File(path) as file:
        shapes: dict[str, Any] = {}
        file.visititems(lambda key, item: shapes.update({key: getattr(item, "shape", None) or ()}))
        name = name if isinstance(name and file.get(name), h5py.Dataset) else _only(shapes, name, path)
        array = file[name]
        shape, tags = array.shape, array.attrs.get("axistags")
        names = [axis["key"] for axis in json.loads(tags)["axes"]] if tags else [axis.label for axis in array.dims]
        axes, from_matlab = _roles(names, len(shape)), "MATLAB_class" in array.attrs
        sizes = [stated(edge, "µm") for edge in np.ravel(array.attrs.get("element_size_um", ()))]
        sources = array.virtual_sources() if array.is_virtual else []
        if not all((path.parent / source.file_name).exists() for source in sources):
            raise ValueError("one of the files that it joins is missing")

    def read(index: Index) -> np.ndarray:
        with h5py.File(path) as file:
            return file[name][index[::-1]].T if from_matlab else file[name][index]

    if from_matlab:
        return _as_in_matlab(StoredImage(shape[::-1], axes, read))
    # The sizes are for z, y and x, in whichever order the axes stand.
    named = dict(zip("xyz", sizes[::-1], strict=False))
    order = [str(each).lower() for each in names] if any(names) else ([""] * len(shape) + list("zyx"))[-len(shape) :]
    return StoredImage(shape, axes, read, [named.get(each) for each in order])


def open_mat(path: Path, name: str = "") -> StoredImage:
    import h5py
    from scipy.io import loadmat, whosmat

    if h5py.is_hdf5(path):
        return open_hdf5(path, name)
    shapes = {key: shape for key, shape, kind in whosmat(path) if kind.startswith(_MATLAB_NUMBERS)}
    name = name if name in shapes else _only(shapes, name, path)

    def read(index: Index) -> np.ndarray:
        return loadmat(path, variable_names=[name])[name][index]

    return _as_in_matlab(StoredImage(shapes[name], SPACE * len(shapes[name]), read, loads_all=True))


def _as_in_matlab(stored: StoredImage) -> StoredImage:
    """There, bytes in three layers are a colour picture."""
    if stored.shape[2:] == (3,) and _may_be_a_picture(stored.shape, True):
        values = stored.whole()
        if values.dtype == np.uint8 and values.max() == 255:
            return StoredImage(
                stored.shape, SPACE * 2 + COLOUR, stored.read, notes=("The three layers are taken as RGB.",)
            )
    return stored


def _may_be_a_picture(shape: Sequence[int], of_bytes: bool) -> bool:
    return of_bytes and len(shape) == 3 and shape[2] in (3, 4) and min(shape[:2]) > 4


def _multiscale(attributes: Mapping[str, Any]) -> dict[str, Any] | None:
    """OME-Zarr's description of the levels, of which the first is the finest."""
    return next(iter(attributes.get("ome", attributes).get("multiscales", ())), None)


def _roles(names: Collection[object] | None, count: int) -> str:
    return "".join(map(role, names)) if names else SPACE * count


def _only(shapes: Mapping[str, Sequence[int]], wanted: str, path: Path) -> str:
    """The one image among a file's arrays, or among those of its group `wanted`."""
    images = sorted(name for name, shape in shapes.items() if sum(length > 1 for length in shape) >= 2)
    within = [name for name in images if not wanted or name.startswith(f"{wanted}/")]
    if len(within) == 1:
        return within[0]
    if not images:
        raise ReadError(f"{path} holds no array of 2 or 3 axes, other than in a struct or cell: save it by itself")
    listed = ", ".join(images[:_MOST_LISTED]) + ", …" * (len(images) > _MOST_LISTED)
    raise ReadError(f"{path} holds the arrays {listed}: add the name of one to the path, as in {path / images[0]}")
