"""Filling a run's folder with the ensemble of a study."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, count

from scalebridge.cluster.runtime import already_connected, cluster_address, cluster_cores, ray_runtime
from scalebridge.configs.base import Study
from scalebridge.configs.loading import settings_text
from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.experiment import Experiment, Layout
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.marks import Task
from scalebridge.ensemble.patience import require_few_hung
from scalebridge.ensemble.resources import INTERPRETER_BYTES, require_memory, usable_cores, usable_memory
from scalebridge.ensemble.runner import Progress, RunRecord, in_process, run_ensemble
from scalebridge.ensemble.schema import StoreSettings, prepare_store
from scalebridge.ensemble.store import STORE_NAME, EnsembleStore, has_store
from scalebridge.ensemble.worker import Job, Receipt
from scalebridge.pipelines.inputs import for_run
from scalebridge.pipelines.kinds import Composition, compose
from scalebridge.pipelines.ownership import require_absent
from scalebridge.pipelines.physics.base import Arrays
from scalebridge.pipelines.resuming import (
    fine_simulator,
    in_stored_order,
    require_same_reading,
    require_same_results,
    require_same_study,
)

_RAY_BYTES = 2**29


@dataclass(frozen=True)
class RunOptions:
    address: str | None = None
    retry_failed: bool = False
    progress: Progress | None = None


class Run:
    """A claimed folder. Ray starts when there is first something to solve, and stays until `release_workers`."""

    def __init__(self, study: Study, job: Job, options: RunOptions, address: str | None, scan: str | None) -> None:
        self._study, self._job, self._options, self._address, self._scan = study, job, options, address, scan
        self._on_cluster = bool(self._address) or already_connected()
        self._runtime = ExitStack()

    def fill(self, realisations: int) -> RunRecord:
        study = self._study.model_copy(update={"realisations": realisations})
        cores = study.workers or 1
        if self._on_cluster and study.workers is None:
            self._connect(1)
            cores = cluster_cores()
        settings = StoreSettings(
            study.identity(),
            study.settings(),
            realisations,
            study.chunk,
            cores,
            self._scan,
            bool(fine_simulator(study)),
        )
        folder, text = self._job.folder, settings_text(study.settings()).encode()
        name = _study_file(folder, text)
        prepare_store(folder, self._job.experiment.layout, settings)
        folder.write(name, text)
        pool = in_process if study.workers == 0 else self._on_ray
        return run_ensemble(self._job, realisations, pool, self._options.progress, self._options.retry_failed)

    def gather(self, case: int, realisations: int) -> tuple[Arrays, dict[int, str]]:
        """The outputs of those that succeeded, fields apart, and the messages of those that failed."""
        outputs, failures = EnsembleStore(self._job.folder).gather(
            case, realisations, self._job.experiment.layout.gathered
        )
        require_few_hung(failures, realisations)
        return outputs, failures

    def drafted(self) -> AbstractContextManager[Draft]:
        return for_run(self._job.folder, self._study).drafted(claimed=True)

    def release_workers(self) -> None:
        self._runtime.close()

    def _connect(self, local_cores: int) -> None:
        self._runtime.enter_context(ray_runtime(self._address, local_cores))

    def _on_ray(self, job: Job, tasks: Sequence[Task]) -> Generator[Receipt, None, None]:
        workers = self._study.workers
        if not self._on_cluster and workers is None:
            fitting = (usable_memory(usable_cores()) - _RAY_BYTES) // _worker_bytes(job.experiment)
            workers = max(min(usable_cores(), fitting), 1)
        self._connect(workers or 1)
        from scalebridge.cluster.pool import ActorPool
        from scalebridge.cluster.preflight import check_nodes

        if self._on_cluster:
            check_nodes(job.folder, job.driver)
        yield from ActorPool(job, tasks, workers, self._study.hang_after).receipts()


@contextmanager
def claimed_run(
    study: Study, experiment: Experiment, folder: Folder, options: RunOptions, scan: str | None = None
) -> Iterator[Run]:
    """Refuses, before anything is written, a study that is too large or that the folder is not meant for."""
    address = None if study.workers == 0 else cluster_address(options.address)
    workers = 1 if address or already_connected() else study.workers or 1
    require_memory(
        workers * _worker_bytes(experiment),
        f"this study with {workers} worker{'s' * (workers > 1)}",
        "use fewer workers or a smaller specimen",
        workers,
    )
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
        run = Run(study, Job(experiment, folder, driver), options, address, scan)
        try:
            yield run
        finally:
            run.release_workers()


@contextmanager
def composed_run(
    study: Study, folder: Folder, options: RunOptions, check: Callable[[Layout], None] = lambda layout: None
) -> Iterator[tuple[Composition, Run]]:
    """The start of every study's road. `check` may refuse its layout before anything is written."""
    study = in_stored_order(study, folder)
    composition = compose(study)
    check(composition.experiment.layout)
    with claimed_run(study, composition.experiment, folder, options, composition.microstructure.digest()) as run:
        yield composition, run


def generate(study: Study, folder: Folder, options: RunOptions) -> None:
    with composed_run(study, folder, options) as (_, run):
        run.fill(study.realisations)


def _study_file(folder: Folder, text: bytes) -> str:
    """Where the settings go: the first name under which there is nothing that the user wrote or edited."""
    last = settings_text(EnsembleStore(folder).attributes["configuration"]).encode() if has_store(folder) else b""
    names = chain(["study.yaml"], (f"study-{number}.yaml" for number in count(2)))
    return next(name for name in names if (folder.read(name) or b"").strip(b"\0") in (b"", last, text))


def _worker_bytes(experiment: Experiment) -> int:
    layout = experiment.layout
    return INTERPRETER_BYTES + layout.worker_bytes + 4 * layout.row_bytes()
