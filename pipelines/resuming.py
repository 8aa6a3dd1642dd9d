"""One study, one store: deciding whether a study may add to what a folder holds."""

import json
import logging
from contextlib import closing

import numpy as np

from scalebridge.configs.base import Image, Study
from scalebridge.configs.custom import FineSimulator
from scalebridge.configs.identity import Difference, as_stored, differences
from scalebridge.configs.migrations import with_current_keys
from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.experiment import Experiment, Layout
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.isolation import failure_text
from scalebridge.ensemble.store import EnsembleStore, has_store
from scalebridge.ensemble.supervision import Outcome, Supervisor

logger = logging.getLogger(__name__)

_MOST_LISTED = 3
_READING_KEYS = {f"image.{key}" for key in (*Image.model_fields, "pore", "inclusion")}
_SOLVED_AGAIN = 3
_AGREEMENT = 1e-3


def fine_simulator(study: Study) -> FineSimulator | None:
    return getattr(study, "fine", None)


def as_in_store[AnyStudy: Study](study: AnyStudy, folder: Folder) -> AnyStudy:
    return (
        as_stored(study, with_current_keys(EnsembleStore(folder).attributes["identity"]))
        if has_store(folder)
        else study
    )


def stored_cases(folder: Folder) -> list[str]:
    """Of a sweep."""
    return EnsembleStore(folder).attributes.get("cases", []) if has_store(folder) else []


def require_same_study(study: Study, layout: Layout, folder: Folder, scan: str | None) -> None:
    """`scan` is the digest of its image as read, which no file name or spelling of an option changes."""
    if not has_store(folder):
        return
    store = EnsembleStore(folder)
    stored = with_current_keys(store.attributes["identity"])
    if stored["kind"] != study.kind:
        raise RefusedError(f"{folder} holds a different study (a {stored['kind']} one): choose another --out")
    if (physics := stored.get("physics", study.physics_name())) != study.physics_name():
        raise RefusedError(f"{folder} holds a different study (its physics is {physics}): choose another --out")
    found, axes = differences(type(study), stored, study.identity()), store.coordinates()
    wanted = {name: list(labels) for name, labels in layout.coordinates.items()}
    if (cases := stored_cases(folder)) and (name := layout.case_dimension) and cases == wanted[name][: len(cases)]:
        axes = axes and axes | {name: wanted[name]}
    if scan and scan == store.attributes.get("scan"):
        found = [each for each in found if each.key not in _READING_KEYS]
    elif scan and "scan" in store.attributes and not found:
        raise RefusedError(f"{folder} holds a different study (the image has changed): choose another --out")
    if axes == wanted:
        # A sweep's labels need not tell the study's own case.
        found = [each for each in found if each.key not in study.case_keys or study.sweep]
    elif axes is not None:
        # The same settings can still mean other arrays: another order of measurements, or another schema of one kind.
        found += [
            Difference(name, axes.get(name), wanted.get(name))
            for name in axes | wanted
            if axes.get(name) != wanted.get(name)
        ]
    if found:
        changes = (_in_words(study, each) for each in found[:_MOST_LISTED])
        raise RefusedError(f"{folder} holds a different study ({'; '.join(changes)}): choose another --out")


def _in_words(study: Study, difference: Difference) -> str:
    key, old, new = difference
    if key == "sweep":
        return f"it sweeps {' and '.join(old) or 'no key'}"
    if key == "fine.files" and (simulator := fine_simulator(study)):
        changed = [str(path) for path, digest in zip(simulator.files(), new, strict=True) if digest not in old]
        return f"{key}: {', '.join(dict.fromkeys(changed)) or 'the list of files that the command names'} has changed"
    return f"{key} was {json.dumps(old)}, now {json.dumps(new)}"


def _first_solved(store: EnsembleStore, case: int, names: tuple[str, ...]) -> tuple[list[int], dict[str, np.ndarray]]:
    """The numbers and values of a few realisations that are intact."""
    marks = store.marks(case, store.attributes["realisations"])
    for chunk, stored in store.verified(case, marks, names):
        first = chunk * store.chunk_rows
        rows = [row for row in range(marks[chunk].rows) if first + row not in marks[chunk].failures][:_SOLVED_AGAIN]
        if stored and rows:
            return [first + row for row in rows], {name: values[rows] for name, values in stored.items()}
    return [], {}


def require_same_reading(study: Study, experiment: Experiment, folder: Folder) -> None:
    """Version 1 kept no digest of its scan, and misread some files. A few solves show whether it read this one so."""
    store = EnsembleStore(folder) if has_store(folder) else None
    if store is None or "scan" in store.attributes or store.coordinates() is None:
        return
    solve, names = experiment.prepare(), experiment.layout.gathered
    tolerance = _AGREEMENT + 3 * getattr(study, "tolerance", 0)
    for case in range(experiment.layout.cases):
        numbers, stored = _first_solved(store, case, names)
        now = solve(case, numbers) if numbers else {}
        if any(np.abs(now[name] - then).max() > tolerance * np.abs(then).max() for name, then in stored.items()):
            raise RefusedError(
                f"{folder} was solved from another reading of this image, by a release that missed its voxel size, "
                "some slices or its palette: choose another --out. If the voxels really are cubic, set image.voxel=1"
            )


def require_same_results(study: Study, experiment: Experiment, folder: Folder) -> None:
    """Version 1 took some simulators' results by position, or by a part of their names."""
    simulator = fine_simulator(study)
    store = EnsembleStore(folder) if simulator and simulator.recheck and has_store(folder) else None
    if store is None or "exact_names" in store.attributes or store.coordinates() is None:
        return
    numbers, stored = _first_solved(store, 0, ("value",))
    if not numbers:
        return
    logger.warning(
        "solving %d realisations again, to see that the release which wrote %s read them rightly; "
        "fine.recheck=false skips this",
        len(numbers),
        folder,
    )
    tolerance = _AGREEMENT * np.abs(stored["value"]).max(axis=0)
    for number, then, now in zip(numbers, stored["value"], _solved_again(experiment, numbers), strict=True):
        if isinstance(now, str) or (np.abs(now["value"][0] - then) > tolerance).any():
            found = f"fails ({now})" if isinstance(now, str) else f"gives {now['value'][0].tolist()}"
            raise RefusedError(
                f"{folder} holds {then.tolist()} for realisation {number}, which now {found}. The release that wrote "
                "it misread some simulators' results: choose another --out. If the stored values are right, and the "
                "simulator is just not repeatable, set fine.recheck=false"
            )


def _solved_again(experiment: Experiment, numbers: list[int]) -> list[Outcome]:
    if experiment.layout.isolated:
        with closing(Supervisor(experiment)) as supervisor:
            while (outcomes := supervisor.solve(0, numbers, 0)) is None:
                pass
        return list(outcomes.values())
    solve = experiment.prepare()

    def outcome(number: int) -> Outcome:
        try:
            return experiment.layout.checked(solve(0, [number]), 1)
        except Exception as error:
            return failure_text(error)

    return list(map(outcome, numbers))
