"""Training a network on a generated ensemble."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
import torch

from scalebridge.cluster.placement import place
from scalebridge.cluster.runtime import already_connected, cluster_address, ray_runtime
from scalebridge.configs.identity import differences
from scalebridge.configs.learning import Training
from scalebridge.configs.migrations import with_current_keys
from scalebridge.configs.porous import PorousStudy
from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.errors import RefusedError, RunError
from scalebridge.ensemble.examples import Examples
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.resources import require_memory
from scalebridge.ensemble.schema import fingerprint
from scalebridge.ensemble.store import EnsembleStore
from scalebridge.ensemble.views import read_status
from scalebridge.pipelines.evaluation import Evaluation, evaluate
from scalebridge.pipelines.kinds import load_study_for
from scalebridge.pipelines.ownership import Destination, require_absent
from scalebridge.pipelines.physics.diffusion import darcy_of, on_pixels
from scalebridge.pipelines.workers import RunOptions
from scalebridge.surrogates.networks import catalogue
from scalebridge.surrogates.networks.catalogue import Description, build_network, load_network, read_description
from scalebridge.surrogates.networks.training import CHECKPOINT_FILE, Outcome, Plan, optimise, usable_gpus

_USUAL_HELD_OUT = 100
_BYTES_PER_PIXEL = 6_000
_WATCH_SECONDS = 2.0


@dataclass(frozen=True)
class Trained:
    description: Description
    parameters: int
    evaluation: Evaluation = field(repr=False)

    def summary(self) -> dict[str, Any]:
        described = self.description.model_dump(include={"architecture", "boundary", "training", "history", "metrics"})
        return described | {"parameters": self.parameters, "side_by_side": self.evaluation.side_by_side}


def train(
    data: Folder, settings: Training, out: Folder, options: RunOptions, publish: Callable[[Trained, Draft], None]
) -> Trained:
    """Train into the folder `out`, or go on there. A folder that holds another model is refused."""
    study, (training, validation, test) = _splits(data, settings)
    require_memory(
        settings.batch * prod(study.shape) * _BYTES_PER_PIXEL, f"a batch of {settings.batch}", "lower `batch`"
    )
    examples = partial(Examples, data, solve=partial(on_pixels, darcy_of(study)) if study.cuts_faces else None)
    # A network sees pixels, whatever the store's own results are of.
    study = study.model_copy(update={"faces": None})
    names = build_network(settings.model, settings.network_options()).learns_from
    plan = Plan(
        settings.model,
        settings.network_options(),
        examples(names, training),
        examples(names, validation),
        **settings.model_dump(include={"epochs", "batch", "learning_rate", "augment", "precision", "seed"}),
    )
    images = np.concatenate([training, validation, test])
    description = _describe(study, settings, training, validation, test)
    _require_same_model(out, description, images)
    destination = Destination(out, "train")
    destination.require_free()
    address = cluster_address(options.address)

    with out.claim() as driver:
        _require_same_model(out, description, images)
        destination.reserve(claimed=True)
        if out.read(catalogue.WEIGHTS_FILE) is None:
            _write_description(out, description)
            _optimise(plan, out, driver, settings, replace(options, address=address))
            outcome = Outcome.of(out.read(CHECKPOINT_FILE) or b"")
            if outcome.epochs != plan.epochs:
                raise RunError(f"training stopped after epoch {outcome.epochs} of {plan.epochs}")
            description = description.model_copy(update={"history": outcome.history})
            _write_description(out, description)
            out.write(catalogue.WEIGHTS_FILE, catalogue.packed(outcome.weights))
        out.remove(CHECKPOINT_FILE)

        network, description = load_network(out.read, str(out))
        evaluation = evaluate(network, examples(("geometry", "flux", "k"), test), study)
        description = description.model_copy(update={"metrics": evaluation.metrics})
        _write_description(out, description)
        result = Trained(description, sum(each.numel() for each in network.parameters()), evaluation)
        with destination.drafted(claimed=True) as draft:
            publish(result, draft)
    return result


def _splits(data: Folder, settings: Training) -> tuple[PorousStudy, list[np.ndarray]]:
    """The last realisations are the test set, those before them the validation set, the first ones the training set."""
    store, status = EnsembleStore(data), read_status(data)
    stored = with_current_keys(store.attributes["configuration"])
    study = load_study_for("train", PorousStudy, stored, ()) if stored.get("physics") == "diffusion" else None
    if study is None or not study.keeps_fields or len(study.shape) != 2:
        raise RefusedError(f"{data} holds no 2-D flux fields: make a training set with `scalebridge generate porous`")
    if not status.cases or status.cases[0].finished < status.realisations:
        raise RefusedError(f"the ensemble in {data} is unfinished: let its `generate` command finish, or run it again")
    if settings.model == "potentials" and study.conditions != "periodic":
        raise RefusedError(
            f"the default model is for periodic cells, and {data} is {study.conditions}: choose another --model"
        )

    usable = np.setdiff1d(np.arange(status.realisations), list(status.cases[0].failures))
    usual = max(min(_USUAL_HELD_OUT, len(usable) // 10), 1)
    test, validation = settings.test or usual, settings.validation or usual
    rest = len(usable) - test - validation
    if rest < (settings.train or 2):
        wanted = f"{settings.train or 'at least 2'} + {validation} + {test}"
        raise RefusedError(f"{data} has {len(usable)} images, and training, validation and test need {wanted}")
    return study, [usable[: settings.train or rest], usable[rest : rest + validation], usable[rest + validation :]]


def _describe(study: PorousStudy, settings: Training, *splits: np.ndarray) -> Description:
    sizes = dict(zip(("train", "validation", "test"), map(len, splits), strict=True))
    training = settings.model_dump(mode="json", exclude={"workers", "device", "gpus"}) | sizes
    return Description(
        architecture=settings.model,
        options=settings.network_options(),
        boundary=study.conditions,
        geometry=study.identity(),
        training=training,
        fingerprint=_fingerprint(study.identity(), training, np.concatenate(splits)),
    )


def _fingerprint(geometry: dict[str, Any], training: dict[str, Any], images: np.ndarray) -> str:
    return hashlib.sha256(json.dumps([geometry, training]).encode() + images.tobytes()).hexdigest()


def data_name(study: PorousStudy, model: Folder) -> str:
    """A folder name for the study's training set: the one that this model was trained from, if it is that study's."""
    content = model.read(catalogue.DESCRIPTION_FILE)
    identity = study.identity()
    stored = read_description(content, str(model)).geometry if content else identity
    return fingerprint(identity if differences(PorousStudy, stored, identity) else stored)[:8]


def _write_description(out: Folder, description: Description) -> None:
    out.write(catalogue.DESCRIPTION_FILE, description.model_dump_json(indent=1).encode())


def _require_same_model(out: Folder, wanted: Description, images: np.ndarray) -> None:
    content = out.read(catalogue.DESCRIPTION_FILE)
    if content is None:
        require_absent(out, catalogue.WEIGHTS_FILE, CHECKPOINT_FILE)
        return
    found = read_description(content, str(out))
    changes = [f"{each.key} was {each.stored}" for each in differences(Training, found.training, wanted.training)]
    other_images = found.fingerprint != _fingerprint(found.geometry, found.training, images)
    if changes or other_images or differences(PorousStudy, found.geometry, wanted.geometry):
        raise RefusedError(
            f"{out} holds a different model ({', '.join(changes) or 'other data'}): choose another --out"
        )


def _optimise(plan: Plan, out: Folder, driver: str, settings: Training, options: RunOptions) -> None:
    progress = options.progress or (lambda done, total: None)
    placed = partial(place, settings.workers, settings.gpus, settings.device)
    here = None if options.address or already_connected() else placed(usable_gpus(), can_grow=False)
    if here and here.workers == 1:
        with torch.random.fork_rng(devices=[]):
            optimise(plan, torch.device("cuda" if here.on_gpus else "cpu"), out, progress)
        return

    with ray_runtime(options.address, here.workers if here else 0), _watching(out, plan.epochs, progress):
        from scalebridge.cluster.preflight import check_nodes
        from scalebridge.cluster.training import cluster_gpus, train_on_ray

        if not here:
            check_nodes(out, driver)
        train_on_ray(plan, out, driver, here or placed(cluster_gpus(), can_grow=True), private=bool(here))


@contextmanager
def _watching(out: Folder, epochs: int, progress: Callable[[int, int], None]) -> Iterator[None]:
    """The workers are other processes; their checkpoint tells how far they are."""
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(_WATCH_SECONDS):
            checkpoint = out.read(CHECKPOINT_FILE)
            progress(Outcome.of(checkpoint).epochs if checkpoint else 0, epochs)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
