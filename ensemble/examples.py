"""An ensemble as a stream of training examples, read chunk by chunk so that it may be larger than memory."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from scalebridge.ensemble.errors import RunError
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.store import EnsembleStore

_SHUFFLED_BYTES = 2**27
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Examples:
    folder: Folder
    names: tuple[str, ...]
    realisations: np.ndarray
    """Ascending numbers of realisations that succeeded."""
    solve: Callable[[np.ndarray], Mapping[str, np.ndarray]] | None = None
    """From geometries to all arrays, where the stored results are not those that a network is to learn."""

    def __len__(self) -> int:
        return len(self.realisations)

    def shard(self, rank: int, ranks: int) -> Examples:
        """One of several runs of equal length, so that all ranks take the same number of steps."""
        size = len(self) // ranks
        return replace(self, realisations=self.realisations[rank * size : (rank + 1) * size])

    def batches(self, size: int, rng: np.random.Generator | None = None) -> Iterator[Arrays]:
        """In order; or, given `rng`, shuffled within a buffer of random chunks and without a short last batch."""
        store = EnsembleStore(self.folder)
        chunks = np.unique(self.realisations // store.chunk_rows)
        held: list[Arrays] = []
        for place, chunk in enumerate((rng.permutation(chunks) if rng else chunks).tolist(), start=1):
            held.append(self._read(store, chunk))
            last = place == len(chunks)
            if rng and not last and sum(array.nbytes for part in held for array in part.values()) < _SHUFFLED_BYTES:
                continue
            buffer = {name: np.concatenate([part.pop(name) for part in held]) for name in self.names}
            count = len(buffer[self.names[0]])
            order = rng.permutation(count) if rng else np.arange(count)
            served = count if last and not rng else count // size * size
            for first in range(0, served, size):
                yield {name: array[order[first : first + size]] for name, array in buffer.items()}
            held = [{name: array[order[served:]] for name, array in buffer.items()}]

    def _read(self, store: EnsembleStore, chunk: int) -> Arrays:
        mark = store.mark(0, chunk)
        values = store.read_chunk(0, chunk, mark, ["geometry"] if self.solve else self.names) if mark else None
        if values is None:
            raise RunError(f"chunk {chunk} in {self.folder} is damaged: run the `generate` command for it again")
        first = chunk * store.chunk_rows
        low, high = np.searchsorted(self.realisations, [first, first + store.chunk_rows])
        stored = {name: array[self.realisations[low:high] - first] for name, array in values.items()}
        solved = self.solve(stored["geometry"]) if self.solve and set(self.names) - set(stored) else {}
        return {name: stored[name] if name in stored else solved[name] for name in self.names}
