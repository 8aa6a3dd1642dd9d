"""The training loop: the same for one process and for each rank of a data-parallel group."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, distributed, nn

from scalebridge.formats import VERSIONS
from scalebridge.surrogates.errors import DivergedError
from scalebridge.surrogates.networks.base import Batch, Network
from scalebridge.surrogates.networks.catalogue import build_network, packed

CHECKPOINT_FILE = "checkpoint.safetensors"
_WARM_UP = 0.03
_CALIBRATION_EXAMPLES = 64
_EVALUATION_BATCH = 16


class ExampleStream(Protocol):
    def __len__(self) -> int: ...

    def shard(self, rank: int, ranks: int) -> ExampleStream: ...

    def batches(self, size: int, rng: np.random.Generator | None = None) -> Iterator[dict[str, np.ndarray]]: ...


class Files(Protocol):
    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, content: bytes) -> None: ...


@dataclass(frozen=True)
class Plan:
    architecture: str
    options: Mapping[str, Any]
    training: ExampleStream
    validation: ExampleStream
    epochs: int
    batch: int
    """Over all ranks together."""
    learning_rate: float
    augment: bool
    precision: str
    seed: int


@dataclass(frozen=True)
class Outcome:
    epochs: int
    weights: dict[str, Tensor]
    """Of the epoch with the lowest validation loss."""
    history: list[dict[str, float]]

    @classmethod
    def of(cls, checkpoint: bytes) -> Outcome:
        state = safetensors.torch.load(checkpoint)
        names = ("training_loss", "validation_loss", "rank_drift")
        history = [dict(zip(names, row, strict=True)) for row in state["history"].tolist()]
        return cls(len(history), _under(state, "best."), history)


class _Objective(nn.Module):
    """Data-parallel wrappers hook into `forward`, so the loss has to be computed there."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Batch) -> Tensor:
        return self.network.loss(batch)


