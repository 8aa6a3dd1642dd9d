"""PNG, BMP and JPEG."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import BmpImagePlugin, ImageFile, JpegImagePlugin, PngImagePlugin

from scalebridge.lengths import Length
from scalebridge.readers.errors import ReadError
from scalebridge.readers.images.colour import Look
from scalebridge.readers.images.stored import COLOUR, SPACE, Index, StoredImage

_PNG_DEPTH_AT = 24


def open_picture(path: Path) -> StoredImage:
    with _opened(path) as picture:
        if getattr(picture, "n_frames", 1) > 1:
            raise ReadError(f"{path} is an animation: save it as a TIFF stack")
        mode, shape = picture.mode, (picture.height, picture.width)
        look = Look.of_table(_palette(picture)) if mode == "P" else Look(lossy=picture.format == "JPEG")
        if mode == "CMYK" or (mode in ("L", "RGB") and "transparency" in picture.info):
            mode = "RGBA"
        samples = len(mode) if mode in ("LA", "RGB", "RGBA") else 0
        deep = samples and picture.format == "PNG" and _png_depth(path) == 16
        across, down = picture.info.get("dpi", (0, 0))

    def read(index: Index) -> np.ndarray:
        if deep:
            # Pillow keeps only the high byte of these, which would turn small labels into 0.
            from imagecodecs import png_decode

            channels = png_decode(path.read_bytes())
            return (channels[..., [0, 0, 0, 1]] if channels.shape[-1] == 2 else channels)[index]
        with _opened(path) as picture:
            return np.asarray(picture if picture.mode == mode else picture.convert(mode))[index]

    edges = [*pixel_aspect(across, down), None] if pixel_aspect(across, down) else []
    if samples:
        return StoredImage((*shape, samples), SPACE * 2 + COLOUR, read, edges, look, loads_all=True)
    return StoredImage(shape, SPACE * 2, read, edges[:2], look, loads_all=True)


def pixel_aspect(across: float, down: float) -> list[Length | None]:
    """Dots per inch are a size in print and not of the specimen, so only their ratio counts."""
    return [Length(across / down), Length(1.0)] if across and down and abs(across / down - 1) > 0.01 else []


def _opened(path: Path) -> ImageFile.ImageFile:
    """Not through `Image.open`, whose limit is below a large micrograph: the caller knows the memory there is."""
    for decoder in (PngImagePlugin.PngImageFile, BmpImagePlugin.BmpImageFile, JpegImagePlugin.JpegImageFile):
        with suppress(SyntaxError):
            return decoder(path)
    raise ValueError("it is neither PNG, BMP nor JPEG")


def _palette(picture: ImageFile.ImageFile) -> np.ndarray:
    picture.apply_transparency()
    return np.array(picture.getpalette("RGBA"), np.uint8).reshape(-1, 4)


def _png_depth(path: Path) -> int:
    with path.open("rb") as file:
        return file.read(_PNG_DEPTH_AT + 1)[-1]
