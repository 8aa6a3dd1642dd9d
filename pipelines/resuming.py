"""One study, one store: deciding whether a study may add to what a folder holds."""

import json

from scalebridge.configs.base import Study
from scalebridge.configs.identity import AnyStudy, Difference, differences, in_order_of
from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.experiment import Layout
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.schema import has_store
from scalebridge.ensemble.store import EnsembleStore

_MOST_LISTED = 3


def in_stored_order(study: AnyStudy, folder: Folder) -> AnyStudy:
    return in_order_of(study, EnsembleStore(folder).attributes["identity"]) if has_store(folder) else study


def require_same_study(study: Study, layout: Layout, folder: Folder) -> None:
    if not has_store(folder):
        return
    store = EnsembleStore(folder)
    stored = store.attributes["identity"]
    if stored["kind"] != study.kind:
        raise RefusedError(f"{folder} holds a different study (a {stored['kind']} one): choose another --out")
    found, axes = differences(type(study), stored, study.identity()), store.coordinates()
    wanted = {name: list(labels) for name, labels in layout.coordinates.items()}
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
