"""Volumes behind a text header: MetaImage and NRRD."""

import re
from math import prod
from pathlib import Path

import numpy as np

from scalebridge.lengths import stated
from scalebridge.readers.errors import ReadError
from scalebridge.readers.images.stored import CHANNEL, COLOUR, FRAME, SPACE, Index, StoredImage, product

_LONGEST_HEADER = 2**16
_NRRD_ROLES = {"domain": SPACE, "space": SPACE, "???": SPACE, "none": SPACE, "time": FRAME}
_NRRD_ROLES |= dict.fromkeys(("rgb-color", "rgba-color", "3-color", "4-color"), COLOUR)


def open_metaimage(path: Path) -> StoredImage:
    import SimpleITK

    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    keys = metaimage_keys(path)
    named = keys.get("elementdatafile", "")
    data = path.parent / named
    if not (data.is_file() or named.upper().startswith(("LOCAL", "LIST")) or "%" in named):
        raise ReadError(f"{path} needs its data file beside it: ElementDataFile = {named}")
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise ValueError("it needs NDims, DimSize, ElementType and, last, ElementDataFile, spelled just so") from error
    shape, channels = reader.GetSize()[::-1], reader.GetNumberOfComponents()
    # The format has no unit, and a fourth axis is time.
    spacing = keys.get("elementspacing", keys.get("elementsize", "")).split() or ["0"] * len(shape)
    edges = [stated(edge, keys.get("distanceunits")) for edge, _ in zip(spacing[::-1], shape, strict=True)]
    axes = (SPACE * 3).rjust(len(shape), FRAME)[-len(shape) :]
    if data.is_file() and keys.get("headersize", "0") == "0" and keys.get("compresseddata", "").lower() != "true":
        # ITK would read the start of a file that is too long, as after a wrong ElementType.
        one = SimpleITK.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
        if data.stat().st_size != prod(shape) * channels * one:
            raise ReadError(f"{data} is not the {product(shape)} values of {keys['elementtype']} that {path.name} says")

    def read(index: Index) -> np.ndarray:
        ranges = [range(length)[part] for length, part in zip(shape, index, strict=False)][::-1]
        reader.SetExtractIndex([each.start for each in ranges])
        reader.SetExtractSize([len(each) for each in ranges])
        values = SimpleITK.GetArrayFromImage(reader.Execute())
        return values[..., index[-1]] if channels > 1 else values

    if channels > 1:
        return StoredImage((*shape, channels), axes + CHANNEL, read, [*edges, None])
    return StoredImage(shape, axes, read, edges, loads_all=keys.get("compresseddata", "").lower() == "true")


def metaimage_keys(path: Path) -> dict[str, str]:
    """In lower case. ITK does not tell which of them a file has, and passes over those in another place or case."""
    with path.open("rb") as file:
        text = file.read(_LONGEST_HEADER).decode(errors="replace")
    return {key.lower(): value.strip() for key, value in reversed(re.findall(r"^ *(\w+) *=(.*)", text, re.MULTILINE))}


def open_nrrd(path: Path) -> StoredImage:
    import nrrd

    with path.open("rb") as file:
        # pynrrd drops what is not ASCII, which would make metres of micrometres.
        header = nrrd.read_header(re.sub(rb"\xc2?\xb5|\xce\xbc", b"u", line) for line in file)
    count = header["dimension"]
    for key in ("sizes", "kinds", "spacings", "units", "space directions"):
        if key in header and len(header[key]) != count:
            raise ReadError(f"{path} has {count} axes, but its header lists `{key}` for {len(header[key])}")
    axes = [_NRRD_ROLES.get(kind.lower(), CHANNEL) for kind in header.get("kinds", ["domain"] * count)]
    sizes, units = header.get("spacings", [None] * count), header.get("units", [None] * count)
    if "space directions" in header:
        directions = np.array(header["space directions"], float)
        sizes, units = np.linalg.norm(directions, axis=1), (header.get("space units") or [None])[:1] * count
        spatial = (directions / sizes[:, None])[np.isfinite(sizes)]
        if not np.allclose(spatial @ spatial.T, np.eye(len(spatial)), atol=0.01):
            raise ReadError(f"the axes of {path} are not at right angles: resample it")

    def read(index: Index) -> np.ndarray:
        return nrrd.read(str(path), index_order="C")[0][index]

    # The header lists the fastest axis first.
    shape, edges = tuple(header["sizes"].tolist()[::-1]), list(map(stated, sizes, units, strict=True))[::-1]
    return StoredImage(shape, "".join(axes[::-1]), read, edges, loads_all=True)
