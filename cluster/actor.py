"""The code that runs on Ray's workers."""

import os
import socket

from threadpoolctl import threadpool_limits

from scalebridge.cluster.runtime import leave_mpi_job, restore_home
from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.isolation import ONE_THREAD
from scalebridge.ensemble.marks import Task
from scalebridge.ensemble.provenance import build
from scalebridge.ensemble.worker import ChunkWorker, Job, Receipt


def require_build(expected: str) -> None:
    if build() != expected:
        raise RefusedError(
            f"the workers on {socket.gethostname()} have Scalebridge {build()} and the driver has {expected}: "
            "install the same checkout or wheel on every node"
        )


class WorkerActor:
    def __init__(self) -> None:
        # Before the job is unpickled, which imports the solvers and with that settles where they are cached.
        restore_home()
        leave_mpi_job()
        os.environ.update(ONE_THREAD)
        self._worker: ChunkWorker | None = None

    def start(self, expected_build: str, job: Job) -> None:
        require_build(expected_build)
        if self._worker:
            self._worker.close()
        self._worker = ChunkWorker(job)
        threadpool_limits(1)

    def run(self, task: Task) -> Receipt | None:
        assert self._worker
        return self._worker.run(task)
