"""Image files as arrays of grey values. The shape is known before any pixel is read."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from natsort import natsorted, ns

from scalebridge.readers.errors import ReadError

_LUMINANCE = np.array([299, 587, 114])


@dataclass(frozen=True)
class ImageFile:
    shape: tuple[int, ...]
    read: Callable[[], np.ndarray]


def open_image(location: str | os.PathLike[str]) -> ImageFile:
    """TIFF, PNG, BMP, JPEG, NPY, Zarr, or a folder of slices in natural order. Colour becomes brightness."""
    path = Path(location).expanduser()
    if not path.exists():
        raise ReadError(f"{path} does not exist")
    if path.is_dir():
        is_zarr = any((path / name).exists() for name in ("zarr.json", ".zarray", ".zgroup"))
        opener = _open_zarr if is_zarr else _open_slices
    elif (opener := _OPENERS.get(path.suffix.lower())) is None:  # type: ignore[assignment]
        raise ReadError(
            f"{path} is not an image that Scalebridge reads: use TIFF, PNG, NPY, Zarr or a folder of slices"
        )
    with _explained(path):
        image = opener(path)

    shape = list(image.shape)
    while len(shape) > 3 and 1 in shape:
        shape.remove(1)
    if len(shape) not in (2, 3) or 0 in shape:
        raise ReadError(f"{path} has shape {image.shape}: save one channel and one time point, in 2-D or 3-D")

    def read() -> np.ndarray:
        with _explained(path):
            return image.read().reshape(shape)

    return ImageFile(tuple(shape), read)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (ReadError, MemoryError):
        raise
    except PermissionError as error:
        raise ReadError(f"cannot read {path}: {error.strerror}") from error
    except Exception as error:
        # Each decoder has errors of its own for bytes that it does not understand.
        raise ReadError(f"{path} is truncated or damaged, or not what its name says ({error})") from error


def _grey(channels: np.ndarray, path: Path) -> np.ndarray:
    """From channels on the last axis: grey or RGB, with or without alpha."""
    colour = channels[..., : 3 if channels.shape[-1] >= 3 else 1]
    if colour.shape != channels.shape and np.ptp(channels[..., -1]) and not np.ptp(colour):
        raise ReadError(f"{path} shows its structure only through transparency: flatten it onto a background")
    if (colour == colour[..., :1]).all():
        return np.ascontiguousarray(colour[..., 0])
    if colour.dtype.kind == "f":
        return colour @ _LUMINANCE / 1000
    grey = ((colour @ _LUMINANCE + 500) // 1000).astype(colour.dtype)
    colours = len(np.unique(colour @ np.array([2**32, 2**16, 1])))
    if len(np.unique(grey)) < colours <= 16:
        raise ReadError(f"{path} has different colours of equal brightness: save it with grey labels")
    return grey


def _open_tiff(path: Path) -> ImageFile:
    import tifffile

    with _tiff_complaints_raised(), tifffile.TiffFile(path) as file:
        for page in file.pages:
            if (
                page is not None
                and max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > path.stat().st_size
            ):
                raise ValueError("its data go past the end of the file")
        first = file.series[0]
        # Some programs append each slice as an image of its own; a smaller one is a thumbnail.
        parts = [number for number, series in enumerate(file.series) if series.shape == first.shape]
        is_palette = first.keyframe.photometric == tifffile.PHOTOMETRIC.PALETTE
        palette = first.keyframe.colormap if is_palette else None
        # A volume of three or four slices gets saved with the slices declared as colour planes.
        channel = first.axes.find("S") if first.axes.endswith("S") or not file.is_shaped else -1
        if "C" in first.axes and len(first.shape) > 3:
            raise ReadError(f"{path} has several channels: save the one that shows the pores")
        if first.dataoffset is not None and first.dataoffset + first.nbytes > path.stat().st_size:
            raise ValueError("its data go past the end of the file")
        shape = tuple(length for axis, length in enumerate(first.shape) if axis != channel)

    def read() -> np.ndarray:
        with _tiff_complaints_raised(), tifffile.TiffFile(path) as file:
            arrays = [file.asarray(series=part) for part in parts]
        values = arrays[0][None] if len(parts) == 1 else np.stack(arrays)
        if palette is not None:
            used = np.unique(values).astype(int)
            table = np.zeros(palette.shape[1], np.uint8)
            table[used] = _grey((palette.T[used] >> (8 if palette.max() > 255 else 0)).astype(np.uint8), path)
            return table[values.astype(np.uint8) if values.dtype == bool else values]
        return values if channel < 0 else _grey(np.moveaxis(values, channel + 1, -1), path)

    return ImageFile(shape if len(parts) == 1 else (len(parts), *shape), read)


@contextmanager
def _tiff_complaints_raised() -> Iterator[None]:
    """Given a truncated stack, tifffile only logs, and returns the slices that are left."""
    complaints: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        if any(word in record.getMessage() for word in ("page offset", "corrupted", "missing", "failed to reshape")):
            complaints.append(record.getMessage().rpartition("> ")[2])
        return False

    logger = logging.getLogger("tifffile")
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)
    if complaints:
        raise ValueError(complaints[0])


def _open_picture(path: Path) -> ImageFile:
    from PIL import Image

    @contextmanager
    def opened() -> Iterator[Image.Image]:
        # The caller compares the size with the memory there is; Pillow's own limit is below a large micrograph.
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            with Image.open(path, formats=("PNG", "BMP", "JPEG")) as picture:
                yield picture
        finally:
            Image.MAX_IMAGE_PIXELS = limit

    def read() -> np.ndarray:
        with opened() as picture:
            values = np.asarray(picture.convert("RGBA") if picture.mode in ("P", "PA", "CMYK") else picture)
        return values if values.ndim == 2 else _grey(values, path)

    with opened() as picture:
        if getattr(picture, "n_frames", 1) > 1:
            raise ReadError(f"{path} is an animation: save it as a TIFF stack")
        return ImageFile((picture.height, picture.width), read)


def _open_npy(path: Path) -> ImageFile:
    values: np.ndarray = np.lib.format.open_memmap(path, mode="r")
    # NPY does not say what its axes mean. Three equal channels of 0 and 255 are a grey picture, not a thin volume.
    if values.ndim == 3 and values.shape[2] in (3, 4) and values.dtype == np.uint8 and min(values.shape[:2]) > 4:
        opaque = (values[..., 3:] == 255).all()
        if opaque and np.ptp(values) == 255 and (values[..., :3] == values[..., :1]).all():
            values = values[..., 0]
    return ImageFile(values.shape, lambda: np.array(values))


def _open_zarr(path: Path) -> ImageFile:
    import zarr

    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Group):
        arrays = {name: array for name, array in node.arrays() if array.ndim >= 2}
        # In a multiscale (OME) group, "0" is the full resolution.
        if len(arrays) != 1 and "0" not in arrays:
            raise ReadError(f"{path} holds the arrays {sorted(arrays)}: add the name of one to the path")
        node = arrays.get("0", next(iter(arrays.values())))
    array = node
    return ImageFile(array.shape, lambda: np.asarray(array[...]))


def _open_slices(folder: Path) -> ImageFile:
    files = [path for path in folder.iterdir() if path.suffix.lower() in _OPENERS and not path.name.startswith(".")]
    if not files:
        raise ReadError(f"{folder} holds no TIFF, PNG or NPY slices")
    files = natsorted(files, key=lambda path: path.stem, alg=ns.IGNORECASE)
    _require_one_series(files)
    slices = [open_image(path) for path in files]
    for path, each in zip(files, slices, strict=True):
        if len(each.shape) != 2 or each.shape != slices[0].shape:
            raise ReadError(f"{path} has shape {each.shape}, but the slices in a folder must be 2-D and of one shape")

    def read() -> np.ndarray:
        arrays = [each.read() for each in slices]
        if len({array.dtype for array in arrays}) > 1:
            raise ReadError(f"the slices in {folder} have different bit depths: save them all alike")
        return np.stack(arrays)

    return ImageFile((len(slices), *slices[0].shape), read)


def _require_one_series(files: list[Path]) -> None:
    """A stray preview, a second copy or a missing slice would change the answer without any sign."""
    names = [re.fullmatch(r"(.*?)(\d+)(\D*)", path.stem.lower()) for path in files]
    if not any(names):
        return
    usual = Counter((name[1], name[3]) for name in names if name).most_common(1)[0][0]
    numbers = []
    for path, name in zip(files, names, strict=True):
        if not name or (name[1], name[3]) != usual:
            raise ReadError(f"{path} is not named like the other slices: move it out of the folder")
        numbers.append(int(name[2]))
    steps = np.diff(numbers)
    for place in np.flatnonzero((steps == 0) | (steps != steps.min(initial=np.iinfo(int).max))):
        raise ReadError(f"a slice is missing or repeated between {files[place]} and {files[place + 1].name}")


_OPENERS: dict[str, Callable[[Path], ImageFile]] = {
    **dict.fromkeys((".tif", ".tiff"), _open_tiff),
    **dict.fromkeys((".png", ".bmp", ".jpg", ".jpeg"), _open_picture),
    ".npy": _open_npy,
}
