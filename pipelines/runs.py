"""Filling a run's folder with the ensemble of a study."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from itertools import chain, count
from typing import Any

from scalebridge.configs.base import Study
from scalebridge.configs.loading import settings_text
from scalebridge.ensemble.assistant import Chore
from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.experiment import Arrays, Experiment, Layout
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.patience import require_few_hung
from scalebridge.ensemble.provenance import build, fingerprint, versions
from scalebridge.ensemble.runner import RunRecord
from scalebridge.ensemble.schema import StoreSettings, prepare_store
from scalebridge.ensemble.store import STORE_NAME, EnsembleStore, has_store
from scalebridge.ensemble.worker import Job
from scalebridge.pipelines.cases import Cases
from scalebridge.pipelines.inputs import for_run
from scalebridge.pipelines.ownership import require_absent
from scalebridge.pipelines.resuming import (
    as_in_store,
    fine_simulator,
    require_same_reading,
    require_same_results,
    require_same_study,
    stored_cases,
)
from scalebridge.pipelines.workers import RunOptions, Workers


class Run:
    """A claimed folder, and the workers that fill it."""

    def __init__(self, study: Study, job: Job, workers: Workers, options: RunOptions, scan: str | None) -> None:
        self._study, self._job, self._workers, self._options, self._scan = study, job, workers, options, scan
        self.record = RunRecord()

    def fill(self, realisations: int) -> None:
        study = self._study.model_copy(update={"realisations": realisations})
        settings = StoreSettings(
            study.identity(),
            study.settings(),
            realisations,
            study.chunk,
            self._workers.cores(),
            self._scan,
            bool(fine_simulator(study)),
        )
        folder, text = self._job.folder, settings_text(study.settings()).encode()
        name = _study_file(folder, text)
        prepare_store(folder, self._job.experiment.layout, settings)
        folder.write(name, text)
        self.record = self.record.followed_by(self._workers.fill(self._job, realisations, self._options.progress))

    def solve_for_budget(self, experiment: Experiment, realisations: int, swept: Mapping[str, Any]) -> Arrays:
        """Further solves that follow from the study and these swept values."""
        self._workers.require_room(experiment, "a larger specimen", "set budget=0", beside=True)
        study = EnsembleStore(self._job.folder).attributes["fingerprint"]
        identity = {"kind": "budget", "study": study, "scan": self._scan, "cases": experiment.layout.coordinates}
        identity |= {"swept": sorted(swept.items())}
        job = replace(self._job, experiment=experiment)
        store, record = self._workers.fill_beside(job, "budget", identity, realisations, self._options.budget_progress)
        self.record = self.record.with_time_of(record)
        return store.whole(realisations)

    def gather(self, case: int, realisations: int) -> tuple[Arrays, dict[int, str]]:
        """The outputs of those that succeeded, fields apart, and the messages of those that failed."""
        outputs, failures = EnsembleStore(self._job.folder).gather(
            case, realisations, self._job.experiment.layout.gathered
        )
        require_few_hung(failures, realisations)
        return outputs, failures

    def meanwhile(self, *chores: Chore) -> None:
        """For the driver to do while workers solve, in place of any earlier ones. It may not get to them."""
        self._workers.chores.clear()
        self._workers.chores.extend(chores)

    def drafted(self, repeatable: bool = False) -> AbstractContextManager[Draft]:
        """`repeatable` says that the results follow from the code, the settings and the store alone."""
        return for_run(self._job.folder, self._study).drafted(True, self._digest() if repeatable else None)

    def has_results(self) -> bool:
        """Whether the folder holds repeatable ones, of this code, these settings and the store as it is marked now."""
        folder = self._job.folder
        if self._options.retry_failed or not has_store(folder) or EnsembleStore(folder).coordinates() is None:
            return False
        return for_run(folder, self._study).holds(self._digest())

    def _digest(self) -> str:
        store, study = EnsembleStore(self._job.folder), self._study
        marks = [store.marks(case, sys.maxsize) for case in range(self._job.experiment.layout.cases)]
        settings = {"settings": study.settings(), "identity": study.identity(), "scan": self._scan}
        return fingerprint({"build": build(), "versions": versions(), "marks": repr(marks)} | settings)

    def release_workers(self) -> None:
        self._workers.release()


@contextmanager
def claimed_run(
    study: Study, experiment: Experiment, folder: Folder, options: RunOptions, scan: str | None = None
) -> Iterator[Run]:
    """Refuses, before anything is written, a study that is too large or that the folder is not meant for."""
    workers = Workers(study, options)
    workers.require_room(experiment, "this study", "use fewer workers or a smaller specimen")
    require_same_study(study, experiment.layout, folder, scan)
    if not has_store(folder):
        require_absent(folder, f"{STORE_NAME}/.zgroup", f"{STORE_NAME}/.zarray")
    for_run(folder, study).require_free()
    with folder.claim() as driver:
        # Another driver may have come and gone since.
        require_same_study(study, experiment.layout, folder, scan)
        if scan:
            require_same_reading(study, experiment, folder)
        require_same_results(study, experiment, folder)
        for_run(folder, study).reserve(claimed=True)
        run = Run(study, Job(experiment, folder, driver), workers, options, scan)
        try:
            yield run
        finally:
            run.release_workers()


@contextmanager
def composed_run(
    study: Study, folder: Folder, options: RunOptions, check: Callable[[Layout], None] = lambda layout: None
) -> Iterator[tuple[Cases, Run]]:
    """The start of every study's road. `check` may refuse its layout before anything is written."""
    with closing(Cases.of(as_in_store(study, folder), stored_cases(folder))) as cases:
        check(cases.experiment.layout)
        with claimed_run(cases.study, cases.experiment, folder, options, cases.scan) as run:
            yield cases, run


def generate(study: Study, folder: Folder, options: RunOptions) -> None:
    with composed_run(study, folder, options) as (_, run):
        run.fill(study.realisations)


def _study_file(folder: Folder, text: bytes) -> str:
    """Where the settings go: the first name under which there is nothing that the user wrote or edited."""
    last = settings_text(EnsembleStore(folder).attributes["configuration"]).encode() if has_store(folder) else b""
    names = chain(["study.yaml"], (f"study-{number}.yaml" for number in count(2)))
    return next(name for name in names if (folder.read(name) or b"").strip(b"\0") in (b"", last, text))
