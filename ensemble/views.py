"""Views of a run, finished or not. They change nothing in it but a damaged description."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.store import STORE_NAME, EnsembleStore

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True)
class CaseStatus:
    case: Any
    finished: int
    """Realisations that have been tried, failed ones included."""
    failures: dict[int, str]


@dataclass(frozen=True)
class Status:
    kind: str
    state: str
    """`running`, `complete` or `interrupted`."""
    realisations: int
    case_dimension: str | None
    cases: list[CaseStatus]


def read_status(folder: Folder) -> Status:
    """Counts the completion marks. Their checksums are verified when a run resumes or is read for a fit."""
    running = folder.is_claimed()
    store = EnsembleStore(folder)
    wanted = store.attributes["realisations"]
    cases = []
    if (coordinates := store.coordinates()) is not None:
        rows = dict(store.chunks(wanted))
        for index, label in enumerate(coordinates[store.case_dimension] if store.case_dimension else [None]):
            if index not in store.attributes.get("wanted", [index]):
                continue
            own = store.marks(index, wanted)
            failures = store.failures(index, wanted)
            cases.append(CaseStatus(label, sum(min(mark.rows, rows[chunk]) for chunk, mark in own.items()), failures))
    complete = cases and all(case.finished == wanted for case in cases)
    state = "running" if running else "complete" if complete else "interrupted"
    return Status(store.attributes["identity"].get("kind", ""), state, wanted, store.case_dimension, cases)


def open_dataset(folder: Folder) -> "xarray.Dataset":
    """The ensemble as lazy Dask arrays."""
    import xarray

    EnsembleStore(folder)
    return xarray.open_zarr(folder.zarr_store(STORE_NAME), consolidated=False)
