"""Creating a store, and growing it. Every step can be repeated, so a driver may die between any two."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import zarr
from zarr.abc.store import Store
from zarr.codecs import BloscCodec, Crc32cCodec

from scalebridge.ensemble.experiment import Layout
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.provenance import fingerprint, versions
from scalebridge.ensemble.repair import keep_spare
from scalebridge.ensemble.store import MARKS, STORE_NAME, EnsembleStore, has_store
from scalebridge.formats import VERSIONS

_MOST_CHUNKS = 1024
_CHUNKS_FOR_A_CORE = 16
_LARGEST_CHUNK_BYTES = 32 * 2**20


@dataclass(frozen=True)
class StoreSettings:
    identity: Mapping[str, Any]
    """The settings that the solves depend on. The caller sees to it that a store is only added to by its own study."""
    configuration: Mapping[str, Any]
    realisations: int
    chunk: int | None = None
    cores: int = 1
    scan: str | None = None
    """A digest of the image that the specimens are cut from, as it was read."""
    exact_names: bool = False
    """The values are a user's simulator's, matched by their exact names."""


def prepare_store(folder: Folder, layout: Layout, settings: StoreSettings) -> EnsembleStore:
    """The folder's store, with room for the realisations asked for. It never shrinks."""
    store = folder.zarr_store(STORE_NAME)
    current = {"configuration": settings.configuration, "realisations": settings.realisations}
    current |= {"scan": settings.scan} if settings.scan else {}
    current |= {"exact_names": True} if settings.exact_names else {}
    if layout.wanted:
        # Unlike the coordinate, these have a spare copy, and nothing else tells the cases' order.
        current |= {"cases": layout.coordinates[str(layout.case_dimension)], "wanted": layout.wanted}
    if not has_store(folder):
        fixed = {
            "format_version": VERSIONS["store"],
            "fingerprint": fingerprint(settings.identity),
            "identity": settings.identity,
            "seed": settings.identity.get("seed"),
            "versions": versions(),
            "chunk": settings.chunk or chunk_rows(layout, settings.realisations, settings.cores),
            "outputs": list(layout.outputs),
            "case_dimension": layout.case_dimension,
        }
        zarr.create_group(store, attributes=fixed | current)
    opened = EnsembleStore(folder)
    group, rows = opened.group, opened.chunk_rows

    for name, labels in layout.coordinates.items():
        values = np.array(labels, dtype=np.dtypes.StringDType() if isinstance(labels[0], str) else None)
        _sized(group, name, {name: len(values)}, values.shape, values.dtype, None)[:] = values
    cases = {layout.case_dimension: layout.cases} if layout.case_dimension else {}
    for name, output in layout.outputs.items():
        dimensions = {**cases, "realisation": settings.realisations, **output.dimensions}
        chunks = (1,) * len(cases) + (rows, *output.shape)
        _sized(group, name, dimensions, chunks, output.dtype, np.nan, units=output.units, long_name=output.description)
    _sized(group, MARKS, {"case": layout.cases, "chunk": -(-settings.realisations // rows)}, (1, 1), str, "")

    group.update_attributes(json.loads(json.dumps(current)))
    consolidate(store)
    keep_spare(folder, STORE_NAME)
    return EnsembleStore(folder)


def consolidate(store: Store) -> None:
    with warnings.catch_warnings():
        # Consolidated metadata are outside the Zarr 3 specification, but xarray warns when they are missing.
        warnings.simplefilter("ignore", zarr.errors.ZarrUserWarning)
        zarr.consolidate_metadata(store)


def chunk_rows(layout: Layout, realisations: int, cores: int) -> int:
    """The experiment's own choice, or the multiple of it that bounds the number of files yet keeps all cores busy."""
    most_chunks = max(_MOST_CHUNKS, _CHUNKS_FOR_A_CORE * cores // layout.cases)
    wanted = layout.chunk * -(-realisations // (layout.chunk * most_chunks))
    return max(min(wanted, _LARGEST_CHUNK_BYTES // layout.row_bytes()), 1)


def _sized(
    group: zarr.Group, name: str, dimensions: Mapping[str, int], chunks: tuple, dtype: Any, fill: Any, **attributes: str
) -> zarr.Array:
    shape = tuple(dimensions.values())
    array = group.get(name)
    if not isinstance(array, zarr.Array):
        return group.create_array(
            name,
            shape=shape,
            chunks=chunks,
            dtype=dtype,
            fill_value=fill,
            dimension_names=list(dimensions),
            attributes=dict(attributes),
            compressors=[BloscCodec(cname="lz4", shuffle="shuffle"), Crc32cCodec()],
        )
    grown = tuple(map(max, array.shape, shape, strict=True))
    if grown != array.shape:
        array.resize(grown)
    return array
