"""Bare values, whose shape and type the user gives."""

import re
from collections.abc import Sequence
from itertools import permutations
from math import prod
from pathlib import Path

import numpy as np

from scalebridge.readers.errors import ReadError
from scalebridge.readers.images.stored import SPACE, StoredImage, product

Shape = str | Sequence[int]
_SAMPLED_RUNS, _RUN = 256, 256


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
    """The file's size cannot tell one order of the axes or the bytes from another. Its neighbouring values can."""
    flat = values.reshape(-1)
    if len(flat) < 10_000:
        return
    if flat.itemsize > 1 and _is_clearly_below(
        _roughness(flat.view(flat.dtype.newbyteorder()), 1), _roughness(flat, 1)
    ):
        other = ("" if values.dtype.str[0] == ">" else ">") + values.dtype.name
        raise ReadError(f"{path} is noise in this byte order, and an image in the other: give --dtype '{other}'")
    scores = {
        shape: np.array([_roughness(flat, prod(shape[axis:])) for axis in range(1, len(shape))])
        for shape in permutations(values.shape)
    }
    best, given = min(scores, key=lambda shape: scores[shape].sum()), scores[values.shape]
    # A drawn image that is the same all along an axis fits together perfectly in several shapes.
    if (scores[best] <= given + 0.03).all() and any(
        map(_is_clearly_below, np.where(scores[best], scores[best], 1), given, strict=True)
    ):
        raise ReadError(
            f"the rows of {path} do not fit together in the shape {product(values.shape)}: the slowest axis comes "
            f"first, so give --shape {','.join(map(str, best))}"
        )


def _is_clearly_below(roughness: float, other: float) -> bool:
    return roughness < 0.7 * other - 0.03


def _roughness(values: np.ndarray, step: int) -> float:
    """Of values this far apart, in ranks: 0 where they are equal, 1 where they are unrelated."""
    if step >= len(values):
        return 1.0
    starts = np.random.default_rng(0).integers(len(values) - step, size=_SAMPLED_RUNS)
    places = (starts[:, None] + np.arange(_RUN)).ravel() % (len(values) - step)
    _, place, counts = np.unique(np.r_[values[places], values[places + step]], return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[place].reshape(2, -1)
    return float(np.mean((ranks[0] - ranks[1]) ** 2) / (2 * ranks.var())) if len(counts) > 1 else 1.0
