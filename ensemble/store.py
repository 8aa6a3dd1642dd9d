"""The Zarr store of an ensemble: reading and writing chunks. `schema.py` creates it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError

from scalebridge.ensemble.errors import RefusedError, RunError
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.marks import Mark, Task, checksums
from scalebridge.ensemble.repair import repair_descriptions
from scalebridge.formats import require_readable

if TYPE_CHECKING:
    import zarr

STORE_NAME = "ensemble.zarr"
MARKS = "progress/marks"
_BLOCK_BYTES = 2**25
_MOST_CHUNKS_AT_ONCE = 256
# What Zarr's codecs raise on bytes that they did not write.
_UNREADABLE = (ValueError, RuntimeError, IndexError)


def has_store(folder: Folder) -> bool:
    return any(folder.read(f"{STORE_NAME}/{name}") is not None for name in ("zarr.json", f"{MARKS}/zarr.json"))


class EnsembleStore:
    """Each chunk has one writer, and its mark is written last."""

    def __init__(self, folder: Folder) -> None:
        # Commands without a store use this module too.
        import zarr

        if not has_store(folder):
            raise RefusedError(f"{folder} holds no ensemble: give the folder that was a run's --out")
        self.folder = folder
        repair_descriptions(folder, STORE_NAME)
        try:
            self.group = zarr.open_group(folder.zarr_store(STORE_NAME), mode="r+", use_consolidated=False)
        except ValueError as error:
            raise RefusedError(f"the metadata of {folder}/{STORE_NAME} are damaged: {error}") from error
        self.attributes: dict[str, Any] = dict(self.group.attrs)
        version = self.attributes.get("format_version")
        if version is None:
            raise RefusedError(f"{folder}/{STORE_NAME} was not written by Scalebridge: choose another folder")
        require_readable("store", version, folder)
        self.chunk_rows: int = self.attributes["chunk"]
        self.outputs: list[str] = self.attributes["outputs"]
        self.case_dimension: str | None = self.attributes["case_dimension"]

    @cached_property
    def _arrays(self) -> dict[str, "zarr.Array"]:
        import zarr

        arrays = {name: zarr.open_array(self.group.store, path=name, mode="r+") for name in [*self.outputs, MARKS]}
        # By default Zarr compares every chunk with the fill value, which takes longer than compressing it.
        return {name: array.with_config({"write_empty_chunks": True}) for name, array in arrays.items()}

    def coordinates(self) -> dict[str, list[Any]] | None:
        """The labels along each axis that has some. None if they are damaged, or a driver died while it wrote them."""
        if MARKS not in self.group:
            return None
        try:
            if any(not each.nchunks_initialized for name, each in self.group.arrays() if name not in self.outputs):
                return None
            return {
                name: np.asarray(each[:]).tolist() for name, each in self.group.arrays() if name not in self.outputs
            }
        except _UNREADABLE:
            return None

    def _region(self, case: int, chunk: int, stop: int | None = None) -> tuple[int | slice, ...]:
        rows = slice(chunk * self.chunk_rows, (stop or chunk + 1) * self.chunk_rows)
        return (case, rows) if self.case_dimension else (rows,)

    def mark(self, case: int, chunk: int) -> Mark | None:
        try:
            return _parsed(str(self._arrays[MARKS][case, chunk]))
        except _UNREADABLE:
            return None

    def marks(self, case: int, realisations: int) -> dict[int, Mark]:
        """The readable marks among the chunks that hold the first `realisations`."""
        count = min(-(-realisations // self.chunk_rows), self._arrays[MARKS].shape[1])
        try:
            found = [_parsed(text) for text in np.asarray(self._arrays[MARKS][case, :count]).tolist()]
        except _UNREADABLE:
            found = [self.mark(case, chunk) for chunk in range(count)]
        return {chunk: mark for chunk, mark in enumerate(found) if mark}

    def read_chunk(self, case: int, chunk: int, mark: Mark, names: Sequence[str]) -> dict[str, np.ndarray] | None:
        """The marked rows of these outputs, or None if they are not what was written."""
        try:
            values = {name: np.asarray(self._arrays[name][self._region(case, chunk)]) for name in names}
        except _UNREADABLE:
            return None
        return _if_intact(values, mark)

    def verified(
        self, case: int, marks: Mapping[int, Mark], names: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, np.ndarray] | None]]:
        """`read_chunk` for each marked chunk. Neighbours are fetched together, which hides the storage's latency."""
        arrays = [self._arrays[name] for name in names]
        chunk_bytes = sum(prod(array.chunks) * array.dtype.itemsize for array in arrays)
        together = min(max(_BLOCK_BYTES // chunk_bytes, 1), _MOST_CHUNKS_AT_ONCE)
        for block, group in groupby(sorted(marks), lambda chunk: chunk // together):
            chunks = list(group)
            try:
                region = self._region(case, block * together, chunks[-1] + 1)
                fetched = {name: np.asarray(array[region]) for name, array in zip(names, arrays, strict=True)}
            except _UNREADABLE:
                yield from ((chunk, self.read_chunk(case, chunk, marks[chunk], names)) for chunk in chunks)
                continue
            for chunk in chunks:
                first = chunk % together * self.chunk_rows
                yield chunk, _if_intact({name: array[first:] for name, array in fetched.items()}, marks[chunk])

    def blank_chunk(self, chunk: int) -> dict[str, np.ndarray]:
        """NaN for each output, as long as the whole chunk: writing all of it never reads what was there."""
        axis = 1 if self.case_dimension else 0
        blanks = {}
        for name in self.outputs:
            array = self._arrays[name]
            rows = min(self.chunk_rows, array.shape[axis] - chunk * self.chunk_rows)
            blanks[name] = np.full((rows, *array.shape[axis + 1 :]), np.nan, array.dtype)
        return blanks

    def write_chunk(self, task: Task, values: Mapping[str, np.ndarray], failures: dict[int, str]) -> None:
        for name in self.outputs:
            self._arrays[name][self._region(task.case, task.chunk)] = values[name]
        mark = Mark(rows=task.rows, checksums=checksums(values, task.rows), failures=failures, patience=task.patience)
        self._arrays[MARKS][task.case, task.chunk] = mark.model_dump_json(exclude_defaults=True)

    def chunks(self, realisations: int) -> Iterator[tuple[int, int]]:
        """Each chunk's number, and how many of the first `realisations` fall in it."""
        for chunk, first in enumerate(range(0, realisations, self.chunk_rows)):
            yield chunk, min(self.chunk_rows, realisations - first)

    def gather(
        self, case: int, realisations: int, names: Sequence[str]
    ) -> tuple[dict[str, np.ndarray], dict[int, str]]:
        """Verified outputs of the realisations that succeeded, and the messages of those that failed."""
        parts: dict[str, list[np.ndarray]] = {name: [] for name in names}
        failures: dict[int, str] = {}
        marks = self.marks(case, realisations)
        found = self.verified(case, marks, names)
        for chunk, rows in self.chunks(realisations):
            mark = marks.get(chunk)
            values = next(found)[1] if mark and mark.rows >= rows else None
            if mark is None or values is None:
                raise RunError(f"chunk {chunk} in {self.folder} is unfinished or damaged")
            failed = {number: text for number, text in mark.failures.items() if number < realisations}
            failures |= failed
            for name in names:
                parts[name].append(np.delete(values[name][:rows], [n % self.chunk_rows for n in failed], axis=0))
        return {name: np.concatenate(arrays) for name, arrays in parts.items()}, failures

    def failures(self, case: int, realisations: int) -> dict[int, str]:
        marks = self.marks(case, realisations).values()
        return {number: text for mark in marks for number, text in mark.failures.items() if number < realisations}

    def whole(self, realisations: int) -> dict[str, np.ndarray]:
        """Of a small store that a run has just verified and filled. What failed is NaN."""
        rows = (slice(None),) * bool(self.case_dimension) + (slice(realisations),)
        return {name: np.asarray(self._arrays[name][rows]) for name in self.outputs}


def _if_intact(values: Mapping[str, np.ndarray], mark: Mark) -> dict[str, np.ndarray] | None:
    marked = {name: array[: mark.rows] for name, array in values.items()}
    return marked if checksums(marked, mark.rows).items() <= mark.checksums.items() else None


def _parsed(text: str) -> Mark | None:
    try:
        return Mark.model_validate_json(text) if text else None
    except ValidationError:
        return None
