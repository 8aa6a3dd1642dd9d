"""The connected pieces of each small block of an image: a far smaller graph with the same connectivity.

Pores that lie side by side, but are far apart along any path, are never in one piece.
"""

from typing import NamedTuple

import numpy as np

from scalebridge.geometry.connectivity import join
from scalebridge.geometry.padding import Box
from scalebridge.solvers.kernels.compiled import inlined, inner_kernel, kernel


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


class _Labels(NamedTuple):
    """Provisional, within one slab of blocks."""

    parent: np.ndarray
    origin: np.ndarray
    """The block's place along the second and third axes."""


def find_pieces(phase: np.ndarray, similar: np.ndarray, box: Box) -> Pieces:
    """A cell of the flat, padded `phase` is connected to the one before it if `similar[own phase, that one's]`.

    `similar` may also be three such tables, for each of the box's axes.
    """
    number, tables = np.full(len(phase), -1, np.int32), np.empty((3, *similar.shape[-2:]), bool)
    tables[:] = similar
    return Pieces(number, *_number_pieces(phase, tables, box, number))


@inlined
def _merged(parent: np.ndarray, label: int, other: int) -> int:
    if label >= 0 and label != other:
        join(parent, label, other)
    return other if label < 0 else label


@inlined
def _label_run(
    phase: np.ndarray, similar: np.ndarray, number: np.ndarray, parent: np.ndarray,
    first: int, stop: int, above: int, behind: int, labels: int,
) -> int:  # fmt: skip
    """One row of one block. `above` and `behind` lead to earlier neighbours, and are 0 where those lie outside it."""
    label, previous, seen_above, seen_behind = -1, 0, -1, -1
    for cell in range(first, stop):
        own = phase[cell]
        if own:
            if not similar[2, own, previous]:
                label, seen_above, seen_behind = -1, -1, -1
            if above and number[cell - above] != seen_above and similar[1, own, phase[cell - above]]:
                seen_above = number[cell - above]
                label = _merged(parent, label, seen_above)
            if behind and number[cell - behind] != seen_behind and similar[0, own, phase[cell - behind]]:
                seen_behind = number[cell - behind]
                label = _merged(parent, label, seen_behind)
            if label < 0:
                label, labels = labels, labels + 1
                parent[label] = label
            number[cell] = label
        previous = own
    return labels


@inner_kernel
def _label_plane(
    phase: np.ndarray, similar: np.ndarray, box: Box, plane: int, number: np.ndarray, known: _Labels, labels: int
) -> int:
    shape, strides, block = box
    behind = strides[0] if plane % block[0] else 0
    for j in range(shape[1]):
        row = (plane + 1) * strides[0] + (j + 1) * strides[1] + 1
        above = strides[1] if j % block[1] else 0
        for start in range(0, shape[2], block[2]):
            stop, before = row + min(start + block[2], shape[2]), labels
            labels = _label_run(phase, similar, number, known.parent, row + start, stop, above, behind, labels)
            for label in range(before, labels):
                known.origin[label, 0], known.origin[label, 1] = j // block[1], start // block[2]
    return labels


@kernel
def _number_pieces(
    phase: np.ndarray, similar: np.ndarray, box: Box, number: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    shape, strides, block = box
    layer = block[0] * shape[1] * shape[2]
    known, final = _Labels(np.empty(layer, np.int32), np.empty((layer, 2), np.int32)), np.empty(layer, np.int32)
    slabs = []
    count = 0
    for slab in range(0, shape[0], block[0]):
        labels, stop = 0, min(slab + block[0], shape[0])
        for plane in range(slab, stop):
            labels = _label_plane(phase, similar, box, plane, number, known, labels)
        origins, cells, first = np.empty((labels, 2), np.int32), np.zeros(labels, np.int32), count
        for label in range(labels):
            if known.parent[label] == label:
                origins[count - first, 0], origins[count - first, 1] = known.origin[label, 0], known.origin[label, 1]
                final[label], count = count, count + 1
            else:
                final[label] = final[known.parent[label]]
        for cell in range((slab + 1) * strides[0], (stop + 1) * strides[0]):
            if number[cell] >= 0:
                number[cell] = final[number[cell]]
                cells[number[cell] - first] += 1
        slabs.append((origins[: count - first], cells))

    blocks, sizes = np.empty((count, 3), np.int32), np.empty(count, np.int64)
    piece = 0
    for slab in range(len(slabs)):
        origins, cells = slabs[slab]
        for row in range(len(origins)):
            blocks[piece, 0], blocks[piece, 1], blocks[piece, 2] = slab, origins[row, 0], origins[row, 1]
            sizes[piece] = cells[row]
            piece += 1
    return blocks, sizes


@kernel
def contacts(pieces: Pieces, faces: np.ndarray, box: Box, axis: int, whole_blocks: bool) -> Contacts:
    """Along one of the box's three axes, where `faces` holds the weight of the face before each cell.

    With `whole_blocks`, touching cells of one block are known to be in the same piece.
    """
    shape, strides, block = box
    room = 2 * len(pieces.sizes) + 16
    pairs, weights = np.empty((room, 2), np.int32), np.empty(room)
    latest = np.full(len(pieces.sizes), -1, np.int64)
    count, step = 0, block[axis] if whole_blocks else 1
    for plane in range(step * (axis == 0), shape[0], step if axis == 0 else 1):
        needed = count + shape[1] * shape[2]
        if needed > len(weights):
            pairs = np.concatenate((pairs, np.empty((needed, 2), np.int32)))
            weights = np.concatenate((weights, np.empty(needed)))
        found = Contacts(pairs, weights)
        count = _contacts_of_plane(
            pieces.number, faces, (plane + 1) * strides[0], box, axis, step, latest, found, count
        )
    return Contacts(pairs[:count], weights[:count])


@inner_kernel
def _contacts_of_plane(
    number: np.ndarray, faces: np.ndarray, offset: int, box: Box, axis: int, step: int,
    latest: np.ndarray, found: Contacts, count: int,
) -> int:  # fmt: skip
    """Faces in a row between the same two pieces are summed at once."""
    shape, strides, _ = box
    pairs, weights = found
    for j in range(step * (axis == 1), shape[1], step if axis == 1 else 1):
        row = offset + (j + 1) * strides[1] + 1
        for cell in range(row + step * (axis == 2), row + shape[2], step if axis == 2 else 1):
            own, other = number[np.uint64(cell)], number[np.uint64(cell - strides[axis])]
            # One branch, seldom taken: pore or solid would be hard to predict.
            if (own != other) & (faces[np.uint64(cell)] != 0):
                if latest[own] < 0 or pairs[latest[own], 1] != other:
                    latest[own], pairs[count, 0], pairs[count, 1], weights[count] = count, own, other, 0.0
                    count += 1
                weights[latest[own]] += faces[cell]
    return count
