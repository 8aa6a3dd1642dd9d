"""One larger cell from several small ones, so like them that a few show what size alone changes."""

from collections.abc import Sequence

import numpy as np


def tiled(
    centres: Sequence[np.ndarray], box: Sequence[float], tiles: Sequence[int], rng: np.random.Generator
) -> np.ndarray:
    """The points of the small cells side by side, in units of the large cell's first edge.

    Equal numbers in every tile would be less random than a large cell is, so a few points move to another tile.
    """
    own = np.array([len(each) for each in centres])
    wanted, tile = rng.multinomial(own.sum(), np.full(len(own), 1 / len(own))), np.repeat(np.arange(len(own)), own)
    moved = np.concatenate([np.arange(count) for count in own]) >= wanted[tile]
    tile[moved] = np.repeat(np.arange(len(own)), np.maximum(wanted - own, 0))
    return (np.concatenate(centres) + np.column_stack(np.unravel_index(tile, tiles)) * box) / tiles[0]
