"""Bare values, whose shape and type the user gives."""

import re
from collections.abc import Sequence
from math import prod
from pathlib import Path

import numpy as np

from scalebridge.readers.errors import ReadError
from scalebridge.readers.images.stored import SPACE, StoredImage, product

Shape = str | Sequence[int]
_SAMPLED_VALUES = 2**20
# How much smoother another reading must be for the given one to count as a mistake.
_CLEARLY = 0.7


def open_raw(path: Path, shape: Shape | None, dtype: str | None) -> StoredImage:
    size = path.stat().st_size
    lengths = re.split(r"[\s,;x×]+", (shape if isinstance(shape, str) else " ".join(map(str, shape or ()))).strip())
    if len(lengths) not in (2, 3) or not all(length.isdecimal() and int(length) for length in lengths):
        raise ReadError(f"{path} has no header: give --shape SLICES,ROWS,COLUMNS, and --dtype such as uint16")
    extent, kind = tuple(map(int, lengths)), _number_type(dtype or "uint8")
    if size != prod(extent) * kind.itemsize:
        raise ReadError(
            f"{path} has {size:,} bytes, which is {size / prod(extent):.4g} for each of {product(extent)} values, "
            f"and {kind.name} takes {kind.itemsize}: correct --shape or --dtype"
        )
    values = np.memmap(path, kind, "r", shape=extent)
    _require_plausible(values, path)
    return StoredImage(extent, SPACE * len(extent), lambda index: np.array(values[index], kind.newbyteorder("=")))


def _number_type(name: str) -> np.dtype:
    order, plain = (name[0], name[1:]) if name[:1] in ("<", ">") else ("<", name)
    if not re.fullmatch(r"u?int(8|16|32|64)|float(16|32|64)|[ui][1248]|f[248]|bool", plain.lower()):
        raise ReadError(f"--dtype takes a type such as uint8, uint16, float32 or, big-endian, '>uint16', not {name!r}")
    return np.dtype(plain.lower()).newbyteorder(order)  # type: ignore[arg-type]


def _require_plausible(values: np.ndarray, path: Path) -> None:
    """The file's size cannot tell x, y, z from z, y, x, or one byte order from the other. Its neighbours can."""
    flat = values.reshape(-1)
    middle = np.array(flat[max(len(flat) - _SAMPLED_VALUES, 0) // 2 :][:_SAMPLED_VALUES])
    if len(middle) < 10_000:
        return
    if middle.itemsize > 1 and _roughness(middle.byteswap(), 1) < _CLEARLY * _roughness(middle, 1):
        other = ("" if values.dtype.str[0] == ">" else ">") + values.dtype.name
        raise ReadError(f"{path} is noise in this byte order, and an image in the other: give --dtype '{other}'")
    if _roughness(middle, values.shape[0]) < _CLEARLY * _roughness(middle, values.shape[-1]) > 0.5 * _CLEARLY:
        raise ReadError(
            f"the rows of {path} do not fit together in the shape {product(values.shape)}: the slowest axis comes "
            f"first, so give --shape {','.join(map(str, values.shape[::-1]))}"
        )


def _roughness(values: np.ndarray, step: int) -> float:
    """Of values this far apart, in ranks: 0 where they are equal, 1 where they are unrelated."""
    if step >= len(values) // 2:
        return 1.0
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[place]
    return float(np.mean((ranks[step:] - ranks[:-step]) ** 2) / (2 * ranks.var())) if len(counts) > 1 else 1.0
