"""One study, one store: deciding whether a study may add to what a folder holds."""

import json

from scalebridge.configs.base import Study
from scalebridge.configs.identity import AnyStudy, differences, in_order_of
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
    found = differences(type(study), stored, study.identity())
    if found and layout.case_dimension and store.case_labels() == list(layout.coordinates[layout.case_dimension]):
        found = [each for each in found if each.key not in study.case_keys]
    if found:
        changes = (f"{key} was {json.dumps(old)}, now {json.dumps(new)}" for key, old, new in found[:_MOST_LISTED])
        raise RefusedError(f"{folder} holds a different study ({'; '.join(changes)}): choose another --out")
    if store.outputs != list(layout.outputs):
        raise RefusedError(
            f"{folder} holds a different study (one of {', '.join(store.outputs)}): choose another --out"
        )
