"""The connected pieces of each small block of an image: a far smaller graph with the same connectivity.

Pores that lie side by side, but are far apart along any path, are never in one piece.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from scalebridge.geometry.padding import Box
from scalebridge.solvers.kernels.compiled import inlined, inner_kernel, kernel
from scalebridge.solvers.kernels.crew import ALONE, Crew

# A block has at most 4 × 4 × 4 cells, and a set of them is one word: cell (i, j, k) is bit 16 i + 4 j + k.
_NOTHING, _ONE, _ROW, _PLANE = (np.uint64(each) for each in (0, 1, 4, 16))
_AFTER_FIRST_ROW, _AFTER_FIRST_COLUMN = np.uint64(0xFFF0FFF0FFF0FFF0), np.uint64(0xEEEEEEEEEEEEEEEE)


class Pieces(NamedTuple):
    number: np.ndarray
    """Flat and padded: each cell's piece, or −1 where the phase is 0."""
    blocks: np.ndarray
    """(pieces, 3) the block that each lies in."""
    sizes: np.ndarray
    """(pieces,) cells."""


class Contacts(NamedTuple):
    pairs: np.ndarray
    """(m, 2) pieces that touch. A pair may repeat."""
    weights: np.ndarray
    """(m,) the sum over the faces between them."""


class _Phases(NamedTuple):
    cells: np.ndarray
    similar: np.ndarray
    """(3, phases, phases)."""
    all_similar: bool


