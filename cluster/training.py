"""Data-parallel training on Ray Train."""

import logging
import os
import sys
import tempfile
import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import ray
import ray.train
import torch
from ray.train.backend import Backend
from ray.train.torch import TorchConfig, TorchTrainer, get_device

from scalebridge.cluster.runtime import restore_home
from scalebridge.ensemble.errors import RefusedError, RunError
from scalebridge.ensemble.folder import Folder
from scalebridge.surrogates.errors import DivergedError
from scalebridge.surrogates.networks.training import Plan, optimise

logger = logging.getLogger(__name__)

_MOST_FAILURES = 3
_RAY_FOLDER = ".ray-train"


@dataclass
class _OneMachine(TorchConfig):
    """Torch's usual rendezvous listens on every interface and asks DNS. On one machine a file does as well."""

    meeting_place: str = ""

    @property
    def backend_cls(self) -> type[Backend]:
        return _FileRendezvous


class _FileRendezvous(Backend):
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        address, size = f"file://{backend_config.meeting_place}/{uuid.uuid4().hex}", len(worker_group)
        ray.get(
            [
                worker_group.execute_single_async(rank, _join, backend_config.backend, address, rank, size)
                for rank in range(size)
            ]
        )


def _join(backend: str, address: str, rank: int, size: int) -> None:
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    torch.distributed.init_process_group(backend, address, timedelta(minutes=30), size, rank)


def _rank_loop(config: dict[str, Any]) -> None:
    """Checkpoints go to the model's folder, not to Ray's storage: one place, whoever resumes and on whatever."""
    restore_home()
    folder: Folder = config["folder"]
    device = get_device()
    if device.type == "cuda":
        torch.cuda.set_device(device)

    try:
        optimise(config["plan"], device, folder)
    except (DivergedError, RunError) as error:
        # Trying again would end the same way.
        folder.write(config["verdict"], str(error).encode())


def train_on_ray(plan: Plan, folder: Folder, workers: int | None, gpus: int, private: bool) -> None:
    """Train until the folder's checkpoint has all epochs: on GPUs if the cluster has any, one a worker.

    A non-zero `gpus` asks for GPUs that an autoscaler has yet to start.
    """
    resources = ray.cluster_resources()
    gpus = gpus or int(resources.get("GPU", 0))
    workers = workers or gpus or 1
    kind = "GPU" if gpus else "CPU"
    if workers > (present := int(resources.get(kind, 0))):
        if private:
            raise RefusedError(f"{workers} workers need {workers} {kind}s, and this machine has {present}")
        logger.warning("waiting for %d %ss, of which the cluster has %d so far", workers, kind, present)
    if len(plan.training) < 2 * workers:
        raise RefusedError(f"{len(plan.training)} training images are too few for {workers} workers")

    verdict = f".failure-{uuid.uuid4().hex}"
    with tempfile.TemporaryDirectory() as meeting_place:
        trainer = TorchTrainer(
            _rank_loop,
            train_loop_config={"plan": plan, "folder": folder, "verdict": verdict},
            torch_config=_OneMachine(meeting_place=meeting_place) if private else TorchConfig(),
            scaling_config=ray.train.ScalingConfig(num_workers=workers, use_gpu=bool(gpus)),
            # A name that has been used before would silently return that run's result.
            run_config=ray.train.RunConfig(
                name=uuid.uuid4().hex,
                storage_path=f"{folder}/{_RAY_FOLDER}",
                failure_config=ray.train.FailureConfig(max_failures=_MOST_FAILURES),
            ),
        )
        try:
            trainer.fit()
        except ray.train.TrainingFailedError as error:
            raise RunError(
                f"training failed {_MOST_FAILURES + 1} times: {str(error).strip().splitlines()[-1]}"
            ) from error
        finally:
            message = folder.read(verdict)
            folder.remove(verdict)
            folder.remove(_RAY_FOLDER)
    if message:
        raise RunError(message.decode())