class _Trainer:
    """Adam, with a short warm-up and a cosine decay. Every epoch is seeded, so resuming changes nothing."""

    def __init__(self, plan: Plan, device: torch.device, checkpoint: bytes | None = None) -> None:
        self._plan, self._device = plan, device
        grouped = distributed.is_available() and distributed.is_initialized()
        self._rank, self._ranks = (distributed.get_rank(), distributed.get_world_size()) if grouped else (0, 1)
        torch.manual_seed(plan.seed)
        self.network = build_network(plan.architecture, plan.options).to(device)
        self.network.calibrate(self._tensors(next(plan.training.batches(_CALIBRATION_EXAMPLES))))
        self._optimiser = torch.optim.Adam(self.network.parameters(), plan.learning_rate, fused=True)
        self._history: list[list[float]] = []
        self._best: dict[str, Tensor] = {}
        if checkpoint:
            self._restore(safetensors.torch.load(checkpoint))
        self._objective: nn.Module = _Objective(self.network)
        if self._ranks > 1:
            self._objective = nn.parallel.DistributedDataParallel(self._objective)

        mixed = plan.precision == "bfloat16" or (plan.precision == "auto" and device.type == "cuda")
        old_gpu = device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
        self._autocast = torch.autocast(device.type, torch.float16 if old_gpu else torch.bfloat16, mixed)
        self._scaler = torch.amp.GradScaler(device.type, enabled=mixed and old_gpu)

    def run(self, files: Files, progress: Callable[[int, int], None]) -> None:
        for epoch in range(len(self._history), self._plan.epochs):
            training, validation = self._train(epoch), self._validate()
            if not math.isfinite(training + validation):
                raise DivergedError(f"the loss is not finite in epoch {epoch + 1}: lower learning_rate")
            if validation < min((row[1] for row in self._history), default=math.inf):
                self._best = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}
            self._history.append([training, validation, self._drift()])
            if self._rank == 0:
                files.write(CHECKPOINT_FILE, self._checkpoint())
            progress(epoch + 1, self._plan.epochs)

    def _tensors(self, arrays: Mapping[str, np.ndarray]) -> Batch:
        return {name: torch.from_numpy(array).to(self._device) for name, array in arrays.items()}

    def _train(self, epoch: int) -> float:
        plan = self._plan
        rng = np.random.default_rng([plan.seed, epoch, self._rank])
        torch.manual_seed(int(rng.integers(2**63)))
        shard = plan.training.shard(self._rank, self._ranks)
        size = min(max(plan.batch // self._ranks, 2), len(shard))
        steps, total = len(shard) // size, torch.zeros((), device=self._device)
        self.network.train()
        for step, arrays in enumerate(shard.batches(size, rng)):
            progress = (epoch + (step + 0.5) / steps) / plan.epochs
            factor = min(progress / _WARM_UP, 1) * (1 + math.cos(math.pi * progress)) / 2
            self._optimiser.param_groups[0]["lr"] = plan.learning_rate * factor
            batch = self._tensors(arrays)
            with self._autocast:
                loss = self._objective(self.network.augmented(batch, rng) if plan.augment else batch)
            self._optimiser.zero_grad()
            self._scaler.scale(loss).backward()
            self._scaler.unscale_(self._optimiser)
            nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
            self._scaler.step(self._optimiser)
            self._scaler.update()
            total += loss.detach()
        return float(self._summed(total)) / (steps * self._ranks)

    @torch.no_grad()
    def _validate(self) -> float:
        # Batch statistics differ from rank to rank, and the ones that get saved are rank 0's.
        for buffer in self.network.buffers() if self._ranks > 1 else ():
            distributed.broadcast(buffer, 0)
        self.network.eval()
        total = torch.zeros((), device=self._device)
        for number, arrays in enumerate(self._plan.validation.batches(_EVALUATION_BATCH)):
            if number % self._ranks == self._rank:
                total += self.network.loss(self._tensors(arrays)) * len(arrays["geometry"])
        return float(self._summed(total)) / len(self._plan.validation)

    @torch.no_grad()
    def _drift(self) -> float:
        """How far the ranks' weights are from rank 0's. Anything but zero means that they have fallen out of step."""
        own = nn.utils.parameters_to_vector(parameter.contiguous() for parameter in self.network.parameters())
        first = own.clone()
        if self._ranks > 1:
            distributed.broadcast(first, 0)
        return float(self._summed((own - first).abs().max()))

    def _summed(self, value: Tensor) -> Tensor:
        if self._ranks > 1:
            distributed.all_reduce(value)
        return value

    def _checkpoint(self) -> bytes:
        state = {
            "format_version": torch.tensor(VERSIONS["model"]),
            "history": torch.tensor(self._history, dtype=torch.float64),
        }
        state |= {f"current.{name}": tensor for name, tensor in self.network.state_dict().items()}
        state |= {f"best.{name}": tensor for name, tensor in self._best.items()}
        for number, moments in self._optimiser.state_dict()["state"].items():
            state |= {f"adam.{number}.{name}": tensor for name, tensor in moments.items()}
        return packed(state)

    def _restore(self, state: dict[str, Tensor]) -> None:
        self._history, self._best = state["history"].tolist(), _under(state, "best.")
        self.network.load_state_dict(_under(state, "current."))
        fresh = self._optimiser.state_dict()
        fresh["state"] = {number: _under(state, f"adam.{number}.") for number in fresh["param_groups"][0]["params"]}
        self._optimiser.load_state_dict(fresh)


def optimise(
    plan: Plan, device: torch.device, files: Files, progress: Callable[[int, int], None] = lambda done, total: None
) -> None:
    """Go on from the checkpoint among `files`, and write a new one after each epoch."""
    _Trainer(plan, device, files.read(CHECKPOINT_FILE)).run(files, progress)


def _under(state: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor.clone() for name, tensor in state.items() if name.startswith(prefix)}


def usable_gpus() -> int:
    """Torch also counts GPUs whose driver is too old for it."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0