def find_pieces(phase: np.ndarray, similar: np.ndarray, box: Box, crew: Crew = ALONE) -> Pieces:
    """A cell of the flat, padded `phase` is connected to the one before it if `similar[own phase, that one's]`.

    `similar` may also be three such tables, for each of the box's axes.
    """
    number, tables = np.empty(len(phase), np.int32), np.empty((3, *similar.shape[-2:]), bool)
    tables[:], number[: box.strides[0]], number[(box.shape[0] + 1) * box.strides[0] :] = similar, -1, -1
    slabs = -(-box.shape[0] // box.block[0])
    parts = crew.share(slabs, _number_pieces, _Phases(phase, tables, bool(tables[:, 1:, 1:].all())), box, number)
    if len(parts) == 1:
        return Pieces(number, *parts[0])
    blocks, sizes = (crew.concatenate(each) for each in zip(*parts, strict=True))
    # Each thread has counted from zero.
    crew.share(slabs, lambda start, stop: _shift(number, box, _first_piece(blocks, start), start, stop))
    return Pieces(number, blocks, sizes)


@inlined
def _cells_of(box: Box, start: int, stop: int) -> tuple[int, int]:
    """The flat range of these slabs of blocks."""
    return (start * box.block[0] + 1) * box.strides[0], (min(stop * box.block[0], box.shape[0]) + 1) * box.strides[0]


@kernel
def _first_piece(blocks: np.ndarray, slab: int) -> int:
    return int(np.searchsorted(blocks[:, 0], slab))


@inner_kernel
def _shift(number: np.ndarray, box: Box, by: int, start: int, stop: int) -> None:
    low, high = _cells_of(box, start, stop)
    for cell in range(np.uint64(low), np.uint64(high if by else low)):
        number[cell] += by * (number[cell] >= 0)


@inlined
def _survey(phases: _Phases, strides: tuple[int, ...], corner: int, extent: tuple[int, int, int]) -> tuple[Any, ...]:
    """A block's cells; and for each axis, those that are connected to the one before them in the block."""
    phase, similar, all_similar = phases
    cells = _NOTHING
    behind = above = left = ~_NOTHING if all_similar else _NOTHING
    for i in range(extent[0]):
        for j in range(extent[1]):
            row, first = corner + i * strides[0] + j * strides[1], 16 * i + 4 * j
            for k in range(4):
                cells |= np.uint64((phase[np.uint64(row + k)] != 0) & (k < extent[2])) << np.uint64(first + k)
            for k in range(0 if all_similar else extent[2]):
                own, bit = phase[np.uint64(row + k)], np.uint64(first + k)
                behind |= np.uint64(similar[0, own, phase[np.uint64(row + k - strides[0])]]) << bit
                above |= np.uint64(similar[1, own, phase[np.uint64(row + k - strides[1])]]) << bit
                left |= np.uint64(similar[2, own, phase[np.uint64(row + k - 1)]]) << bit
    above, left = above & _AFTER_FIRST_ROW, left & _AFTER_FIRST_COLUMN
    return cells, behind & cells & cells << _PLANE, above & cells & cells << _ROW, left & cells & cells << _ONE


@inlined
def _flooded(piece: Any, behind: Any, above: Any, left: Any) -> Any:
    before = _NOTHING
    while piece != before:
        before = piece
        piece |= (piece << _ONE & left) | (piece & left) >> _ONE
        piece |= (piece << _ROW & above) | (piece & above) >> _ROW
        piece |= (piece << _PLANE & behind) | (piece & behind) >> _PLANE
    return piece


@inner_kernel
def _number_row(phases: _Phases, box: Box, slab: int, row: int, found: Pieces, count: int) -> int:
    """The pieces of one row of blocks get the numbers from `count` on."""
    (shape, strides, block), (number, blocks, sizes) = box, found
    i, j = slab * block[0], row * block[1]
    for column, k in enumerate(range(0, shape[2], block[2])):
        corner = (i + 1) * strides[0] + (j + 1) * strides[1] + k + 1
        extent = min(block[0], shape[0] - i), min(block[1], shape[1] - j), min(block[2], shape[2] - k)
        cells, behind, above, left = _survey(phases, strides, corner, extent)
        while cells:
            piece, size = _flooded(cells & ~(cells - _ONE), behind, above, left), 0
            cells ^= piece
            while piece:
                bit = np.int64(trailing_zeros(piece))
                number[np.uint64(corner + (bit >> 4) * strides[0] + (bit >> 2 & 3) * strides[1] + (bit & 3))] = count
                piece, size = piece & (piece - _ONE), size + 1
            blocks[count, 0], blocks[count, 1], blocks[count, 2], sizes[count] = slab, row, column, size
            count += 1
    return count


@kernel
def _number_pieces(
    phases: _Phases, box: Box, number: np.ndarray, start: int, stop: int
) -> tuple[np.ndarray, np.ndarray]:
    """Of these slabs, counting from zero."""
    most_in_a_row, rows = box.block[0] * box.block[1] * box.shape[2], -(-box.shape[1] // box.block[1])
    blocks, sizes, count = np.empty((0, 3), np.int32), np.empty(0, np.int64), 0
    for slab in range(start, stop):
        low, high = _cells_of(box, slab, slab + 1)
        number[low:high].fill(-1)
        for row in range(rows):
            if count + most_in_a_row > len(sizes):
                blocks = np.concatenate((blocks, np.empty((count + most_in_a_row, 3), np.int32)))
                sizes = np.concatenate((sizes, np.empty(count + most_in_a_row, np.int64)))
            count = _number_row(phases, box, slab, row, Pieces(number, blocks, sizes), count)
    return blocks[:count], sizes[:count]


def contacts(
    pieces: Pieces, faces: np.ndarray, box: Box, axis: int, whole_blocks: bool, crew: Crew = ALONE
) -> Contacts:
    """Along one of the box's three axes, where `faces` holds the weight of the face before each cell.

    With `whole_blocks`, touching cells of one block are known to be in the same piece.
    """
    slabs = -(-box.shape[0] // box.block[0])
    return joined(crew.share(slabs, _contacts_of_slabs, pieces, faces, box, axis, whole_blocks), crew)


def joined(parts: Sequence[Contacts], crew: Crew = ALONE) -> Contacts:
    return parts[0] if len(parts) == 1 else Contacts(*(crew.concatenate(each) for each in zip(*parts, strict=True)))


@kernel
def _contacts_of_slabs(
    pieces: Pieces, faces: np.ndarray, box: Box, axis: int, whole_blocks: bool, start: int, stop: int
) -> Contacts:
    shape, strides, block = box
    first = _first_piece(pieces.blocks, start)
    latest = np.zeros(_first_piece(pieces.blocks, stop) - first, np.int64)
    room = 2 * len(latest) + shape[1] * shape[2]
    pairs, weights = np.empty((room, 2), np.int32), np.empty(room)
    count, step = 0, block[axis] if whole_blocks else 1
    for plane in range(
        max(start * block[0], step * (axis == 0)), min(stop * block[0], shape[0]), step if axis == 0 else 1
    ):
        needed = count + shape[1] * shape[2]
        if needed > len(weights):
            pairs = np.concatenate((pairs, np.empty((needed, 2), np.int32)))
            weights = np.concatenate((weights, np.empty(needed)))
        found = Contacts(pairs, weights)
        count = _contacts_of_plane(
            pieces.number, faces, (plane + 1) * strides[0], box, axis, step, latest, first, found, count
        )
    return Contacts(pairs[:count], weights[:count])


@inner_kernel
def _contacts_of_plane(
    number: np.ndarray, faces: np.ndarray, offset: int, box: Box, axis: int, step: int,
    latest: np.ndarray, first: int, found: Contacts, count: int,
) -> int:  # fmt: skip
    """Faces in a row between the same two pieces are summed at once.

    `latest` has, for each piece from the `first` on, the end of its last contact.
    """
    shape, strides, _ = box
    pairs, weights = found
    for j in range(step * (axis == 1), shape[1], step if axis == 1 else 1):
        row = offset + (j + 1) * strides[1] + 1
        for cell in range(row + step * (axis == 2), row + shape[2], step if axis == 2 else 1):
            own, other = number[np.uint64(cell)], number[np.uint64(cell - strides[axis])]
            # One branch, seldom taken: pore or solid would be hard to predict.
            if (own != other) & (faces[np.uint64(cell)] != 0):
                if not latest[own - first] or pairs[latest[own - first] - 1, 1] != other:
                    pairs[count, 0], pairs[count, 1], weights[count] = own, other, 0.0
                    latest[own - first] = count = count + 1
                weights[latest[own - first] - 1] += faces[cell]
    return count
