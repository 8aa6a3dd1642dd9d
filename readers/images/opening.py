"""Which reader takes which path."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from scalebridge.readers.errors import ReadError
from scalebridge.readers.images import arrays, headers
from scalebridge.readers.images.pictures import open_picture
from scalebridge.readers.images.raw import Shape, open_raw
from scalebridge.readers.images.slices import open_slices
from scalebridge.readers.images.stored import StoredImage, decoding
from scalebridge.readers.images.tiff import open_tiff

_SLICES: dict[str, Callable[[Path], StoredImage]] = {
    **dict.fromkeys((".tif", ".tiff", ".btf", ".tf8", ".tf2"), open_tiff),
    **dict.fromkeys((".png", ".bmp", ".jpg", ".jpeg"), open_picture),
    ".npy": arrays.open_npy,
}
_CONTAINERS: dict[str, Callable[..., StoredImage]] = {
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".nxs"), arrays.open_hdf5),
    ".mat": arrays.open_mat,
}
_FILES = _SLICES | _CONTAINERS | dict.fromkeys((".mhd", ".mha"), headers.open_metaimage)
_FILES |= dict.fromkeys((".nrrd", ".nhdr"), headers.open_nrrd)
_RAW = (".raw", ".vol", ".bin", ".dat")


def open_stored(location: str | os.PathLike[str], shape: Shape | None = None, dtype: str | None = None) -> StoredImage:
    """A file, a Zarr store, an array in a container (`scan.h5/volume`), or a folder or pattern of slices."""
    path = Path(location).expanduser()
    with decoding(path):
        # `is_file` would take a folder that may not be entered for a missing file.
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()
        if path.is_file() and path.suffix.lower() not in _FILES and (shape or path.suffix.lower() in _RAW):
            header = path.with_suffix(".mhd")
            if not shape and header.is_file() and headers.metaimage_keys(header).get("elementdatafile") == path.name:
                return headers.open_metaimage(header)
            return open_raw(path, shape, dtype)
        if shape or dtype:
            raise ReadError(f"--shape and --dtype are for a raw file, and {path} is none")
        return _opener(path)()


def _opener(path: Path) -> Callable[[], StoredImage]:
    if path.is_file():
        if path.suffix.lower() not in _FILES:
            raise ReadError(
                f"{path} is not an image that Scalebridge reads: use TIFF, PNG, BMP, JPEG, NPY, Zarr, HDF5, MAT, "
                "MetaImage, NRRD, raw values with --shape, or a folder of slices"
            )
        return partial(_FILES[path.suffix.lower()], path)
    if any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup")):
        return partial(arrays.open_zarr, path)
    for parent in path.parents:
        if parent.suffix.lower() in _CONTAINERS and parent.is_file():
            return partial(_CONTAINERS[parent.suffix.lower()], parent, path.relative_to(parent).as_posix())
    found = path.iterdir() if path.is_dir() else path.parent.glob(path.name)
    files = [each for each in found if each.suffix.lower() in _SLICES and not each.name.startswith(".")]
    if not files:
        raise ReadError(f"{path} holds no TIFF, PNG, BMP or NPY slices" if path.is_dir() else f"{path} does not exist")
    return partial(open_slices, files, open_stored, path.is_dir())
