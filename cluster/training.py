"""Data-parallel training on Ray Train."""

import logging
import os
import sys
import tempfile
import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

import ray
import ray.train
import torch
from ray.train.backend import Backend
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from scalebridge.cluster.actor import require_build
from scalebridge.cluster.placement import Placement
from scalebridge.cluster.runtime import restore_home
from scalebridge.ensemble.errors import RefusedError, RunError, memory_errors
from scalebridge.ensemble.folder import DRIVER_FILE, Folder
from scalebridge.ensemble.provenance import build
from scalebridge.ensemble.worker import require_shared_folder
from scalebridge.surrogates.errors import DivergedError
from scalebridge.surrogates.networks.training import Plan, optimise, usable_gpus

logger = logging.getLogger(__name__)

_MOST_FAILURES = 3
_PROBE_SECONDS = 120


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


class _WhileDriven(NamedTuple):
    """A folder that takes no checkpoint once another driver has it."""

    folder: Folder
    driver: str

    def read(self, name: str) -> bytes | None:
        return self.folder.read(name)

    def write(self, name: str, content: bytes) -> None:
        if self.folder.read(DRIVER_FILE) != self.driver.encode():
            raise RunError(f"{self.folder} was removed, or another driver has taken it over")
        self.folder.write(name, content)


def _rank_loop(config: dict[str, Any]) -> None:
    """Checkpoints go to the model's folder, not to Ray's storage: one place, whoever resumes and on whatever."""
    restore_home()
    folder: Folder = config["folder"]
    require_shared_folder(folder, config["driver"])
    if config["on_gpus"]:
        device = get_device()
        torch.cuda.set_device(device)
    else:
        # Ray leaves the GPUs in sight of a worker that has asked for none.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        device = torch.device("cpu")

    try:
        with memory_errors():
            require_build(config["build"])
            optimise(config["plan"], device, _WhileDriven(folder, config["driver"]))
    except (DivergedError, RefusedError, RunError, MemoryError) as error:
        # Trying again would end the same way.
        folder.write(config["verdict"], (str(error) or "out of memory").encode())


def cluster_gpus() -> int:
    """Ray counts every make of GPU, whatever torch is installed. So each node that has some is asked."""
    probe = ray.remote(num_cpus=0, max_retries=0)(usable_gpus)
    offered = {}
    for node in ray.nodes():
        if node["Alive"] and (count := int(node["Resources"].get("GPU", 0))):
            there = probe.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False))
            offered[there.remote()] = node["NodeManagerHostname"], count
    total = 0
    for answer, (host, count) in offered.items():
        try:
            usable = ray.get(answer, timeout=_PROBE_SECONDS)
        except ray.exceptions.RayError:
            continue
        if usable < count:
            # Ray would still put workers on them.
            logger.warning("torch cannot use the GPUs that Ray counts on %s", host)
            return 0
        total += count
    return total


def train_on_ray(plan: Plan, folder: Folder, driver: str, placement: Placement, private: bool) -> None:
    """Train until the folder's checkpoint has all epochs."""
    workers, kind = placement.workers, "GPU" if placement.on_gpus else "CPU"
    if workers > (present := int(ray.cluster_resources().get(kind, 0))):
        if private:
            raise RefusedError(f"{workers} workers need {workers} {kind}s, and Ray finds {present}: use fewer")
        logger.warning("waiting for %d %ss, of which the cluster has %d so far", workers, kind, present)
    if len(plan.training) < 2 * workers:
        raise RefusedError(f"{len(plan.training)} training images are too few for {workers} workers")

    verdict = f".failure-{uuid.uuid4().hex}"
    config = {"plan": plan, "folder": folder, "driver": driver, "verdict": verdict, "build": build()}
    with tempfile.TemporaryDirectory() as scratch:
        trainer = TorchTrainer(
            _rank_loop,
            train_loop_config=config | {"on_gpus": placement.on_gpus},
            torch_config=_OneMachine(meeting_place=scratch) if private else TorchConfig(),
            scaling_config=ray.train.ScalingConfig(num_workers=workers, use_gpu=placement.on_gpus),
            # A name that has been used before would silently return that run's result.
            run_config=ray.train.RunConfig(
                name=uuid.uuid4().hex,
                # Nothing is kept there, and Ray would reach a bucket with a client and credentials of its own.
                storage_path=scratch,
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
    if message:
        raise RunError(message.decode())
