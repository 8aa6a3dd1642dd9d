"""TIFF: plain, ImageJ's and OME, of one page or many. Every page is read, or named as left out."""

import logging
import struct
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from scalebridge.lengths import Length, stated
from scalebridge.readers.errors import ReadError
from scalebridge.readers.images.colour import Look
from scalebridge.readers.images.pictures import pixel_aspect
from scalebridge.readers.images.stacking import stacked
from scalebridge.readers.images.stored import CHANNEL, COLOUR, FRAME, SPACE, Index, StoredImage

# Where a file is damaged tifffile logs, and goes on with what is left. The checks here raise instead.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_READABLE = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)
_JPEG = (6, 7, 34892)
_MOST_COLOURS = 4
_DECODED_AT_ONCE = 2**24


def open_tiff(path: Path) -> StoredImage:
    with TiffFile(path) as file:
        file.pages.useframes = False
        pages = [page.aspage() for page in file.pages]
        _require_whole(file, pages)
        slices, notes = _without_thumbnails(pages, path)
        size = _size(slices[0])
        own = [series for series in file.series if _size(series.keyframe) == size and not series.keyframe.is_reduced]
        planes = [series.size // series.keyframe.size for series in own]
        if file.is_ome and len(own) > 1 and max(planes) > 1:
            raise ReadError(f"{path} holds {len(own)} separate images: save the one that shows the specimen")
        for series in own:
            _require_every_plane(file, series)

        alike = len({(page.shape, page.dtype, page.compression, _look(page, path)) for page in slices}) == 1
        if len(own) == 1 and planes[0] >= len(slices) and alike:
            stored = _as_described(file, own[0], path)
        elif sum(planes) > len(slices) or any(set(series.axes) & set("CT") for series in own):
            raise ReadError(f"the pages of {path} do not match its description: save it again as one stack")
        else:
            stored = _page_by_page(file, slices, path)
        edges = _edges(file, slices[0], stored)
    return replace(stored, edges=edges, notes=stored.notes + notes)


def _size(page: TiffPage) -> tuple[int, int]:
    return page.imagelength, page.imagewidth


def _require_whole(file: TiffFile, pages: Sequence[TiffPage]) -> None:
    handle = file.filehandle
    handle.seek(file.pages.next_page_offset or 0)
    if not pages or struct.unpack(file.tiff.offsetformat, handle.read(file.tiff.offsetsize))[0]:
        raise ValueError(f"it ends after page {len(pages)}, and promises more")
    for page in pages:
        ends = list(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
        if max(ends) > handle.size or not any(page.databytecounts):
            raise ValueError(f"the data of page {page.index} are missing")


def _require_every_plane(file: TiffFile, series: TiffPageSeries) -> None:
    promised = (file.imagej_metadata or {}).get("images", 0) * series.keyframe.size
    if series.kind == "shaped" and len(file.series) == 1 and file.shaped_metadata:
        promised = prod(file.shaped_metadata[0]["shape"])
    beyond = series.dataoffset is not None and series.dataoffset + series.nbytes > file.filehandle.size
    absent = series.kind == "ome" and any(page is None for page in series.pages)
    if beyond or absent or promised > sum(each.size for each in file.series):
        raise ValueError("it has fewer slices than its description says")


def _without_thumbnails(pages: Sequence[TiffPage], path: Path) -> tuple[list[TiffPage], tuple[str, ...]]:
    full = [page for page in pages if not page.is_reduced] or list(pages)
    size = max(map(_size, full), key=prod)
    slices, counts = [page for page in full if _size(page) == size], Counter(map(_size, full))
    for page in full:
        small = all(2 * own <= most for own, most in zip(_size(page), size, strict=True))
        if page.is_mask or (_size(page) != size and not (small and counts[_size(page)] <= len(slices))):
            raise ReadError(
                f"page {page.index} of {path} is {'a mask' if page.is_mask else 'of another size'}, and no thumbnail: "
                "save only the slices"
            )
    left = len(pages) - len(slices)
    return slices, (f"Left out {left} smaller page{'s' * (left > 1)} as a thumbnail.",) if left else ()


def _look(page: TiffPage, path: Path) -> Look:
    if page.photometric not in _READABLE and not (page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG):
        raise ReadError(f"{path} is neither grey nor RGB: convert it to one of those")
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        return Look.of_table(np.pad(colours, ((0, 0), (0, 1)), constant_values=255))
    # That library tags every Boolean array so.
    is_boolean = page.bitspersample == 1 and page.software.startswith("tifffile")
    return Look(inverted=page.photometric == PHOTOMETRIC.MINISWHITE and not is_boolean, lossy=page.compression in _JPEG)


def _roles(file: TiffFile, page: TiffPage, axes: str, shape: Sequence[int]) -> str:
    def role(letter: str, length: int) -> str:
        # A volume of three or four slices gets saved with the slices declared as colour planes.
        if letter == "S" and (axes.endswith("S") or not file.is_shaped):
            is_colour = page.photometric not in _READABLE[:2] or (length == 2 and any(page.extrasamples))
            return COLOUR if is_colour and length <= _MOST_COLOURS else CHANNEL
        return FRAME if letter == "T" else CHANNEL if letter in "CEH" else SPACE

    return "".join(map(role, axes, shape, strict=True))


def _as_described(file: TiffFile, series: TiffPageSeries, path: Path) -> StoredImage:
    key, shape, notes = series.keyframe, series.shape, tuple[str, ...]()
    axes, number, direct = _roles(file, key, series.axes, shape), file.series.index(series), series.dataoffset
    if series.axes == "CYX" and shape[0] > _MOST_COLOURS and key.software.startswith("tifffile"):
        # Given a volume without names for its axes, that library calls the slices channels.
        axes, notes = SPACE * 3, (f"The file's {shape[0]} channels are taken as slices.",)
    leading = next((count for count in range(len(shape)) if prod(shape[count:]) == key.size), 0)
    numbers = np.arange(prod(shape[:leading])).reshape(shape[:leading])
    dtype = series.dtype.newbyteorder(file.byteorder)

    def read(index: Index) -> np.ndarray:
        if direct is not None:
            return np.array(np.memmap(path, dtype, "r", direct, shape)[index], series.dtype)
        with TiffFile(path) as file:
            if not leading:
                return file.asarray(series=number)[index]
            chosen, within = numbers[index[:leading]], (slice(None), *index[leading:])
            parts = np.array_split(chosen.ravel(), min(-(-chosen.size * key.nbytes // _DECODED_AT_ONCE), chosen.size))
            planes = np.concatenate(
                [
                    file.asarray(key=each.tolist(), series=number).reshape(-1, *shape[leading:])[within].copy()
                    for each in parts
                ]
            )
        return planes.reshape(chosen.shape + planes.shape[1:])

    return StoredImage(shape, axes, read, look=_look(key, path), notes=notes, loads_all=direct is None and not leading)


def _page_by_page(file: TiffFile, pages: Sequence[TiffPage], path: Path) -> StoredImage:
    """In the file's order, which tifffile's series give up where the pages' tags differ."""
    opened: list[TiffFile] = []

    def planes_of(page: TiffPage) -> list[StoredImage]:
        axes, look, number = _roles(file, page, page.axes, page.shape), _look(page, path), page.index

        def plane(start: tuple[int, ...]) -> StoredImage:
            def read(index: Index) -> np.ndarray:
                return opened[-1].pages[number].asarray()[start][index]

            return StoredImage(page.shape[len(start) :], axes[len(start) :], read, look=look)

        return [plane((each,)) for each in range(page.shape[0])] if axes.count(SPACE) == 3 else [plane(())]

    named = [(plane, f"page {page.index} of {path}") for page in pages for plane in planes_of(page)]
    volume = stacked(*zip(*named, strict=True))

    def read(index: Index) -> np.ndarray:
        with TiffFile(path) as file:
            opened.append(file)
            return volume.read(index)

    return replace(volume, read=read)


def _edges(file: TiffFile, page: TiffPage, stored: StoredImage) -> list[Length | None]:
    across, down = (_resolution(page, name) for name in ("XResolution", "YResolution"))
    described = file.imagej_metadata or {}
    space = [axis for axis, role in enumerate(stored.axes) if role == SPACE]
    if file.is_ome:
        images = tifffile.xml2dict(file.ome_metadata or "")["OME"]["Image"]
        pixels = (images[0] if isinstance(images, list) else images)["Pixels"]
        sizes = [stated(pixels.get(f"PhysicalSize{a}"), pixels.get(f"PhysicalSize{a}Unit", "µm")) for a in "ZYX"]
    elif "spacing" in described or described.get("unit", "pixel") not in ("pixel", "pixels", ""):
        units = [described.get(name, described.get("unit")) for name in ("zunit", "yunit", "unit")]
        values = [abs(described.get("spacing", 0)), 1 / (down or 1), 1 / (across or 1)]
        sizes = list(map(stated, values, units, strict=True))
        # ImageJ writes no spacing where that is 1, and none where nobody has set it.
        sizes[0] = sizes[0] or Length(1.0 if across in (0, 1) else np.nan, sizes[2] and sizes[2].unit)
    else:
        sizes = [None, *(pixel_aspect(across, down) or [None, None])]
    # Slices that the file calls frames or channels may still have their spacing.
    by_axis = dict.fromkeys(range(len(stored.axes)), sizes[0]) | dict(zip(space[-2:], sizes[1:], strict=False))
    return list(by_axis.values())


def _resolution(page: TiffPage, name: str) -> float:
    pixels, units = page.tags.valueof(name, (0, 1))[:2]
    return pixels / units if units else 0.0
