"""One study, one store: deciding whether a study may add to what a folder holds."""

import json

import numpy as np

from scalebridge.configs.base import Image, Study
from scalebridge.configs.identity import AnyStudy, Difference, differences, in_order_of
from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.experiment import Experiment, Layout
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.store import EnsembleStore, has_store

_MOST_LISTED = 3
_READING_KEYS = {f"image.{key}" for key in (*Image.model_fields, "pore", "inclusion")}
_SOLVED_AGAIN = 3


def in_stored_order(study: AnyStudy, folder: Folder) -> AnyStudy:
    return in_order_of(study, EnsembleStore(folder).attributes["identity"]) if has_store(folder) else study


def require_same_study(study: Study, layout: Layout, folder: Folder, scan: str | None) -> None:
    """`scan` is the digest of its image as read, which no file name or spelling of an option changes."""
    if not has_store(folder):
        return
    store = EnsembleStore(folder)
    stored = store.attributes["identity"]
    if stored["kind"] != study.kind:
        raise RefusedError(f"{folder} holds a different study (a {stored['kind']} one): choose another --out")
    found, axes = differences(type(study), stored, study.identity()), store.coordinates()
    wanted = {name: list(labels) for name, labels in layout.coordinates.items()}
    if scan and scan == store.attributes.get("scan"):
        found = [each for each in found if each.key not in _READING_KEYS]
    elif scan and "scan" in store.attributes and not found:
        raise RefusedError(f"{folder} holds a different study (the image has changed): choose another --out")
    if axes == wanted:
        found = [each for each in found if each.key not in study.case_keys]
    elif axes is not None:
        # The same settings can still mean other arrays: another order of measurements, or another schema of one kind.
        found += [
            Difference(name, axes.get(name), wanted.get(name))
            for name in axes | wanted
            if axes.get(name) != wanted.get(name)
        ]
    if found:
        changes = (f"{key} was {json.dumps(old)}, now {json.dumps(new)}" for key, old, new in found[:_MOST_LISTED])
        raise RefusedError(f"{folder} holds a different study ({'; '.join(changes)}): choose another --out")


def require_same_reading(study: Study, experiment: Experiment, folder: Folder) -> None:
    """Version 1 kept no digest of its scan, and misread some files. A few solves show whether it read this one so."""
    store = EnsembleStore(folder) if has_store(folder) else None
    if store is None or "scan" in store.attributes or store.coordinates() is None:
        return
    solve, names = experiment.prepare(), experiment.layout.gathered
    tolerance = 1e-3 + 3 * getattr(study, "tolerance", 0)
    for case in range(experiment.layout.cases):
        marks = store.marks(case, store.attributes["realisations"])
        chunk, stored = next((each for each in store.verified(case, marks, names) if each[1]), (0, None))
        first = chunk * store.chunk_rows
        rows = [row for row in range(marks[chunk].rows) if first + row not in marks[chunk].failures] if stored else []
        if not (stored and (rows := rows[:_SOLVED_AGAIN])):
            continue
        now = solve(case, [first + row for row in rows])
        if any(
            np.abs(now[name] - then[rows]).max() > tolerance * np.abs(then[rows]).max() for name, then in stored.items()
        ):
            raise RefusedError(
                f"{folder} was solved from another reading of this image, by a release that missed its voxel size, "
                "some slices or its palette: choose another --out. If the voxels really are cubic, set image.voxel=1"
            )
